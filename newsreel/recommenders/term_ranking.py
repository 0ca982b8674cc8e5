"""Ranks the indexed articles by their likeness to a page: shared terms, or the cosine of TF-IDF vectors."""

from typing import NamedTuple

import numpy as np

from newsreel.engine.arrays import Array
from newsreel.engine.jit import helper
from newsreel.engine.machine import wide
from newsreel.engine.ranking import Ask, offer
from newsreel.recommenders.term_index import TermIndex, exact_length, rough_squared_length, top_idf

# An article whose rough cosine comes this close to the list's last gets an exact one.
_MARGIN = 1e-6


class Overlaps(NamedTuple):
    """Scratch space. `totals` is all zeros between questions."""

    totals: Array
    found: Array


def new_overlaps(articles: int) -> Overlaps:
    return Overlaps(np.zeros(articles), np.zeros(articles + 1, np.uint32))


@helper
def _accumulate(index: TermIndex, overlaps: Overlaps, page: int, top: float) -> int:
    """Sum each article's overlap or dot product with the page, and give the number of articles found."""
    document, totals, found = index.documents[page], overlaps.totals, np.uint64(0)
    for at in range(document["start"], document["start"] + document["length"]):
        term = index.terms[index.words[at]]
        weight = index.counts[at] * (top - term["log_size"]) ** 2
        for place in range(np.uint64(term["start"]), np.uint64(term["start"] + term["size"])):
            article = index.postings[place]
            total = totals[article]
            overlaps.found[found] = article
            found += np.uint64(total == 0)
            totals[article] = total + (weight * index.posted_counts[place] if index.weighted else 1.0)
    return int(found)


@helper
def rank_by_terms(ask: Ask, index: TermIndex, overlaps: Overlaps) -> int:
    top = top_idf(index)
    found = _accumulate(index, overlaps, ask.page, top)
    page_length = exact_length(index, ask.page, top) if index.weighted else 1.0
    count, bar = 0, 0.0
    for article in overlaps.found[:found]:
        score = overlaps.totals[article]
        overlaps.totals[article] = 0.0
        if index.weighted:
            if score * score < bar * rough_squared_length(index, article, top) or ask.barred[article]:
                continue
            score = np.rint(score / (page_length * exact_length(index, article, top)) * 1e9) / 1e9
        count = offer(ask, count, wide(article), score)
        if index.weighted and count == ask.k:
            bar = (max(ask.scores[count - 1] - _MARGIN, 0.0) * page_length) ** 2
    return count
