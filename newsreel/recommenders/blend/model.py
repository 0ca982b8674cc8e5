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
from newsreel.recommenders.blend.embeddings import (
    Embeddings,
    add_affinities,
    new_embeddings,
    train_embeddings,
)
from newsreel.recommenders.blend.features import (
    describe_content,
    describe_counts,
    describe_reader,
    describe_times,
)
from newsreel.recommenders.blend.layout import GROUPS, Feature
from newsreel.recommenders.blend.memory import (
    Memory,
    catch_up,
    count_hit,
    expect,
    faded,
    new_memory,
    take_step,
)
from newsreel.recommenders.blend.network import CANDIDATES, Network, new_network, score, train, weigh
from newsreel.recommenders.blend.passed import pass_over
from newsreel.recommenders.definition import Definition, Options, Seed
from newsreel.recommenders.trails import steps_of, trail_to_ask, trail_to_learn

# Lifts every score above 0, which is the least that a list may hold.
_LIFT = 1e6
# One fresh hit leaves an article a fifth of its bonus.
_BONUS_LOST_PER_HIT = 4.0


class Blend(NamedTuple):
    memory: Memory
    content: Content
    candidates: Candidates
    network: Network
    embeddings: Embeddings
    # Scratch space: the reader's keywords, and by slot whether the latest list held the candidate.
    liked: Array
    listed: Array
    explore: float


@implements(prepare, Blend)
def _prepare(state: Blend, row: Row, index: int) -> Any:
    take_in(state.content, row, index)
    return catch_up(state.memory, row)


@implements(rank, Blend)
def _rank(state: Blend, ask: Ask) -> int:
    memory, candidates, network = state.memory, state.candidates, state.network
    trail, geo = trail_to_ask(memory.trails, ask.row), wide(ask.row["geo"])
    sources = list_sources(candidates.sources, trail, geo)
    articles = candidates.articles[: gather(candidates, memory, ask, sources)]
    describe_counts(network.inputs, memory, candidates, ask.page, sources)
    describe_times(network.inputs, memory, candidates, trail)
    describe_reader(network.inputs, candidates.slots, trail)
    describe_content(network.inputs, state.content, articles, trail, state.liked)
    score(network, len(articles))
    add_affinities(state.embeddings, trail, geo, articles, network.scores)
    count = 0
    for slot in range(len(articles)):
        article = wide(articles[slot])
        hits = faded(memory.counts, article, wide(Feature.HITS.value))
        bonus = state.explore / (1 + _BONUS_LOST_PER_HIT * hits)
        count = offer(ask, count, article, _LIFT + network.scores[slot] + bonus)
        state.listed[slot] = False
    for place in range(count):
        state.listed[candidates.slots[ask.items[place]] - 1] = True
    return count


@implements(learn, Blend)
def _learn(state: Blend, row: Row) -> None:
    memory, candidates, network = state.memory, state.candidates, state.network
    trail = trail_to_learn(memory.trails, row)
    # A click has always just been answered, so its candidates and their scores are still there.
    if row["kind"] == CLICK and candidates.slots[row["clicked"]]:
        articles, clicked = (
            candidates.articles[: candidates.size[0]],
            wide(candidates.slots[row["clicked"]]) - 1,
        )
        weigh(network, len(articles))
        train(network, len(articles), clicked)
        train_embeddings(state.embeddings, articles, network.chances, clicked)
        expect(memory.counts, wide(row["page"]), articles, network.chances)
        pass_over(trail, articles, network.chances)
        if state.listed[clicked]:
            count_hit(memory.counts, wide(row["clicked"]))
    for step in range(steps_of(row)):
        take_step(memory, trail, row, step)


class BlendOptions(Options):
    rate: Annotated[float, Meta(ge=0, le=1, description="the size of a learning step")] = 0.05
    explore: Annotated[float, Meta(ge=0, le=10, description="the bonus of an article with no recent hit")] = (
        0.7
    )
    without: Annotated[str, Meta(description="groups of features to leave out, joined by +")] = ""
    seed: Seed = 0


class BlendModel(Model[Blend]):
    def __init__(self, options: BlendOptions) -> None:
        without = options.without.split("+") if options.without else []
        if unknown := [group for group in without if group not in GROUPS]:
            raise InputError(f"blend has no features named {unknown[0]!r}; it has {', '.join(GROUPS)}")
        network = new_network(options.seed, options.rate, without)
        self._reserved = 0, 0
        self.state = Blend(
            memory=new_memory(),
            content=new_content(),
            candidates=new_candidates(network.scales[0]),
            network=network,
            embeddings=new_embeddings(options.seed, options.rate, without),
            liked=np.zeros(BLOCKS, np.uint64),
            listed=np.zeros(CANDIDATES, np.bool_),
            explore=options.explore,
        )

    def start_day(self, day: int) -> None:
        self._remember(trails=self.state.memory.trails.next_day())

    def reserve(self, stretch: Stretch) -> None:
        state, articles = self.state, stretch.articles.size
        # The arrays by article or region differ in length, so the sizes are noted apart from them.
        if (
            self._reserved == (articles, stretch.geos)
            and not stretch.changes
            and len(state.memory.trails.today) >= stretch.readers
        ):
            return
        self._reserved = articles, stretch.geos
        self.state = state._replace(
            memory=state.memory.with_stretch(stretch),
            content=state.content.with_stretch(stretch),
            candidates=state.candidates.with_articles(articles),
            embeddings=state.embeddings.with_numbers(max(articles, stretch.geos)),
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
