"""Sequential rules: B scores 1 / d for each visit in which it came d steps after the page.

As in Kamehkhosh et al. (2017), but learned from the stream, and fading with a half-life.
"""

from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from newsreel.engine.jit import implements
from newsreel.engine.machine import wide
from newsreel.engine.model import Model, learn, prepare, rank
from newsreel.engine.ranking import Ask, rank_tally
from newsreel.engine.rows import Row, Stretch
from newsreel.recommenders.definition import Definition, Options
from newsreel.recommenders.fading import Fading, HalfLife, keep_time, new_fading, strengthen
from newsreel.recommenders.trails import (
    TRAIL_LENGTH,
    Trails,
    advance,
    new_trails,
    page_at,
    steps_of,
    trail_to_learn,
)


class Sequels(NamedTuple):
    rules: Fading
    trails: Trails
    steps: int


@implements(prepare, Sequels)
def _prepare(state: Sequels, row: Row, index: int) -> Any:
    return keep_time(state.rules, row["time"])


@implements(learn, Sequels)
def _learn(state: Sequels, row: Row) -> None:
    trail = trail_to_learn(state.trails, row)
    for step in range(steps_of(row)):
        article = page_at(row, step)
        if advance(trail, article) and article:
            for distance in range(1, min(trail["visit"], state.steps + 1)):
                strengthen(state.rules, 0, wide(trail["pages"][distance]), article, 1 / distance)


@implements(rank, Sequels)
def _rank(state: Sequels, ask: Ask) -> int:
    return rank_tally(ask, state.rules.tallies, ask.page)


class RulesModel(Model[Sequels]):
    def __init__(self, steps: int, half_life: float) -> None:
        rules = new_fading([half_life], leaders=32, faintest=2.0**-24, additions=2 * steps)
        self.state = Sequels(rules, new_trails(), steps)

    def start_day(self, day: int) -> None:
        self.state = self.state._replace(trails=self.state.trails.next_day())

    def reserve(self, stretch: Stretch) -> None:
        rules, trails, steps = self.state
        articles = stretch.articles.size
        if rules.sources < articles or len(trails.today) < stretch.readers:
            self.state = Sequels(rules.with_sources(articles), trails.with_readers(stretch.readers), steps)

    def make_room(self) -> None:
        self.state = self.state._replace(rules=self.state.rules.with_room())


class RulesOptions(Options):
    steps: Annotated[int, Meta(ge=1, le=TRAIL_LENGTH - 1, description="the furthest a rule reaches")] = 10
    half_life: HalfLife = 60.0


DEFINITIONS = (
    Definition(
        "sr",
        "sequential rules: read soon after this page",
        "Kamehkhosh et al. (2017)",
        lambda options, _: RulesModel(options.steps, options.half_life),
        RulesOptions,
    ),
)
