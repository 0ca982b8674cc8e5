"""The user's own log as JSON Lines."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from newsreel.errors import InputError
from newsreel.events import SCHEMA
from newsreel.limits import MAX_COLUMNS
from newsreel.logs.arrays import Integers
from newsreel.logs.imported import kind_codes, stored_timezone
from newsreel.logs.inputs import LogFile
from newsreel.logs.ledger import Ledger
from newsreel.logs.mapping import ColumnMap, plain
from newsreel.logs.records import decode_object, joined_words, member, to_array
from newsreel.logs.rows import Format, Reading, Rows
from newsreel.logs.text import decode_lines, text_blocks

Records = list[dict[str, Any]]


def read_objects(file: LogFile, ledger: Ledger) -> Iterator[tuple[Records, Integers]]:
    """The file's objects and their lines, a stretch at a time."""
    for block in text_blocks(file, ledger):
        texts, lines = block.filled_lines()
        records, places = decode_lines(decode_object, texts.to_pylist(), lines, ledger)
        yield records, lines[places]


def keys_of(records: Records) -> list[str]:
    keys = set().union(*records)
    if len(keys) > MAX_COLUMNS:
        raise InputError(f"more keys than the limit of {MAX_COLUMNS:,}")
    return sorted(keys)


def all_columns(records: Records, earlier_keys: Iterable[str] = ()) -> dict[str, pa.Array]:
    return {key: to_array(member(records, key)) for key in sorted({*earlier_keys, *keys_of(records)})}


def _recognises(file: LogFile) -> bool:
    first = next((line.strip() for line in file.head if line.strip()), "")
    if first in ("[", "{") or first.startswith("[{"):
        raise InputError(f"{file.name} is one JSON document; write an object a line, as `jq -c '.[]'` does")
    # A title or a comment above the first object is a bad row, not the header of a table.
    return first.startswith("{") or any(line.startswith('{"') for line in file.head[:2])


def _read(file: LogFile, reading: Reading) -> Iterator[Rows]:
    columns = ColumnMap(reading.options, of_articles=file.of_articles)
    # Writers leave out empty keys, so only the whole file shows which columns it has.
    keys: set[str] = set()
    found: set[str] = set()
    for records, lines in read_objects(file, reading.ledger):
        names = keys_of(records)
        picked = {
            column: _column(column, _values(records, names, name, steps))
            for column, (name, steps) in columns.find(names).items()
        }
        keys |= set(names)
        found |= {column for column, values in picked.items() if values.null_count < len(values)}
        found |= {column for column, (_, steps) in columns.find(names).items() if not steps}
        if records and "time" not in found and not file.of_articles:
            columns.require(sorted(keys), found)
        empty = {column: pa.nulls(len(records), pa.string()) for column in found}
        yield Rows(empty | picked, lines, partial(all_columns, records, keys))
    if keys:
        columns.require(sorted(keys), found)


def _values(records: Records, names: list[str], name: str, steps: list[str]) -> list[Any]:
    values = member(records, name)
    for other in names:
        if other != name and plain(other) == plain(name):
            pairs = zip(values, member(records, other), strict=True)
            values = [second if first is None else first for first, second in pairs]
    for step in steps:
        values = member(values, step)
    return values


def _column(name: str, values: list[Any]) -> pa.Array:
    if name in ("keywords", "category"):
        values = list(map(joined_words, values))
    return to_array(values)


def _read_recording(file: LogFile, reading: Reading) -> Iterator[Rows]:
    for records, lines in read_objects(file, reading.ledger):
        events, lines = (records[1:], lines[1:]) if len(lines) and lines[0] == 1 else (records, lines)
        names = set(keys_of(events)) | {"time"}
        columns = {name: _column(name, member(events, name)) for name in SCHEMA.names if name in names}
        if "kind" in columns:
            columns["kind"] = kind_codes(columns["kind"].cast(pa.string()))
        if "served" in columns:
            columns["served"] = _lists(member(events, "served"))
        yield Rows(columns, lines, partial(all_columns, events))


def _lists(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values, SCHEMA.field("served").type)
    except pa.ArrowException as error:
        raise InputError(f"served must be a list of ids: {error}") from error


RECORDING = Format(
    "newsreel-lines", lambda file: stored_timezone(file.metadata, file.name) is not None, _read_recording
)
JSON_LINES = Format("json-lines", _recognises, _read, mapped=True)
