"""Writing files that people open: whole or not at all, with text that stays text."""

import csv
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

# Spreadsheets run a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)\s*[=+\-@]|[\t\r]")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Give a temporary path that takes the place of `path` once the block has ended well."""
    temporary = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def csv_cell(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, float):
        return f"{value:.6f}"
    if isinstance(value, str) and _FORMULA.match(value):
        return f"'{value}"
    return value


def write_csv(table: pa.Table, path: Path) -> None:
    """Write fractions to six places, and put an apostrophe before text that a spreadsheet would run."""
    with whole_file(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        # The writer quotes only the line breaks that it uses itself, and a bare CR must be quoted too.
        writer = csv.writer(file, lineterminator="\n")
        quoting_writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerow(table.column_names)
        for row in zip(*(map(csv_cell, column.to_pylist()) for column in table.columns), strict=True):
            has_return = any(isinstance(cell, str) and "\r" in cell for cell in row)
            (quoting_writer if has_return else writer).writerow(row)
