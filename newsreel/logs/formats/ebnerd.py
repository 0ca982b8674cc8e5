"""EB-NeRD, from Ekstra Bladet (Kruse et al.): impressions, readers' histories and articles, as Parquet."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsreel.logs.arrays import columns_of, repeated, to_mask
from newsreel.logs.formats.parquet import parquet_batches
from newsreel.logs.impressions import with_clicks
from newsreel.logs.inputs import LogFile
from newsreel.logs.rows import Format, Reading, Rows

_VIEW = {"time": "impression_time", "user": "user_id", "item": "article_id", "geo": "postcode"}
_CLICKED = "article_ids_clicked"
_TIMES, _ITEMS = "impression_time_fixed", "article_id_fixed"
_ARTICLE = {
    "time": "published_time",
    "item": "article_id",
    "title": "title",
    "text": "subtitle",
    "body": "body",
    "url": "url",
    "category": "category_str",
    "keywords": "topics",
}
# A history or an article is hundreds of times the size of an impression.
_LARGE_ROWS = 4_096


def _picked(batch: pa.RecordBatch, columns: dict[str, str]) -> dict[str, pa.Array]:
    picked = {column: batch[name] for column, name in columns.items() if name in batch.schema.names}
    return picked | {"publisher": repeated("ebnerd", len(batch))}


def _read_behaviors(file: LogFile, reading: Reading) -> Iterator[Rows]:
    for batch, rows in parquet_batches(file, None if reading.options.where else [*_VIEW.values(), _CLICKED]):
        views = Rows(_picked(batch, _VIEW), rows, partial(columns_of, batch))
        if _CLICKED in batch.schema.names:
            owners = np.asarray(pc.list_parent_indices(batch[_CLICKED]))
            yield with_clicks(views, batch[_CLICKED].flatten(), owners)
        else:
            yield views


def _read_history(file: LogFile, reading: Reading) -> Iterator[Rows]:
    for batch, rows in parquet_batches(file, ["user_id", _TIMES, _ITEMS], _LARGE_ROWS):
        lengths = [pc.list_value_length(batch[name]).fill_null(0) for name in (_TIMES, _ITEMS)]
        paired = to_mask(pc.equal(*lengths))
        for row in rows[~paired].tolist():
            reading.ledger.reject(row, f"{_TIMES} and {_ITEMS} differ in length", "")
        batch = batch.filter(paired)
        readers = Rows(_picked(batch, {"user": "user_id"}), rows[paired])
        views = readers.take(np.asarray(pc.list_parent_indices(batch[_ITEMS])))
        views.columns |= {"time": batch[_TIMES].flatten(), "item": batch[_ITEMS].flatten()}
        yield views


def _read_articles(file: LogFile, reading: Reading) -> Iterator[Rows]:
    columns = _ARTICLE if file.has_columns("topics") else _ARTICLE | {"keywords": "ner_clusters"}
    for batch, rows in parquet_batches(file, columns.values(), _LARGE_ROWS):
        yield Rows(_picked(batch, columns), rows)


BEHAVIORS = Format(
    "ebnerd",
    lambda file: file.has_columns("impression_time", "user_id", "article_id"),
    _read_behaviors,
    clock_zone="UTC",
)
HISTORY = Format(
    "ebnerd-history",
    lambda file: file.has_columns("user_id", _TIMES, _ITEMS),
    _read_history,
    clock_zone="UTC",
    only_when_named=True,
)
ARTICLES = Format(
    "ebnerd-articles",
    lambda file: file.has_columns("article_id", "published_time", "category_str"),
    _read_articles,
    clock_zone="UTC",
    of_articles=True,
)
