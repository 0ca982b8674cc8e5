"""Picks the articles worth scoring: the leaders of some rows of pairs, and the newest."""

from typing import NamedTuple

import numpy as np

from newsreel.engine.arrays import Array, counter, grown
from newsreel.engine.jit import helper
from newsreel.engine.machine import wide
from newsreel.engine.ranking import Ask
from newsreel.engine.tallies import ARTICLE, leaders_of
from newsreel.recommenders.blend.layout import LAYER_MINUTES, Count, Layer
from newsreel.recommenders.blend.memory import Memory
from newsreel.recommenders.blend.network import CANDIDATES
from newsreel.recommenders.trails import TRAIL_LENGTH, Trail

_QUOTAS = {
    Count.JUST_AFTER_PAGE: 16,
    Count.AFTER_PAGE: 24,
    Count.WITH_PAGE: 12,
    Count.JUST_AFTER_LAST: 4,
    Count.AFTER_LAST: 6,
    Count.WITH_LAST: 6,
    Count.WITH_VISIT: 2,
    Count.WITH_EARLIER_VISITS: 2,
    Count.IN_REGION: 12,
    Count.EVERYWHERE: 24,
    Count.RIGHT_NOW: 20,
}
_NEWEST = 6
# How far back the newest are looked for, when many may not be shown.
_NEWEST_SEARCHED = 256
_EARLIER_ARTICLES = 8
_LAYERS = len(LAYER_MINUTES)
_SOURCE = np.dtype([("row", "i8"), ("column", "i8"), ("weight", "f8")])


class Candidates(NamedTuple):
    """Scratch space, which holds the latest question's until the next."""

    articles: Array
    size: Array
    # Per article, its place in `articles` plus 1, or 0.
    slots: Array
    # The rows of pairs that bear on the question, each with the column of `Count` that it adds to.
    sources: Array
    # Per column of `Count`, how many candidates each of its rows puts forward.
    quotas: Array

    def with_articles(self, articles: int) -> "Candidates":
        return self._replace(slots=grown(self.slots, articles))


def new_candidates(scales: Array) -> Candidates:
    quotas = np.zeros(len(scales), np.int64)
    quotas[list(_QUOTAS)] = list(_QUOTAS.values())
    return Candidates(
        np.zeros(CANDIDATES, np.int32),
        counter(),
        np.zeros(1, np.uint8),
        np.zeros(len(Count) + TRAIL_LENGTH, _SOURCE),
        quotas * (scales > 0),
    )


@helper
def last_article(trail: Trail) -> int:
    """The place in the trail of the article that was read before the page. It may be past the end."""
    return 2 if trail["length"] > 1 and not trail["pages"][1] else 1


@helper
def _source(sources: Array, count: int, source: int, layer: int, column: int, weight: float) -> int:
    entry = sources[count]
    entry["row"], entry["column"], entry["weight"] = source * _LAYERS + layer, column, weight
    return count + 1


@helper
def list_sources(sources: Array, trail: Trail, geo: int) -> int:
    pages, last, count = trail["pages"], last_article(trail), wide(0)
    for layer in range(3):
        count = _source(sources, count, wide(pages[0]), layer, Count.JUST_AFTER_PAGE.value + layer, 1.0)
    for place in range(3 if geo else 2):
        layer = Layer.IN_REGION.value if place else Layer.RIGHT_NOW.value
        count = _source(sources, count, geo if place == 2 else 0, layer, Count.RIGHT_NOW.value - place, 1.0)
    for layer in range(3 if last < trail["visit"] else 0):
        count = _source(sources, count, wide(pages[last]), layer, Count.JUST_AFTER_LAST.value + layer, 1.0)
    first = last + (last < trail["visit"])
    for place in range(first, min(trail["length"], first + _EARLIER_ARTICLES)):
        column = Count.WITH_VISIT.value if place < trail["visit"] else Count.WITH_EARLIER_VISITS.value
        count = _source(sources, count, wide(pages[place]), wide(Layer.WITH.value), column, 0.0)
    return count


@helper
def _put_forward(candidates: Candidates, barred: Array, size: int, article: int) -> int:
    candidates.articles[size] = article
    is_new = (barred[article] | candidates.slots[article]) == 0
    candidates.slots[article] += is_new * (size + 1)
    return wide(size + is_new)


@helper
def gather(candidates: Candidates, memory: Memory, ask: Ask, sources: int) -> int:
    for article in candidates.articles[: candidates.size[0]]:
        candidates.slots[article] = 0
    size, arrivals = wide(0), memory.arrivals
    for source in candidates.sources[:sources]:
        quota = candidates.quotas[source["column"]]
        for entry in leaders_of(memory.pairs.tallies, source["row"]):
            if quota <= 0 or size == CANDIDATES - _NEWEST:
                break
            quota -= not ask.barred[entry & ARTICLE]
            size = _put_forward(candidates, ask.barred, size, entry & ARTICLE)
    wanted = max(size + _NEWEST, ask.k)
    for place in range(arrivals.size[0] - 1, max(arrivals.size[0] - _NEWEST_SEARCHED, 0) - 1, -1):
        size = _put_forward(candidates, ask.barred, size, wide(arrivals.order[place]))
        if size == wanted:
            break
    candidates.size[0] = size
    return size
