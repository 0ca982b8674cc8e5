"""What the evaluator knows of one recommender on one publisher's day."""

from typing import Final

import msgspec

# Readers are spread over this many groups, which are the units that intervals resample.
READER_GROUPS: Final = 64


class DayTotals(msgspec.Struct, frozen=True, array_like=True):
    """Sums over the day's scored clicks so far. A later value for the same key replaces an earlier one."""

    recommender: str
    publisher: str
    day: str
    clicks: int
    hits: int
    answered: int
    unreachable: int
    articles_clicked: int
    articles_hit: int
    articles_listed: int
    articles_known: int
    places_filled: int
    gain: float
    reciprocal_ranks: float
    discounted_hits: float
    age_hours: float
    clicks_by_hour: tuple[int, ...]
    hits_by_hour: tuple[int, ...]
    clicks_by_group: tuple[int, ...]
    hits_by_group: tuple[int, ...]

    @property
    def key(self) -> tuple[str, str, str]:
        return self.recommender, self.publisher, self.day
