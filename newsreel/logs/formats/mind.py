"""MIND, from Microsoft News (Wu et al.): impressions and articles, tab-separated and without a header."""

from collections.abc import Iterator

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsreel.events import ITEM, join_keywords
from newsreel.logs.arrays import Integers, repeated, to_mask
from newsreel.logs.cells import Layout, read_cells
from newsreel.logs.impressions import spread, with_clicks
from newsreel.logs.inputs import LogFile
from newsreel.logs.rows import Format, Reading, Rows
from newsreel.logs.spellings import MONTH_FIRST, Spelling
from newsreel.logs.text import decode_lines
from newsreel.logs.times import LATEST, Clock

_BEHAVIORS = Layout(["impression", "user", "time", "history", "shown"], "\t", 0, quoted=False)
_NEWS = Layout(
    ["item", "category", "subcategory", "title", "text", "url", "in_title", "in_text"], "\t", 0, quoted=False
)


class _Entity(msgspec.Struct):
    label: str = msgspec.field(name="Label")


def _read_behaviors(file: LogFile, reading: Reading) -> Iterator[Rows]:
    """Articles have no date, so each gets an item event where it is first shown.

    Rows are in no order of time, so which showing is the first is known only at the end of the file.
    """
    stretches = []
    for cells in read_cells(file, _BEHAVIORS, reading.ledger):
        _, user, time, _, shown = cells.columns
        views = Rows({"time": time, "user": user, "publisher": repeated("mind", len(user))}, cells.lines)
        lists = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(shown))
        entries, owners = lists.flatten().dictionary_encode(), np.asarray(pc.list_parent_indices(lists))
        items = pc.replace_substring_regex(entries.dictionary, "-[01]$", "").take(entries.indices)
        clicked = to_mask(pc.ends_with(entries.dictionary, "-1").take(entries.indices))
        stretches.append(
            (with_clicks(views, items.filter(clicked), owners[clicked]), _showings(views, items, owners))
        )
    if stretches:
        yield _first_showings(pa.concat_tables(showings for _, showings in stretches), reading.announced)
    yield from (events for events, _ in stretches)


def _showings(views: Rows, items: pa.Array, owners: Integers) -> pa.Table:
    millis, faults = Clock("UTC", Spelling(MONTH_FIRST)).read(views.columns["time"])
    for unusable in (to_mask(views.columns["time"].is_null()), *(rows for rows, _ in faults)):
        millis[unusable] = LATEST
    shown = spread(views, owners)
    table = pa.table(
        {"item": items, "millis": millis[owners], "time": shown.columns["time"], "line": shown.lines}
    )
    return _earliest(table.filter(millis[owners] < LATEST))


def _earliest(showings: pa.Table) -> pa.Table:
    showings = showings.sort_by("millis")
    return showings.take(pc.index_in(showings["item"].unique(), showings["item"]))


def _first_showings(showings: pa.Table, announced: set[str]) -> Rows:
    firsts = _earliest(showings)
    firsts = firsts.filter(pc.invert(pc.is_in(firsts["item"], pa.array(list(announced), pa.string()))))
    announced.update(firsts["item"].to_pylist())
    columns = {name: firsts[name].combine_chunks() for name in ("time", "item")}
    columns["kind"] = pa.array(np.full(len(firsts), ITEM, np.int8))
    return Rows(columns | {"publisher": repeated("mind", len(firsts))}, np.asarray(firsts["line"]))


def _read_news(file: LogFile, reading: Reading) -> Iterator[Rows]:
    decode = msgspec.json.Decoder(tuple[list[_Entity], list[_Entity]]).decode
    for cells in read_cells(file, _NEWS, reading.ledger):
        source = dict(zip(_NEWS.names, cells.columns, strict=True))
        in_title, in_text = (source[name].fill_null("[]") for name in ("in_title", "in_text"))
        pairs = pc.binary_join_element_wise("[", in_title, ",", in_text, "]", "").cast(pa.binary())
        entities, places = decode_lines(decode, pairs.to_pylist(), cells.lines, reading.ledger)
        columns = {name: source[name] for name in ("item", "category", "title", "text", "url")}
        articles = spread(Rows(columns | {"publisher": repeated("mind", len(pairs))}, cells.lines), places)
        labels = [dict.fromkeys((entity.label for entity in title + text), 1) for title, text in entities]
        articles.columns["keywords"] = pa.array([join_keywords(each.items()) for each in labels], pa.string())
        yield articles


BEHAVIORS = Format(
    "mind",
    lambda file: file.has_line(r"\d+\tU\d+\t\d+/\d+/\d{4} [^\t]*\t[^\t]*\tN\d+"),
    _read_behaviors,
    time_format=MONTH_FIRST,
)
NEWS = Format(
    "mind-news", lambda file: file.has_line(r"N\d+(\t[^\t]*){5}\t\[[^\t]*\t\["), _read_news, of_articles=True
)
