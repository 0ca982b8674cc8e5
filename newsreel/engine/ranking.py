"""The question put to a recommender, and the one way in which the best articles are selected."""

from typing import Any, NamedTuple

from newsreel.engine.arrays import Array
from newsreel.engine.jit import helper, pasted_helper
from newsreel.engine.rows import Row
from newsreel.engine.tallies import ARTICLE, Tallies, leaders_of, table_of


class Ask(NamedTuple):
    # The event. Its `clicked` and `clicked_touch` are the future: ranking must not read them.
    row: Row
    page: int
    k: int
    # Which of the model's variants answers.
    head: int
    # Today's `touch << 32 | article` of a known reader, oldest first.
    history: Array
    # Per article, not 0 where no list may hold it.
    barred: Array
    # The answer, best first.
    items: Array
    scores: Array


@pasted_helper
def reworded(ask: Ask, page: int, k: int, items: Array) -> Ask:
    """The question as a combiner puts it to one of its parts."""
    return Ask(ask.row, page, k, 0, ask.history, ask.barred, items, ask.scores)


@helper
def offer(ask: Ask, count: int, article: int, score: float) -> int:
    """Put the article among the `count` found so far if it belongs there, and give the new count."""
    items, scores = ask.items, ask.scores
    if score <= 0 or (count == ask.k and score < scores[count - 1]) or ask.barred[article]:
        return count
    place = count
    while place and (
        scores[place - 1] < score or (scores[place - 1] == score and items[place - 1] < article)
    ):
        if place < ask.k:
            items[place], scores[place] = items[place - 1], scores[place - 1]
        place -= 1
    if place < ask.k:
        items[place], scores[place] = article, score
    return min(count + 1, ask.k)


@helper
def rank_tally(ask: Ask, tallies: Tallies, row: int) -> int:
    """The best of one row of counts. Its leaders nearly always suffice."""
    count = 0
    for entry in leaders_of(tallies, row):
        if not ask.barred[entry & ARTICLE]:
            ask.items[count], ask.scores[count] = entry & ARTICLE, entry >> 32
            count += 1
            if count == ask.k:
                return count
    floor = tallies.rows[row]["floor"]
    if floor:
        for entry in table_of(tallies, row):
            if 0 < entry < floor:
                count = offer(ask, count, entry & ARTICLE, float(entry >> 32))
    return count


@helper
def holds(items: Array, count: int, article: int) -> Any:
    place = 0
    while place < count and items[place] != article:
        place += 1
    return place < count
