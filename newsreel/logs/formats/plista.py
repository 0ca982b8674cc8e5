"""plista's log dumps from CLEF NewsREEL, a message a line: February 2016, 2013 and 2014, and Idomaar."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsreel.events import CLICK, ITEM, VIEW
from newsreel.logs.ahead import map_ahead
from newsreel.logs.arrays import Integers, Mask, stack, to_mask
from newsreel.logs.inputs import LogFile
from newsreel.logs.ledger import Ledger
from newsreel.logs.orp import (
    BY_BODY,
    NO_EVENT,
    OUTER_TYPES,
    Body,
    clicked_of,
    context_columns,
    decode_body,
    ids_of,
    item_columns,
    kind_of,
)
from newsreel.logs.records import to_array
from newsreel.logs.rows import Format, Reading, Rows
from newsreel.logs.text import TextBlock, decode_lines, text_blocks

TIMEZONE = "Europe/Berlin"
_IDOMAAR_TYPES = {
    "impression": VIEW,
    "recommendation": VIEW,
    "request": VIEW,
    "item-created": ITEM,
    "item-updated": ITEM,
}
# A line of 2016 ends in ",2016-02-01 00:00:00,000".
_TAIL = 24
# For less, loading the compiled scanner takes longer than it saves.
SCANNED_FROM_BYTES = 3 << 20


@dataclass
class _Lines:
    texts: pa.Array
    numbers: Integers

    def filter(self, kept: Mask) -> "_Lines":
        return self if kept.all() else _Lines(self.texts.filter(kept), self.numbers[kept])

    def require(self, sound: Mask, cause: str, ledger: Ledger) -> "_Lines":
        bad = self.filter(~sound)
        for number, text in zip(bad.numbers.tolist(), bad.texts.to_pylist(), strict=True):
            ledger.reject(number, cause, text.decode().rstrip())
        return self.filter(sound)


def _messages(block: TextBlock, among: Mask | None = None) -> _Lines:
    lines = _Lines(*block.filled_lines(among))
    return lines.filter(
        ~to_mask(pc.or_(pc.starts_with(lines.texts, "null"), pc.starts_with(lines.texts, "#")))
    )


def _typed(lines: _Lines, types: dict[str, int], ledger: Ledger) -> tuple[_Lines, Integers]:
    """What follows the type and its tab, in the lines that start with one, and the type's kind."""
    fields = pc.split_pattern(lines.texts, "\t", max_splits=1)
    found = pc.index_in(pc.list_element(fields, 0), pa.array(list(types), pa.binary()))
    known = to_mask(found.is_valid())
    lines = lines.require(known, f"the line must start with a tab after one of {', '.join(types)}", ledger)
    kinds = np.array(list(types.values()))[np.asarray(found.drop_null())]
    return _Lines(pc.list_element(fields.filter(known), 1), lines.numbers), kinds


def _scanned(block: TextBlock) -> tuple[Rows | None, _Lines]:
    """The block's plain requests, and the lines that are left."""
    if len(block.content) < SCANNED_FROM_BYTES:
        return None, _messages(block)
    from newsreel.logs.request_scanner import scan_requests

    taken, columns = scan_requests(block)
    columns["kind"] = pa.array(np.full(np.count_nonzero(taken), VIEW, np.int8))
    return Rows(columns, np.flatnonzero(taken) + block.first_line), _messages(block, ~taken)


def _read_2016(file: LogFile, reading: Reading) -> Iterator[Rows]:
    for requests, lines in map_ahead(_scanned, text_blocks(file, reading.ledger)):
        rows = _decoded_2016(lines, reading.ledger)
        rows = rows if requests is None else _merged(requests, rows)
        # With a point before its milliseconds, the clock is in the form that is read fastest.
        rows.columns["time"] = pc.binary_replace_slice(rows.columns["time"], 19, 20, ".")
        yield rows


def _decoded_2016(lines: _Lines, ledger: Ledger) -> Rows:
    trimmed = pc.ascii_rtrim_whitespace(lines.texts.view(pa.string())).view(pa.binary())
    lines = _Lines(trimmed, lines.numbers)
    clocked = pc.match_substring_regex(pc.binary_slice(lines.texts, -_TAIL), r"^,[\d-]{10} [\d:]{8},\d{3}$")
    lines = lines.require(
        to_mask(clocked), "the line must end in a time, as in ,2016-02-01 18:30:00,000", ledger
    )
    lines, kinds = _typed(lines, OUTER_TYPES, ledger)
    texts = pc.binary_slice(lines.texts, 0, -_TAIL).to_pylist()
    bodies, places = decode_lines(decode_body, texts, lines.numbers, ledger)
    times = pc.binary_slice(lines.texts, 1 - _TAIL).take(places).cast(pa.string())
    return _events(bodies, kinds[places], times, lines.numbers[places], ledger)


def _merged(first: Rows, second: Rows) -> Rows:
    lines = np.concatenate([first.lines, second.lines])
    order = np.argsort(lines, kind="stable")
    table = stack([pa.table(first.columns), pa.table(second.columns)]).take(order)
    return Rows({name: table[name].combine_chunks() for name in table.column_names}, lines[order])


def _read_2013(file: LogFile, reading: Reading) -> Iterator[Rows]:
    for lines in map(_messages, text_blocks(file, reading.ledger)):
        bodies, places = decode_lines(decode_body, lines.texts.to_pylist(), lines.numbers, reading.ledger)
        kinds = np.array([BY_BODY if body.domainid is None else ITEM for body in bodies], np.int64)
        times = to_array([body.timestamp or body.updated_at or body.created_at for body in bodies])
        yield _events(bodies, kinds, times, lines.numbers[places], reading.ledger)


def _read_idomaar(file: LogFile, reading: Reading) -> Iterator[Rows]:
    for lines in map(_messages, text_blocks(file, reading.ledger)):
        whole = to_mask(pc.greater_equal(pc.count_substring(lines.texts, "\t"), 4))
        lines = lines.require(whole, "a ragged row: Idomaar has five fields", reading.ledger)
        lines, kinds = _typed(lines, _IDOMAAR_TYPES, reading.ledger)
        fields = pc.split_pattern(lines.texts, "\t", max_splits=3)
        bodies, places = decode_lines(
            decode_body, pc.list_element(fields, 2).to_pylist(), lines.numbers, reading.ledger
        )
        times = pc.list_element(fields, 1).take(places).cast(pa.string())
        yield _events(bodies, kinds[places], times, lines.numbers[places], reading.ledger)


def _events(bodies: list[Body], kinds: Integers, times: pa.Array, lines: Integers, ledger: Ledger) -> Rows:
    untold = kinds == BY_BODY
    kinds[untold] = list(map(kind_of, compress(bodies, untold.tolist())))
    wanted = kinds != NO_EVENT
    if not wanted.all():
        ledger.leave_out("message that is no view, click or item", np.count_nonzero(~wanted))
        bodies = list(compress(bodies, wanted.tolist()))
        kinds, times, lines = kinds[wanted], times.filter(wanted), lines[wanted]

    columns = context_columns(bodies)
    clicks, items = kinds == CLICK, kinds == ITEM
    clicked = ids_of([clicked_of(bodies[place]) for place in np.flatnonzero(clicks).tolist()])
    _fill(columns, clicks, {"clicked": clicked})
    if items.any():
        _fill(columns, items, item_columns([bodies[place] for place in np.flatnonzero(items).tolist()]))
    return Rows(columns | {"time": times, "kind": pa.array(kinds.astype(np.int8))}, lines)


def _fill(columns: dict[str, pa.Array], rows: Mask, values: dict[str, pa.Array]) -> None:
    places = pa.array(np.cumsum(rows) - 1, mask=~rows)
    for name, some in values.items():
        columns[name] = (
            pc.if_else(rows, some.take(places), columns[name]) if name in columns else some.take(places)
        )


def _has_bare_bodies(file: LogFile) -> bool:
    has_context = file.has_object("context") and file.has_line(r'.*"simple"\s*:')
    return has_context or file.has_object("id", "domainid")


DUMP_2016 = Format(
    "plista-2016",
    lambda file: file.has_line(rf"({'|'.join(OUTER_TYPES)})\t\{{"),
    _read_2016,
    TIMEZONE,
    TIMEZONE,
)
IDOMAAR = Format(
    "plista-idomaar",
    lambda file: file.has_line(rf"({'|'.join(_IDOMAAR_TYPES)})\t[^\t]*\t[^\t]*\t\{{"),
    _read_idomaar,
    TIMEZONE,
    TIMEZONE,
)
DUMP_2013 = Format(
    "plista-2013",
    _has_bare_bodies,
    _read_2013,
    TIMEZONE,
    TIMEZONE,
)
