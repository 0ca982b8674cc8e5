"""Makes clicks for a log of views alone: a reader's next article counts as a click on the page before."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from newsreel.engine.arrays import Array, grown
from newsreel.engine.columns import Columns
from newsreel.engine.histories import Histories, can_touch, new_histories, touch
from newsreel.engine.jit import kernel
from newsreel.engine.names import new_names, number_ids
from newsreel.events import CLICK, VIEW

_LONGEST_GAP = 30 * 60 * 1000
_LAST_VIEW = np.dtype([("time", "i8"), ("page", "i8")])
_NO_CLICK = -1
# A derived click shares these with its view, and has no attributes.
_FROM_THE_VIEW = ("time", "publisher", "user", "geo")


class _Views(NamedTuple):
    time: Array
    picks: Array
    reader: Array
    page: Array


@kernel
def _find_pages(views: _Views, viewed: Histories, last_views: Array, pages: Array, start: int) -> int:
    """Note for each view that makes a click the page before it. Stops early where `viewed` needs room."""
    for index in range(start, len(views.picks)):
        reader, page, time = views.reader[index], views.page[index], views.time[views.picks[index]]
        pages[index] = _NO_CLICK
        if not reader:
            continue
        if not can_touch(viewed, reader):
            return index
        last, length = last_views[reader], viewed.readers[reader]["length"]
        touch(viewed, reader, page)
        if page and 0 < length < viewed.readers[reader]["length"] and time - last["time"] <= _LONGEST_GAP:
            pages[index] = last["page"]
        last["time"], last["page"] = time, page
    return len(views.picks)


class _Day:
    """What one publisher's readers have viewed today."""

    def __init__(self, day: int) -> None:
        self.day = day
        self._articles, self._readers = new_names(), new_names()
        self._viewed = new_histories()
        self._last_views = np.zeros(1, _LAST_VIEW)

    def find_clicks(self, columns: Columns, picks: Array) -> tuple[Array, pa.Array]:
        """Those of these views that make a click, and each click's page."""
        self._articles, (page,) = number_ids(self._articles, (columns.texts("item"),), picks)
        self._readers, (reader,) = number_ids(self._readers, (columns.texts("user"),), picks)
        self._viewed = self._viewed.with_readers(self._readers.size, len(picks))
        self._last_views = grown(self._last_views, self._readers.size)
        views, pages, done = _Views(columns.time, picks, reader, page), np.empty(len(picks), np.int32), 0
        while (done := _find_pages(views, self._viewed, self._last_views, pages, done)) < len(picks):
            self._viewed = self._viewed.with_room(reader[done])
        clicks = (pages != _NO_CLICK).nonzero()[0]
        return picks[clicks], self._articles.to_arrow().take(pages[clicks]).cast(pa.string())


class NextViewClicks:
    """Give it a log's batches in order. It drops their clicks, and inserts its own."""

    def __init__(self, timezone: str) -> None:
        self._timezone = timezone
        self._days: dict[str, _Day] = {}
        self.dropped = self.derived = 0

    def insert(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = Columns(batch, self._timezone)
        # Per row, where its click's page is among the batch's items followed by `pages`.
        page_at = np.zeros(batch.num_rows, np.int32)
        items = batch.column("item") if "item" in batch.schema.names else pa.nulls(batch.num_rows)
        pages, listed = [items.cast(pa.string())], batch.num_rows
        for publisher, picks in columns.by_publisher():
            for day, views in columns.by_day(picks[columns.kind[picks] == VIEW]):
                if publisher not in self._days or day > self._days[publisher].day:
                    self._days[publisher] = _Day(day)
                rows, found = self._days[publisher].find_clicks(columns, views)
                page_at[rows] = np.arange(listed, listed := listed + len(rows))
                pages.append(found)

        kept = columns.kind != CLICK
        self.dropped += batch.num_rows - int(kept.sum())
        self.derived += listed - batch.num_rows
        origin = np.repeat(np.arange(batch.num_rows, dtype=np.int32), kept.astype(np.int64) + (page_at > 0))
        is_click = np.zeros(len(origin), np.bool_)
        is_click[:-1] = origin[:-1] == origin[1:]
        ids, shared, own = pa.concat_arrays(pages), pa.array(origin), pa.array(origin, mask=is_click)
        made = {
            "kind": pa.array(np.where(is_click, np.int8(CLICK), columns.kind[origin])),
            "item": ids.take(np.where(is_click, page_at[origin], origin)),
            "clicked": ids.take(pa.array(origin, mask=~is_click)),
        }
        copied = {
            name: batch.column(name).take(shared if name in _FROM_THE_VIEW else own)
            for name in batch.schema.names
            if name not in made
        }
        return pa.record_batch(copied | made)
