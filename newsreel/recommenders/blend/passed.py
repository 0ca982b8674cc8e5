"""The likely articles that a reader has not chosen. Whoever passed one over is less likely to want it."""

from typing import Any

from newsreel.engine.arrays import Array
from newsreel.engine.jit import helper
from newsreel.recommenders.trails import Trail

PASSED = 16
# What a trail holds for this: the articles, and the chances that they missed in one visit and before it.
# That visit is known by its `previous_visit`.
PASSED_FIELDS = [
    ("passed_visit", "i8"),
    ("passed", "i4", (PASSED,)),
    ("passed_now", "f4", (PASSED,)),
    ("passed_earlier", "f4", (PASSED,)),
]
_LIKELY = 0.02
_RETAINED = 0.9
# What an earlier visit's note is worth, when one must make way.
_EARLIER_WORTH = 0.25


@helper
def passed_over(trail: Trail, place: int) -> tuple[Any, Any]:
    """The chances that one of the noted articles missed in this visit, and in earlier ones."""
    now, earlier = float(trail["passed_now"][place]), float(trail["passed_earlier"][place])
    return (now, earlier) if trail["passed_visit"] == trail["previous_visit"] else (0.0, earlier + now)


@helper
def pass_over(trail: Trail, articles: Array, chances: Array) -> None:
    """Note a question's likely articles, in place of those noted least."""
    passed, now, earlier = trail["passed"], trail["passed_now"], trail["passed_earlier"]
    for place in range(PASSED):
        now[place], earlier[place] = passed_over(trail, place)
        earlier[place] = earlier[place] * _RETAINED if earlier[place] > 1e-6 else 0.0
    trail["passed_visit"] = trail["previous_visit"]
    for slot, article in enumerate(articles):
        if chances[slot] < _LIKELY:
            continue
        chosen, least = -1, chances[slot]
        for place in range(PASSED):
            worth = -1.0 if passed[place] == article else now[place] + earlier[place] * _EARLIER_WORTH
            if worth < least:
                chosen, least = place, worth
        if chosen >= 0:
            if passed[chosen] != article:
                passed[chosen], now[chosen], earlier[chosen] = article, 0.0, 0.0
            now[chosen] += chances[slot]
