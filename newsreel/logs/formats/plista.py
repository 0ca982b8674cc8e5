"""plista's log dumps from CLEF NewsREEL, a message a line: February 2016, 2013 and 2014, and Idomaar."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsreel.events import CLICK, ITEM, VIEW
from newsreel.logs.arrays import Integers, Mask, to_mask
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
from newsreel.logs.text import decode_lines, text_blocks

TIMEZONE = "Europe/Berlin"
_IDOMAAR_TYPES = {
    "impression": VIEW,
    "recommendation": VIEW,
    "request": VIEW,
    "item-created": ITEM,
    "item-updated": ITEM,
}
# A line of 2016 ends in ",2016-02-01 00:00:00,000" and a line feed.
_TAIL = 25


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


def _message_lines(file: LogFile, ledger: Ledger) -> Iterator[_Lines]:
    for block in text_blocks(file, ledger):
        lines = _Lines(*block.filled_lines())
        yield lines.filter(
            ~to_mask(pc.or_(pc.starts_with(lines.texts, "null"), pc.starts_with(lines.texts, "#")))
        )


def _typed(lines: _Lines, types: dict[str, int], ledger: Ledger) -> tuple[_Lines, Integers, Integers]:
    """The lines that start with one of the types and a tab, with that start's length and the type's kind."""
    found = np.full(len(lines.numbers), -1)
    for place, name in enumerate(types):
        found[to_mask(pc.starts_with(lines.texts, f"{name}\t"))] = place
    lines = lines.require(
        found >= 0, f"the line must start with a tab after one of {', '.join(types)}", ledger
    )
    found = found[found >= 0]
    return lines, np.array([len(name) + 1 for name in types])[found], np.array(list(types.values()))[found]


def _read_2016(file: LogFile, reading: Reading) -> Iterator[Rows]:
    for lines in _message_lines(file, reading.ledger):
        ends = pc.binary_slice(lines.texts, -_TAIL)
        clocked = to_mask(pc.match_substring_regex(ends, r"^,[\d-]{10} [\d:]{8},\d{3}\n"))
        lines = lines.require(
            clocked, "the line must end in a time, as in ,2016-02-01 18:30:00,000", reading.ledger
        )
        lines, starts, kinds = _typed(lines, OUTER_TYPES, reading.ledger)
        clocks = pc.binary_replace_slice(pc.binary_slice(lines.texts, 1 - _TAIL, -1), 19, 20, ".")
        bodies, places = decode_lines(
            decode_body, _bodies(lines.texts, starts), lines.numbers, reading.ledger
        )
        times = clocks.take(places).cast(pa.string())
        yield _events(bodies, kinds[places], times, lines.numbers[places], reading.ledger)


def _bodies(lines: pa.Array, starts: Integers) -> list[bytes]:
    """What stands between each line's type and its clock. An array of twice the pieces avoids a copy."""
    _, offsets, content = lines.buffers()
    bounds = np.frombuffer(offsets, np.int32)[lines.offset : lines.offset + len(lines) + 1]
    firsts = bounds[:-1] + starts
    cuts = np.column_stack([firsts, np.maximum(firsts, bounds[1:] - _TAIL)]).astype(np.int32).ravel()
    if not len(cuts):
        return []
    pieces = pa.Array.from_buffers(pa.binary(), len(cuts) - 1, [None, pa.py_buffer(cuts), content])
    return list(pieces.to_numpy(zero_copy_only=False)[::2])


def _read_2013(file: LogFile, reading: Reading) -> Iterator[Rows]:
    for lines in _message_lines(file, reading.ledger):
        bodies, places = decode_lines(decode_body, lines.texts.to_pylist(), lines.numbers, reading.ledger)
        kinds = np.array([BY_BODY if body.domainid is None else ITEM for body in bodies], np.int64)
        times = to_array([body.timestamp or body.updated_at or body.created_at for body in bodies])
        yield _events(bodies, kinds, times, lines.numbers[places], reading.ledger)


def _read_idomaar(file: LogFile, reading: Reading) -> Iterator[Rows]:
    for lines in _message_lines(file, reading.ledger):
        whole = to_mask(pc.greater_equal(pc.count_substring(lines.texts, "\t"), 4))
        lines = lines.require(whole, "a ragged row: Idomaar has five fields", reading.ledger)
        lines, _, kinds = _typed(lines, _IDOMAAR_TYPES, reading.ledger)
        fields = pc.split_pattern(lines.texts, "\t", max_splits=4)
        bodies, places = decode_lines(
            decode_body, pc.list_element(fields, 3).to_pylist(), lines.numbers, reading.ledger
        )
        times = pc.list_element(fields, 2).take(places).cast(pa.string())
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
    lambda file: file.has_line(r'\{.*("simple"\s*:\s*\{\s*"\d+"|"domainid"\s*:)'),
    _read_2013,
    TIMEZONE,
    TIMEZONE,
)
