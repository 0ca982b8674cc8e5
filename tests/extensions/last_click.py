"""A recommender as small as one can be: the article that was clicked last."""

from typing import NamedTuple

from newsreel.engine.arrays import Array, counter
from newsreel.engine.jit import implements
from newsreel.engine.model import Model, learn, prepare, rank
from newsreel.engine.ranking import offer
from newsreel.recommenders.definition import BASELINE, Definition


class LastClick(NamedTuple):
    article: Array


@implements(prepare, LastClick)
def _prepare(state, row, index):
    return True


@implements(learn, LastClick)
def _learn(state, row):
    if row["clicked"]:
        state.article[0] = row["clicked"]


@implements(rank, LastClick)
def _rank(state, ask):
    return offer(ask, 0, state.article[0], 1.0)


class LastClickModel(Model[LastClick]):
    def __init__(self):
        self.state = LastClick(counter())


DEFINITIONS = (Definition("last-click", "the latest click's", BASELINE, lambda *_: LastClickModel()),)
