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
    kind: Array
    picks: Array
    reader: Array
    page: Array


@kernel
def _find_pages(views: _Views, viewed: Histories, last_views: Array, pages: Array, start: int) -> int:
    """Note for each view that makes a click the page before it. Stops early where `viewed` needs room."""
    for index in range(start, len(views.picks)):
        reader, page, time = views.reader[index], views.page[index], views.time[views.picks[index]]
        pages[index] = _NO_CLICK
        if not reader or views.kind[views.picks[index]] != VIEW:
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

    def find_clicks(self, columns: Columns, picks: Array) -> tuple[pa.Array, Array, Array]:
        """Today's ids by number. Then for each row its page, and the page of the click that it makes."""
        self._articles, (page,) = number_ids(self._articles, (columns.texts("item"),), picks)
        self._readers, (reader,) = number_ids(self._readers, (columns.texts("user"),), picks)
        self._viewed = self._viewed.with_readers(self._readers.size, len(picks))
        self._last_views = grown(self._last_views, self._readers.size)
        views = _Views(columns.time, columns.kind, picks, reader, page)
        before, done = np.empty(len(picks), np.int32), 0
        while (done := _find_pages(views, self._viewed, self._last_views, before, done)) < len(picks):
            self._viewed = self._viewed.with_room(reader[done])
        return self._articles.to_arrow().cast(pa.string()), page, before


class _Stream(NamedTuple):
    """The batch with its clicks: for each row, the row that it comes from and what is new about it."""

    origin: Array
    kind: Array
    item: Array
    is_derived: Array


@kernel
def _place(picks: Array, page: Array, before: Array, first_id: int, ids: Array) -> None:
    """Note both pages by row, as places in the batch's list of ids. Its place 0 is the missing page."""
    for index, row in enumerate(picks):
        ids[row, 0] = first_id + page[index] if page[index] else 0
        ids[row, 1] = first_id + before[index] if before[index] > 0 else before[index]


@kernel
def _weave(kind: Array, ids: Array, stream: _Stream) -> int:
    at = 0
    for row in range(len(kind)):
        # Each row is written, and counts only if it is wanted: that is cheaper than a branch.
        stream.origin[at], stream.kind[at], stream.item[at], stream.is_derived[at] = (
            row,
            CLICK,
            ids[row, 1],
            True,
        )
        at += ids[row, 1] != _NO_CLICK
        stream.origin[at], stream.kind[at], stream.item[at], stream.is_derived[at] = (
            row,
            kind[row],
            ids[row, 0],
            False,
        )
        at += kind[row] != CLICK
    return at


class NextViewClicks:
    """Give it a log's batches in order. It drops their clicks, and inserts its own."""

    def __init__(self, timezone: str) -> None:
        self._timezone = timezone
        self._days: dict[str, _Day] = {}
        self.dropped = self.derived = 0

    def insert(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = Columns(batch, self._timezone)
        ids, names = self._find_clicks(columns)
        stream = _Stream(
            *(np.empty(2 * len(batch), kind) for kind in (np.int32, np.int8, np.int32, np.bool_))
        )
        rows = _weave(columns.kind, ids, stream)
        origin, kind, item, is_derived = (array[:rows] for array in stream)
        derived = int(np.count_nonzero(is_derived))
        self.derived += derived
        self.dropped += len(batch) + derived - rows

        # A click's article is the item of the view that follows it.
        made = {
            "kind": pa.array(kind),
            "item": pa.DictionaryArray.from_arrays(_where(item != 0, item), names, safe=False),
            "clicked": pa.DictionaryArray.from_arrays(
                _where(is_derived, np.roll(item, -1)), names, safe=False
            ),
        }
        shared, own = pa.array(origin), _where(~is_derived, origin)
        copied = {
            name: _taken(batch.column(name), name, shared if name in _FROM_THE_VIEW else own)
            for name in batch.schema.names
            if name not in made
        }
        return pa.record_batch(copied | made)

    def _find_clicks(self, columns: Columns) -> tuple[Array, pa.Array]:
        """For each row its page and that of its click, as places in the list of ids that is given too."""
        ids = np.zeros((len(columns.kind), 2), np.int32)
        ids[:, 1] = _NO_CLICK
        names, listed = [pa.array([""])], 1
        for publisher, picks in columns.by_publisher():
            for day, rows in columns.by_day(picks):
                if publisher not in self._days or day > self._days[publisher].day:
                    self._days[publisher] = _Day(day)
                today, page, before = self._days[publisher].find_clicks(columns, rows)
                _place(rows, page, before, listed, ids)
                names.append(today)
                listed += len(today)
        return ids, pa.concat_arrays(names)


def _taken(column: pa.Array, name: str, rows: pa.Array) -> pa.Array:
    """Those rows of a column. Ids become a dictionary, so that a click and its view share one look-up."""
    if name == "user" and column.type == pa.string():
        return pa.DictionaryArray.from_arrays(rows, column, safe=False)
    return (column.dictionary_encode() if name == "publisher" else column).take(rows)


def _where(present: Array, numbers: Array) -> pa.Array:
    """The numbers, null elsewhere. Arrow's own `mask=` takes several times as long."""
    valid = np.packbits(present, bitorder="little")
    return pa.Array.from_buffers(pa.int32(), len(numbers), [pa.py_buffer(valid), pa.py_buffer(numbers)])
