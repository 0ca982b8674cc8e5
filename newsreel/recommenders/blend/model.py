"""Gathers candidates, describes them, scores them, and learns once the click is known."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from newsreel.engine.arrays import Array
from newsreel.engine.jit import implements
from newsreel.engine.machine import wide
from newsreel.engine.model import Model, learn, prepare, rank
from newsreel.engine.ranking import Ask, offer
from newsreel.engine.rows import Row, Stretch
from newsreel.errors import InputError
from newsreel.events import CLICK
from newsreel.recommenders.blend.candidates import Candidates, gather, list_sources, new_candidates
from newsreel.recommenders.blend.content import BLOCKS, FIELDS, Content, new_content, take_in
from newsreel.recommenders.blend.features import (
    describe_content,
    describe_counts,
    describe_reader,
    describe_times,
)
from newsreel.recommenders.blend.layout import GROUPS, Count
from newsreel.recommenders.blend.memory import Memory, catch_up, expect, new_memory, pass_over, take_step
from newsreel.recommenders.blend.network import Network, new_network, score, train, weigh
from newsreel.recommenders.combiners import Seed
from newsreel.recommenders.definition import Definition, Options
from newsreel.recommenders.trails import steps_of, trail_to_ask, trail_to_learn

# Lifts every score above 0, which is the least that a list may hold.
_LIFT = 1e6


class Blend(NamedTuple):
    memory: Memory
    content: Content
    candidates: Candidates
    network: Network
    liked: Array
    novelty: float


@implements(prepare, Blend)
def _prepare(state: Blend, row: Row, index: int) -> Any:
    take_in(state.content, row, index)
    return catch_up(state.memory, row)


@implements(rank, Blend)
def _rank(state: Blend, ask: Ask) -> int:
    memory, candidates, network = state.memory, state.candidates, state.network
    trail = trail_to_ask(memory.trails, ask.row)
    sources = list_sources(candidates.sources, trail, wide(ask.row["geo"]))
    size = gather(candidates, memory, ask, sources)
    describe_counts(network.inputs, memory, candidates, ask.page, sources)
    describe_times(network.inputs, memory, candidates, trail)
    describe_reader(network.inputs, candidates.slots, trail)
    describe_content(network.inputs, state.content, candidates.articles[:size], trail, state.liked)
    score(network, size)
    count = 0
    for slot in range(size):
        fame = network.inputs[slot, 0, Count.READS.value + 5]
        count = offer(
            ask, count, wide(candidates.articles[slot]), _LIFT + network.scores[slot] - state.novelty * fame
        )
    return count


@implements(learn, Blend)
def _learn(state: Blend, row: Row) -> None:
    memory, candidates, network = state.memory, state.candidates, state.network
    trail = trail_to_learn(memory.trails, row)
    # A click has always just been answered, so its candidates and their scores are still there.
    if row["kind"] == CLICK and candidates.slots[row["clicked"]]:
        size = candidates.size[0]
        weigh(network, size)
        train(network, size, wide(candidates.slots[row["clicked"]]) - 1)
        expect(memory.counts, wide(row["page"]), candidates.articles[:size], network.chances)
        pass_over(trail, candidates.articles[:size], network.chances)
    for step in range(steps_of(row)):
        take_step(memory, trail, row, step)


class BlendOptions(Options):
    rate: Annotated[float, Meta(ge=0, le=1, description="the size of the network's steps")] = 0.05
    novelty: Annotated[float, Meta(ge=0, le=10, description="the handicap of much-read articles")] = 0.0
    without: Annotated[str, Meta(description="groups of features to leave out, joined by +")] = ""
    seed: Seed = 0


class BlendModel(Model[Blend]):
    def __init__(self, options: BlendOptions) -> None:
        without = options.without.split("+") if options.without else []
        if unknown := [group for group in without if group not in GROUPS]:
            raise InputError(f"blend has no features named {unknown[0]!r}; it has {', '.join(GROUPS)}")
        network = new_network(options.seed % 2**64, options.rate, without)
        candidates = new_candidates(network.scales[0])
        self.state = Blend(
            new_memory(), new_content(), candidates, network, np.zeros(BLOCKS, np.uint64), options.novelty
        )

    def start_day(self, day: int) -> None:
        self._remember(trails=self.state.memory.trails.next_day())

    def reserve(self, stretch: Stretch) -> None:
        self.state = self.state._replace(
            memory=self.state.memory.with_stretch(stretch),
            content=self.state.content.with_stretch(stretch),
            candidates=self.state.candidates.with_articles(stretch.articles.size),
        )

    def make_room(self) -> None:
        self._remember(pairs=self.state.memory.pairs.with_room())

    def _remember(self, **parts: Any) -> None:
        self.state = self.state._replace(memory=self.state.memory._replace(**parts))


DEFINITIONS = (
    Definition(
        "blend",
        "learns from each click how to weigh popularity, sequences, reader and content",
        "newsreel",
        lambda options, _: BlendModel(options),
        BlendOptions,
        reads=("geo", "category", *FIELDS),
    ),
)
