"""Reduces a stretch of events to the few rows that the statistics need."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsreel.events import CLICK, VIEW
from newsreel.logs.arrays import Integers, decoded, is_repeat
from newsreel.logs.keys import pair_keys
from newsreel.logs.spellings import HOUR
from newsreel.logs.stretch import Stretch, joint

# The lower ends of the classes of age, in hours.
AGES = (0, 1, 2, 3, 6, 12, 24, 48, 168)


class Sums:
    """Takes a log's stretches in order."""

    def __init__(self) -> None:
        self._stretches = 0
        # Every article so far, with its publisher, and the time of its first mention.
        self._articles = pa.array([], pa.string())
        self._births = np.empty(0, np.int64)

    def of(self, stretch: Stretch) -> dict[str, pa.Table]:
        """The stretch's rows of each table that the queries name."""
        self._stretches += 1
        return {
            "visits": self._visits(stretch),
            "clicks": self._clicks(stretch),
            "mentions": self._mentions(stretch),
        }

    def _visits(self, stretch: Stretch) -> pa.Table:
        rows = np.flatnonzero(stretch.readers >= 0)
        firsts = rows[~is_repeat(stretch.readers[rows])]
        views = np.bincount(stretch.readers[rows[stretch.kinds[rows] == VIEW]], minlength=len(firsts))
        return pa.table(self._reader_days(stretch, firsts[views > 0]) | {"views": views[views > 0]})

    def _clicks(self, stretch: Stretch) -> pa.Table:
        clicking = stretch.readers[(stretch.kinds == CLICK) & (stretch.readers >= 0)]
        rows = np.flatnonzero(np.isin(stretch.readers, clicking))
        rows = rows[np.argsort(stretch.readers[rows], kind="stable")]
        readers, kinds = stretch.readers[rows], stretch.kinds[rows]
        views_before = np.cumsum(kinds == VIEW) - (kinds == VIEW)
        own_views_before = views_before - views_before[np.searchsorted(readers, readers)]
        clicks = kinds == CLICK
        return pa.table(self._reader_days(stretch, rows[clicks]) | {"views_before": own_views_before[clicks]})

    def _reader_days(self, stretch: Stretch, rows: Integers) -> dict[str, pa.Array]:
        return {
            "stretch": np.full(len(rows), self._stretches),
            "publisher": decoded(stretch.ids["publisher"].take(rows)),
            "reader": decoded(stretch.ids["user"].take(rows)),
            "day": stretch.days[rows],
        }

    def _mentions(self, stretch: Stretch) -> pa.Table:
        articles = np.where(stretch.kinds == CLICK, stretch.clicked, stretch.pages)
        hours = (stretch.times - self._births_of_pages(stretch)) // HOUR
        classes = np.searchsorted(AGES, np.arange(AGES[-1] + 1), side="right")[hours.clip(0, AGES[-1])] - 1
        known = stretch.readers >= 0
        groups = joint(
            stretch.publishers, stretch.days - stretch.days.min(), stretch.kinds, known, classes, articles
        )
        firsts = np.flatnonzero(~is_repeat(groups))
        return pa.table(
            {
                "publisher": decoded(stretch.ids["publisher"].take(firsts)),
                "day": stretch.days[firsts],
                "kind": stretch.kinds[firsts],
                "article": _article_ids(stretch, articles[firsts]),
                "known": known[firsts],
                "from_hours": np.take(AGES, classes[firsts]),
                "events": np.bincount(groups),
            }
        )

    def _births_of_pages(self, stretch: Stretch) -> Integers:
        """An article is first mentioned as a page or as the end of a click."""
        mentioned = np.column_stack([stretch.pages, stretch.clicked]).ravel()
        numbers = joint(np.repeat(stretch.publishers, 2), mentioned)
        firsts = np.flatnonzero(~is_repeat(numbers))
        ids = {
            "publisher": stretch.ids["publisher"].take(firsts // 2),
            "item": _article_ids(stretch, mentioned[firsts]),
        }
        keys = pair_keys(pa.record_batch(ids), "item")
        new = np.asarray(pc.invert(pc.is_in(keys, self._articles)))
        self._articles = pa.concat_arrays([self._articles, keys.filter(new)])
        self._births = np.append(self._births, stretch.times[firsts[new] // 2])
        births: Integers = self._births[np.asarray(pc.index_in(keys, self._articles))]
        return births[numbers[::2]]


def _article_ids(stretch: Stretch, numbers: Integers) -> pa.Array:
    return stretch.article_ids.take(pa.array(numbers, mask=numbers < 0))
