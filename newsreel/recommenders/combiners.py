"""Two recommenders in one list: the topic recommender, and the epsilon-greedy hybrids."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from newsreel.engine.arrays import Array, Arrays, counter, nested, within
from newsreel.engine.jit import implements
from newsreel.engine.machine import draw, wide
from newsreel.engine.model import Model, learn, prepare, rank
from newsreel.engine.ranking import Ask, holds, reworded
from newsreel.engine.rows import Row, Stretch
from newsreel.limits import MAX_LIST_LENGTH
from newsreel.recommenders.counts import CountModel, Keep
from newsreel.recommenders.definition import NANNE, Definition, Options
from newsreel.recommenders.pairs import Link, PairModel
from newsreel.recommenders.terms import keyword_model


class Topic(NamedTuple):
    first: Any
    second: Any
    candidates: Array


class Hybrid(NamedTuple):
    first: Any
    second: Any
    candidates: Array
    asked: Array
    seed: int
    epsilon: float


@implements(prepare, Topic)
@implements(prepare, Hybrid)
def _prepare(state: Any, row: Row, index: int) -> bool:
    return prepare(state.first, row, index) and prepare(state.second, row, index)


@implements(learn, Topic)
@implements(learn, Hybrid)
def _learn(state: Any, row: Row) -> None:
    learn(state.first, row)
    learn(state.second, row)


@implements(rank, Topic)
def _rank_topic(state: Topic, ask: Ask) -> int:
    count = rank(state.first, reworded(ask, ask.page, ask.k - ask.k // 3, ask.items))
    wanted = count + ask.k // 3
    if count and wanted > count:
        related = state.candidates[0]
        for place in range(rank(state.second, reworded(ask, wide(ask.items[0]), wanted, related))):
            if count < wanted and not holds(ask.items, count, related[place]):
                ask.items[count] = related[place]
                count += 1
    return count


@implements(rank, Hybrid)
def _rank_hybrid(state: Hybrid, ask: Ask) -> int:
    number = state.asked[0]
    state.asked[0] += 1
    exploits, explores = state.candidates[0], state.candidates[1]
    starved = rank(state.first, reworded(ask, ask.page, ask.k, exploits)) < ask.k
    needs_explorer = starved
    for slot in range(ask.k):
        needs_explorer |= draw(state.seed, number, slot) < state.epsilon
    explored = rank(state.second, reworded(ask, ask.page, ask.k, explores)) if needs_explorer else 0
    next_exploit = next_explore = 0
    for slot in range(explored if starved else ask.k):
        while next_explore < explored and holds(ask.items, slot, explores[next_explore]):
            next_explore += 1
        if starved or (next_explore < explored and draw(state.seed, number, slot) < state.epsilon):
            ask.items[slot] = explores[next_explore]
        else:
            while holds(ask.items, slot, exploits[next_exploit]):
                next_exploit += 1
            ask.items[slot] = exploits[next_exploit]
    return explored if starved else ask.k


class Combined(Model[Any]):
    """`join` makes the compiled state from the parts' states, scratch space and the count of lists asked."""

    def __init__(
        self, first: Model[Any], second: Model[Any], join: Callable[[Any, Any, Array, Array], Any]
    ) -> None:
        self._parts = {"first": first, "second": second}
        self._candidates = np.zeros((2, MAX_LIST_LENGTH), np.int32)
        self._asked = counter()
        self._join = join
        self._to_parts(lambda _: None)

    def start_day(self, day: int) -> None:
        self._to_parts(lambda part: part.start_day(day))

    def reserve(self, stretch: Stretch) -> None:
        self._to_parts(lambda part: part.reserve(stretch))

    def make_room(self) -> None:
        self._to_parts(lambda part: part.make_room())

    def save(self) -> Arrays:
        first, second = (nested(name, part.save()) for name, part in self._parts.items())
        return {"asked": self._asked, **first, **second}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self._asked = arrays["asked"].copy()
        for name, part in self._parts.items():
            part.restore(within(name, arrays))
        self._to_parts(lambda _: None)

    def _to_parts(self, action: Callable[[Model[Any]], None]) -> None:
        first, second = self._parts.values()
        action(first)
        action(second)
        self.state = self._join(first.state, second.state, self._candidates, self._asked)


Seed = Annotated[int, Meta(description="of the draws")]


class Greedy(Options):
    epsilon: Annotated[float, Meta(ge=0, le=1, description="the chance that a place explores")] = 0.2
    seed: Seed = 0


class GreedyPruning(Greedy):
    keep: Keep = 0


def publisher_seed(seed: int, publisher: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed}:{publisher}".encode()).digest()[:7])


def _hybrid(
    name: str,
    explorer: Callable[[Any], Model[Any]],
    options: type[Greedy] = Greedy,
    needs: tuple[str, ...] = (),
) -> Definition:
    def build(chosen: Greedy, publisher: str) -> Combined:
        seed = publisher_seed(chosen.seed, publisher)
        clicked = CountModel(views=False, clicks=True)
        return Combined(
            clicked, explorer(chosen), lambda *shared: Hybrid._make((*shared, seed, chosen.epsilon))
        )

    about = f"most-clicked, exploring with {name}"
    return Definition(f"most-clicked+{name}", about, NANNE, build, options, needs, needs)


def _topic(*_: object) -> Combined:
    clicked = PairModel(Link.SEQUENCE_OF_CLICKS)
    return Combined(
        clicked, keyword_model(), lambda first, second, candidates, _: Topic(first, second, candidates)
    )


DEFINITIONS = (
    Definition(
        "most-popular-topic",
        "mpseq-clicks, then articles that share keywords with its first",
        NANNE,
        _topic,
        reads=("keywords",),
        needs=("keywords",),
    ),
    _hybrid("poprec", lambda options: CountModel(views=True, clicks=True, keep=options.keep), GreedyPruning),
    _hybrid("keywordrec", lambda _: keyword_model(), needs=("keywords",)),
    _hybrid("mpseq", lambda _: PairModel(Link.SEQUENCE)),
)
