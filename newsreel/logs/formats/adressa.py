"""Adressa, from Adresseavisen and NTNU (Gulla et al.): a JSON object per view."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsreel.events import ITEM, VIEW
from newsreel.logs.arrays import blank, repeated, to_mask
from newsreel.logs.formats.json_lines import Records, all_columns, read_objects
from newsreel.logs.impressions import spread
from newsreel.logs.inputs import LogFile
from newsreel.logs.records import member, to_array
from newsreel.logs.rows import Format, Reading, Rows
from newsreel.logs.spellings import Spelling
from newsreel.logs.times import Clock

# For each column, the keys that can fill it, best first.
_KEYS = {
    "time": ("time",),
    "user": ("userId",),
    "item": ("id", "documentId"),
    "geo": ("region", "city"),
    "title": ("title",),
    "category": ("category1",),
    "keywords": ("keywords",),
    "url": ("canonicalUrl", "url"),
}


def _read(file: LogFile, reading: Reading) -> Iterator[Rows]:
    for records, lines in read_objects(file, reading.ledger):
        columns = {name: pc.coalesce(*(_text(records, key) for key in keys)) for name, keys in _KEYS.items()}
        columns["keywords"] = pc.replace_substring(columns["keywords"], ",", "|")
        columns["url"] = blank(columns["url"], columns["item"].is_null())
        columns["publisher"] = repeated("adressa", len(records))
        yield _with_items(Rows(columns, lines, partial(all_columns, records)), records, reading.announced)


def _text(records: Records, key: str) -> pa.Array:
    return to_array(member(records, key)).cast(pa.string())


def _with_items(views: Rows, records: Records, announced: set[str]) -> Rows:
    """There are no item lines: an article's first view supplies one, dated by its `publishtime`."""
    items = views.columns["item"]
    new = [item for item in items.drop_null().unique().to_pylist() if item not in announced]
    announced.update(new)
    firsts = np.asarray(pc.index_in(pa.array(new, pa.string()), items), np.int64)
    places = np.sort(np.concatenate([firsts, np.arange(len(items))]))
    is_item = np.diff(places, append=-1) == 0

    published = _text([records[first] for first in firsts], "publishtime")
    dated = to_mask(published.is_valid())
    for unusable, _ in Clock("UTC", Spelling(None)).read(published)[1]:
        dated &= ~unusable
    events = spread(views, places)
    times = pc.if_else(dated, published, views.columns["time"].take(firsts))
    events.columns["time"] = pc.replace_with_mask(events.columns["time"], is_item, times)
    events.columns["kind"] = pa.array(np.where(is_item, ITEM, VIEW).astype(np.int8))
    for name in ("user", "geo"):
        events.columns[name] = blank(events.columns[name], is_item)
    return events


VIEWS = Format("adressa", lambda file: file.has_object("eventId", "userId", "time"), _read)
