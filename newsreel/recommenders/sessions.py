"""Ranks by a weighted sum of several rows of pair counts: one row for each page of the reader's session."""

from typing import NamedTuple

import numpy as np

from newsreel.engine.arrays import Array
from newsreel.engine.jit import helper
from newsreel.engine.ranking import Ask, offer
from newsreel.engine.tallies import ARTICLE, Tallies, count_of, leaders_of, table_of

SESSION_LENGTH = 100


class Sums(NamedTuple):
    """Scratch space. `totals` is all zeros between questions."""

    totals: Array
    found: Array
    sources: Array
    weights: Array


def new_sums(articles: int) -> Sums:
    sources = 1 + SESSION_LENGTH
    return Sums(
        np.zeros(articles), np.zeros(articles + 1, np.int32), np.zeros(sources, np.int32), np.zeros(sources)
    )


@helper
def _list_sources(ask: Ask, pairs: Tallies, sums: Sums, decay: float) -> tuple[int, int]:
    """The sources that can add anything, in order. Gives their number and the size of their tables."""
    sources = slots = taken = 0
    source, weight, at = ask.page, 1.0, len(ask.history)
    while True:
        if pairs.rows[source]["size"] and weight:
            sums.sources[sources], sums.weights[sources] = source, weight
            sources += 1
            slots += pairs.rows[source]["slots"]
        at -= 1
        if at >= 0 and ask.history[at] & ARTICLE == ask.page:
            at -= 1
        if at < 0 or taken == SESSION_LENGTH:
            return sources, slots
        source, weight, taken = ask.history[at] & ARTICLE, weight * decay, taken + 1


@helper
def _rank_leaders(ask: Ask, pairs: Tallies, sums: Sums, sources: int, budget: int) -> int:
    """Fagin's threshold algorithm: score leaders until no other article can enter the list.

    Gives -1 if that is not proved before the leaders or the budget of look-ups run out. The bound is
    added up in the same order as the scores, so rounding cannot lift a score above it.
    """
    count = found = 0
    proved = False
    for depth in range(pairs.leaders):
        bound = 0.0
        for place in range(sources):
            leaders = leaders_of(pairs, sums.sources[place])
            if depth < len(leaders):
                bound += sums.weights[place] * (leaders[depth] >> 32)
        proved = not bound or (count == ask.k and ask.scores[count - 1] > bound)
        if proved or (found + depth) * sources > budget:
            break
        for place in range(sources):
            leaders = leaders_of(pairs, sums.sources[place])
            article = leaders[depth] & ARTICLE if depth < len(leaders) else 0
            if ask.barred[article] or sums.totals[article]:
                continue
            sums.totals[article], sums.found[found] = 1.0, article
            found += 1
            score = 0.0
            for other in range(sources):
                score += sums.weights[other] * count_of(pairs, sums.sources[other], article)
            count = offer(ask, count, article, score)
    for article in sums.found[:found]:
        sums.totals[article] = 0.0
    return count if proved else -1


@helper
def _rank_all(ask: Ask, pairs: Tallies, sums: Sums, sources: int) -> int:
    found = count = 0
    for place in range(sources):
        for entry in table_of(pairs, sums.sources[place]):
            # An empty slot adds nothing to the missing page, which is cheaper than a branch.
            article = np.uint64(entry & ARTICLE)
            sums.found[found] = article
            found += (sums.totals[article] == 0) & (entry != 0)
            sums.totals[article] += sums.weights[place] * (entry >> 32)
    for article in sums.found[:found]:
        count = offer(ask, count, article, sums.totals[article])
        sums.totals[article] = 0.0
    return count


@helper
def rank_session(ask: Ask, pairs: Tallies, sums: Sums, decay: float) -> int:
    sources, slots = _list_sources(ask, pairs, sums, decay)
    # Short rows are quicker to sum whole, and a look-up costs about as much as four slots of that.
    is_long = slots > 16 * ask.k * sources
    count = _rank_leaders(ask, pairs, sums, sources, slots // 4) if is_long else -1
    return count if count >= 0 else _rank_all(ask, pairs, sums, sources)
