"""A results folder, read back."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import msgspec
import pyarrow as pa
import pyarrow.csv

from newsreel.errors import InputError
from newsreel.files import csv_cell
from newsreel.settings import Settings

Row = dict[str, Any]

# The publisher of a row that covers all publishers, and the hour of one that covers a whole live test.
ALL: Final = "all"

_STANDING: Final = "ctr_low ctr_high behind_best behind_low behind_high tied_with_best"
_COLUMNS: Final = {
    "summary": "recommender publisher clicks hits ctr recall gain mrr answered unreachable ndcg coverage "
    f"age_hours {_STANDING}",
    "daily": "recommender publisher day ctr recall gain full_day",
    "hourly": "recommender publisher hour clicks hits",
    "live": f"arm publisher hour lists served clicks recommendation_rate live_ctr {_STANDING}",
}
_TEXT: Final = ("recommender", "publisher", "arm", "day", "hour")
_TYPES: Final = {
    **dict.fromkeys(_TEXT, pa.string()),
    **dict.fromkeys(("clicks", "hits", "lists", "served"), pa.int64()),
    **dict.fromkeys(("tied_with_best", "full_day"), pa.bool_()),
}


class LiveTest(msgspec.Struct, frozen=True):
    errors: dict[str, int] = {}
    uncredited_clicks: int = 0


class Run(msgspec.Struct, frozen=True):
    """What the report uses of run.json."""

    settings: Settings
    command: str = ""
    events: dict[str, int] = {}
    versions: dict[str, Any] = {}
    notices: list[str] = []
    experiments: list[str] = []
    partial: Any = None
    live: LiveTest = LiveTest()


@dataclass(frozen=True)
class Results:
    run: Run
    summary: list[Row]
    daily: list[Row]
    hourly: list[Row]
    live: list[Row]

    @classmethod
    def read(cls, folder: Path) -> "Results":
        path = folder / "run.json"
        if not path.is_file():
            raise InputError(f"{folder} holds no results: it has no run.json")
        try:
            run = msgspec.json.decode(path.read_bytes(), type=Run)
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is not as newsreel wrote it: {error}") from error
        return cls(run, **{name: _rows(folder / f"{name}.csv") for name in _COLUMNS})


def grouped(rows: Iterable[Row], column: str) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return dict(groups)


def _rows(path: Path) -> list[Row]:
    if not path.exists():
        return []
    names = _COLUMNS[path.stem].split()
    try:
        table = pyarrow.csv.read_csv(
            path,
            parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
            convert_options=pyarrow.csv.ConvertOptions(
                include_columns=names, column_types={name: _TYPES.get(name, pa.float64()) for name in names}
            ),
        )
    except (pa.ArrowInvalid, pa.ArrowKeyError) as error:
        raise InputError(f"{path} is not as newsreel wrote it: {error}") from error
    rows: list[Row] = table.to_pylist()
    for name in set(names).intersection(_TEXT):
        for row in rows:
            row[name] = _unguarded(row[name])
    return rows


def _unguarded(cell: str) -> str:
    """Take off the apostrophe that keeps a spreadsheet from running the text."""
    return cell[1:] if cell.startswith("'") and csv_cell(cell[1:]) == cell else cell
