"""The share of clicks on an article that no list could hold: read already, or not recommendable."""

from newsreel.engine.arrays import Array
from newsreel.engine.jit import helper
from newsreel.evaluation.measures.definition import Answer, Measure, Sums


@helper
def _add(answer: Answer, sums: Sums, marks: Array) -> None:
    sums["unreachable"] += answer.unreachable


MEASURE = Measure(
    "unreachable",
    lambda day: day.sums["unreachable"] / day.clicks,
    _add,
    sums=("unreachable",),
    is_goal=False,
)
