"""Computes a log's statistics, in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from newsreel.describe import queries
from newsreel.logs import Log
from newsreel.logs.arrays import decoded, millis, text_column
from newsreel.logs.database import connect
from newsreel.logs.keys import local_days
from newsreel.logs.notices import NOTICE_COLUMNS

_STRETCH_ROWS = 1 << 20
_SCHEMA = pa.schema(
    [(name, pa.int64()) for name in ("position", "time", "day")]
    + [("kind", pa.int8())]
    + [(name, pa.string()) for name in ("publisher", "reader", "item", "clicked")]
)


@dataclass(frozen=True)
class Description:
    publishers: pa.Table
    # A known reader's session is their day. A click has the position of the view before it.
    positions: pa.Table
    # An article's age counts from its first mention in the log.
    ages: pa.Table
    notices: list[str]


def describe(log: Log) -> Description:
    with (
        TemporaryDirectory(prefix="newsreel-") as scratch,
        connect(memory_limit="1GB", temp_directory=scratch, threads=2) as database,
    ):
        database.from_arrow(_SCHEMA.empty_table()).create("events")
        for events in _events(log):
            database.from_arrow(events).insert_into("events")
        publishers, positions, ages = (
            database.sql(query).to_arrow_table()
            for query in (queries.PUBLISHERS, queries.POSITIONS, queries.VIEWS_BY_AGE)
        )
    return Description(
        publishers, positions, ages, log.notices_from(log.batches(NOTICE_COLUMNS, _STRETCH_ROWS))
    )


def _events(log: Log) -> Iterator[pa.Table]:
    done = 0
    for batch in log.batches(NOTICE_COLUMNS, _STRETCH_ROWS):
        ids = [decoded(text_column(batch, name)) for name in ("publisher", *NOTICE_COLUMNS)]
        numbers = [
            np.arange(len(batch)) + done,
            millis(batch),
            local_days(batch, log.timezone),
            batch["kind"],
        ]
        yield pa.table([*numbers, *ids], schema=_SCHEMA)
        done += len(batch)
