"""What the network is told: the column of each feature, and the group that it belongs to.

A candidate is described by two rows of lanes, `Count` and `Trait`, and the question by a third, `Context`.
Every value is 0 or more, and reaches the network as log(1 + value).
"""

from enum import IntEnum

# The kernels' cache is named after the files that mention newsreel.engine.jit, as this one now does.

READ_MINUTES = (1.5, 6, 24, 96, 384, 1536)
CLICK_MINUTES = (3, 20, 180)


class Count(IntEnum):
    # These fade, each with one column for each of its half-lives.
    READS = 0
    CLICKS_ON_FRONT = 6
    CLICKS_ON_ARTICLES = 9
    EXPECTED_ON_FRONT = 12
    EXPECTED_ON_ARTICLES = 15
    ENTRIES = 18
    # These come from pairs. `LAST` is the article that the reader read before the page.
    JUST_AFTER_PAGE = 21
    AFTER_PAGE = 22
    WITH_PAGE = 23
    JUST_AFTER_LAST = 24
    AFTER_LAST = 25
    WITH_LAST = 26
    WITH_VISIT = 27
    WITH_EARLIER_VISITS = 28
    IN_REGION = 29
    EVERYWHERE = 30
    RIGHT_NOW = 31


class Trait(IntEnum):
    AGE = 0
    UNREAD_FOR = 1
    OLDER_THAN_LAST = 2
    NEWER_THAN_LAST = 3
    OUT_BEFORE_PREVIOUS_VISIT = 4
    READ_BEFORE = 5
    PASSED_OVER = 6
    PASSED_OVER_EARLIER = 7
    SAME_CATEGORY = 8
    READERS_CATEGORY = 9
    PAGES_KEYWORDS = 10
    READERS_KEYWORDS = 11
    PAGES_WORDS = 12


class Context(IntEnum):
    """The columns that are not named here hold the total of that column of `Count`."""

    ON_FRONT = 12
    VISIT_LENGTH = 13
    TRAIL_LENGTH = 14
    AWAY_FOR = 15
    LAST_AGE = 16
    PAGE_READS = 17


class Layer(IntEnum):
    """The kinds of pair, in the order of `LAYER_MINUTES`."""

    JUST_AFTER = 0
    AFTER = 1
    WITH = 2
    # Its source is a region, or 0 for everywhere.
    IN_REGION = 3
    RIGHT_NOW = 4


LAYER_MINUTES = (20, 360, 360, 120, 8)
COUNT_MINUTES = READ_MINUTES + 5 * CLICK_MINUTES
TRAITS = len(Trait)

GROUPS: dict[str, tuple[list[int], list[int], list[int]]] = {
    "popularity": (
        [
            *range(Count.EXPECTED_ON_FRONT),
            *range(Count.ENTRIES, len(COUNT_MINUTES)),
            Count.EVERYWHERE,
            Count.RIGHT_NOW,
        ],
        [Trait.UNREAD_FOR],
        [Context.PAGE_READS],
    ),
    "expectation": ([*range(Count.EXPECTED_ON_FRONT, Count.ENTRIES)], [], []),
    "age": ([], [Trait.AGE, Trait.OLDER_THAN_LAST, Trait.NEWER_THAN_LAST], [Context.LAST_AGE]),
    "transitions": (
        [Count.JUST_AFTER_PAGE, Count.AFTER_PAGE, Count.JUST_AFTER_LAST, Count.AFTER_LAST],
        [],
        [],
    ),
    "covisits": ([Count.WITH_PAGE, Count.WITH_LAST, Count.WITH_VISIT, Count.WITH_EARLIER_VISITS], [], []),
    "region": ([Count.IN_REGION], [], []),
    "reader": (
        [Count.WITH_EARLIER_VISITS],
        [Trait.OUT_BEFORE_PREVIOUS_VISIT, Trait.READ_BEFORE, Trait.PASSED_OVER, Trait.PASSED_OVER_EARLIER],
        [Context.TRAIL_LENGTH, Context.AWAY_FOR],
    ),
    "category": ([], [Trait.SAME_CATEGORY, Trait.READERS_CATEGORY], []),
    "keywords": ([], [Trait.PAGES_KEYWORDS, Trait.READERS_KEYWORDS], []),
    "text": ([], [Trait.PAGES_WORDS], []),
}
