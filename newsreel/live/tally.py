"""The evaluator's sums of live traffic: lists served and clicks credited, by arm, publisher and hour."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, Final

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from newsreel.engine.clock import read_clock
from newsreel.evaluation.totals import READER_GROUPS
from newsreel.events import POSITION, SCHEMA, SERVED
from newsreel.live.arms import CONTROL, FALLBACK, tallied_labels
from newsreel.live.credit import read_list_ids
from newsreel.live.event import ERROR
from newsreel.settings import Settings

Counts = NDArray[np.int64]

# The last axis of all counts. Only `served` includes the traffic that is outside the comparison.
MEASURES: Final = ("lists", "answered", "clicks", "served")
LISTS, ANSWERED, CLICKS, ALL_SERVED = range(len(MEASURES))
WHOLE_TEST: Final = -1
# Older hours remain in the sums of the whole test, so that a year takes no more memory than a month.
HOURS_KEPT: Final = 31 * 24

_COLUMNS: Final = ("kind", "publisher", "arm", "list_id", "fallback")
_SCHEMA: Final = pa.schema([*map(SCHEMA.field, _COLUMNS), (POSITION, pa.int64())])
_FOLD_EVERY: Final = 64


class LiveTotals(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A publisher's sums so far. A later value for the same key replaces an earlier one."""

    publisher: str
    # Hours since 1970 on the run's clock, or WHOLE_TEST.
    hour: int
    # Flattened from (arm, measure), or for the whole test from (arm, group of readers, measure).
    counts: list[int]
    uncredited_clicks: int = 0
    errors: dict[int, int] = {}

    @property
    def key(self) -> tuple[str, int]:
        # An hour takes over the key of one that is long gone, so that a table of keys stops growing.
        return self.publisher, self.hour if self.hour == WHOLE_TEST else self.hour % (2 * HOURS_KEPT)


def traffic_rows(events: pa.RecordBatch) -> pa.RecordBatch:
    """Of clicks and served lists, the columns that a `Tally` reads."""
    return events.select(_SCHEMA.names).cast(_SCHEMA)


class _Site:
    def __init__(self, arms: int) -> None:
        self.position = -1
        self.uncredited_clicks = 0
        self.errors: Counter[int] = Counter()
        self.whole: Counts = np.zeros((arms, READER_GROUPS, len(MEASURES)), np.int64)
        self.hours: dict[int, Counts] = {}
        self.changed = {WHOLE_TEST}


class Tally:
    """A click counts in the hour of its list, so that every hour's rate is that of its own lists."""

    def __init__(self, settings: Settings) -> None:
        self._labels = tallied_labels(settings.recommenders)
        self._timezone = settings.timezone
        self._sites: dict[str, _Site] = {}
        # Live windows hold a few rows each, so they are gathered and summed together.
        self._waiting: list[pa.RecordBatch] = []

    def add(self, rows: pa.RecordBatch) -> None:
        """Count what `traffic_rows` gave, dropping positions that were seen before."""
        self._waiting.append(rows)
        if len(self._waiting) >= _FOLD_EVERY:
            self._fold()

    @property
    def publishers(self) -> list[str]:
        self._fold()
        return list(self._sites)

    def take_changed(self) -> list[LiveTotals]:
        self._fold()
        totals = []
        for publisher, site in self._sites.items():
            for hour in sorted(site.changed & site.hours.keys()):
                totals.append(LiveTotals(publisher, hour, site.hours[hour].ravel().tolist()))
            if site.changed:
                counts = site.whole.ravel().tolist()
                totals.append(
                    LiveTotals(publisher, WHOLE_TEST, counts, site.uncredited_clicks, dict(site.errors))
                )
            site.changed.clear()
        return totals

    def state(self, publisher: str) -> dict[str, NDArray[Any]]:
        self._fold()
        site = self._sites[publisher]
        return {
            "progress": np.array([site.position, site.uncredited_clicks], np.int64),
            "errors": np.array(list(site.errors.items()), np.int64).ravel(),
            "whole": site.whole.ravel(),
            "hours": np.array(list(site.hours), np.int64),
            "by_hour": np.array(list(site.hours.values()), np.int64).ravel(),
        }

    def restore(self, publisher: str, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._fold()
        site = self._sites[publisher] = _Site(len(self._labels))
        site.position, site.uncredited_clicks = arrays["progress"].tolist()
        site.errors.update(dict(arrays["errors"].reshape(-1, 2).tolist()))
        site.whole[:] = arrays["whole"].reshape(site.whole.shape)
        by_hour = arrays["by_hour"].reshape(-1, len(self._labels), len(MEASURES)).copy()
        site.hours = dict(zip(arrays["hours"].tolist(), by_hour, strict=True))
        site.changed.update(site.hours)

    def forget(self, publisher: str) -> None:
        self._fold()
        self._sites.pop(publisher, None)

    def _fold(self) -> None:
        if not self._waiting:
            return
        rows = pa.concat_batches(self._waiting)
        self._waiting = []
        publishers = rows["publisher"].dictionary_encode()
        positions, codes = rows[POSITION].to_numpy(), publishers.indices.to_numpy()
        for code, publisher in enumerate(publishers.dictionary.to_pylist()):
            site = self._sites.get(publisher) or self._sites.setdefault(publisher, _Site(len(self._labels)))
            picks = np.flatnonzero(codes == code)
            highest = np.maximum.accumulate(np.r_[site.position, positions[picks]])
            site.position = int(highest[-1])
            self._count(site, rows.take(picks[positions[picks] > highest[:-1]]))

    def _count(self, site: _Site, rows: pa.RecordBatch) -> None:
        site.changed.add(WHOLE_TEST)
        site.uncredited_clicks += rows["list_id"].null_count
        rows = rows.filter(rows["list_id"].is_valid())
        is_error = pc.equal(rows["arm"], ERROR)
        site.errors.update(map(int, rows["list_id"].filter(is_error).to_pylist()))
        rows = rows.filter(pc.invert(is_error))
        if not rows.num_rows:
            return

        lists = read_list_ids(rows["list_id"])
        arms, compared = lists["arm"], lists["compared"]
        is_list = rows["kind"].to_numpy() == SERVED
        filled = rows["fallback"].fill_null(False).to_numpy(zero_copy_only=False)
        has_no_model = np.isin(arms, [self._labels.index(CONTROL), self._labels.index(FALLBACK)])
        counts = np.empty((rows.num_rows, len(MEASURES)), np.int64)
        counts[:, LISTS], counts[:, CLICKS] = is_list & compared, ~is_list & compared
        counts[:, ANSWERED] = is_list & compared & (~filled | has_no_model)
        counts[:, ALL_SERVED] = is_list
        np.add.at(site.whole, (arms, lists["group"]), counts)

        clock = read_clock(lists["second"].astype(np.int64) * 1000, self._timezone)
        hours, hour_of_row = np.unique(clock.day * 24 + clock.hour, return_inverse=True)
        by_hour = np.zeros((len(hours), len(self._labels), len(MEASURES)), np.int64)
        np.add.at(by_hour, (hour_of_row, arms), counts)
        for hour, added in zip(hours.tolist(), by_hour, strict=True):
            site.hours[hour] = site.hours.get(hour, 0) + added
            site.changed.add(hour)
        drop_old_hours(site.hours)
        site.changed &= {WHOLE_TEST, *site.hours}


def drop_old_hours(hours: dict[int, Any]) -> None:
    oldest = max(hours, default=0) - HOURS_KEPT
    for hour in [hour for hour in hours if hour <= oldest]:
        del hours[hour]
