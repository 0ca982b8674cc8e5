"""A live window as the engine reads it. For a few events, Arrow would cost more than all the models."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from newsreel.engine.arrays import Array
from newsreel.engine.columns import Columns
from newsreel.engine.texts import Texts, texts_of
from newsreel.events import POSITION
from newsreel.live.event import LiveEvent, column_of, to_batch


class LiveColumns(Columns):
    def __init__(self, events: Sequence[LiveEvent], timezone: str) -> None:
        time, kind = column_of(events, "time"), column_of(events, "kind")
        super().__init__(np.array(time, np.int64), np.array(kind, np.int8), timezone)
        self._events = events
        self._has: dict[str, bool] = {}

    @cached_property
    def batch(self) -> pa.RecordBatch:
        return to_batch(self._events)

    def has(self, name: str) -> bool:
        if name not in self._has:
            self._has[name] = column_of(self._events, name).count(None) < len(self._events)
        return self._has[name]

    def positions(self) -> Array:
        return np.array(column_of(self._events, POSITION), np.int64)

    def codes(self, name: str, meanings: Mapping[Any, int], otherwise: int, dtype: type) -> Array:
        return np.array([meanings.get(value, otherwise) for value in column_of(self._events, name)], dtype)

    def _read_texts(self, name: str) -> Texts:
        return texts_of(column_of(self._events, name))
