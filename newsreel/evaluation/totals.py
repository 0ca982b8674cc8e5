"""What the evaluator knows of one recommender on one publisher's day."""

from typing import Any, Final

import msgspec

# Readers are spread over this many groups, which are the units that intervals resample.
READER_GROUPS: Final = 64
# The publisher of the figures over all publishers.
OVERALL: Final = "all"

# A row of a table of results, by column.
Row = dict[str, Any]


class DayTotals(msgspec.Struct, frozen=True, array_like=True):
    """Sums over the day's scored clicks so far. A later value for the same key replaces an earlier one."""

    recommender: str
    publisher: str
    day: str
    clicks: int
    hits: int
    # What the measures keep, by name.
    sums: dict[str, float]
    clicks_by_hour: tuple[int, ...]
    hits_by_hour: tuple[int, ...]
    clicks_by_group: tuple[int, ...]
    hits_by_group: tuple[int, ...]

    @property
    def key(self) -> tuple[str, str, str]:
        return self.recommender, self.publisher, self.day
