"""An Arrow text column in the form that kernels read."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from newsreel.engine.arrays import Array
from newsreel.engine.jit import kernel
from newsreel.engine.machine import load_word, scramble


class Texts(NamedTuple):
    # Per row: a hash of its text, 0 where that is empty, and the entry that holds the text.
    hashes: Array
    entries: Array
    # Entry `e` is `data[offsets[e] : offsets[e + 1]]`.
    offsets: Array
    data: Array

    def text(self, row: int) -> str:
        entry = self.entries[row]
        return self.data[self.offsets[entry] : self.offsets[entry + 1]].tobytes().decode()


def frozen(array: Array) -> Array:
    """A read-only view. Arrow's buffers are sometimes writable, and Numba would compile for each case."""
    view = array.view()
    view.flags.writeable = False
    return view


def _view(buffer: Any, dtype: type) -> Array:
    size = np.dtype(dtype).itemsize
    return frozen(np.frombuffer(buffer or b"", dtype, count=buffer.size // size if buffer else 0))


def read_texts(batch: pa.RecordBatch, name: str) -> Texts:
    rows = batch.num_rows
    if name not in batch.schema.names or not rows:
        nothing = frozen(np.zeros(rows, np.int32))
        return Texts(np.zeros(rows, np.uint64), nothing, frozen(np.zeros(2, np.int32)), _view(None, np.uint8))
    column = batch.column(name)
    if not pa.types.is_dictionary(column.type) or len(column.dictionary) > 2 * rows:
        return _plain(column)
    if not len(column.dictionary):
        return _plain(pa.nulls(rows, pa.string()))
    values = _plain(column.dictionary)
    indices = column.indices if column.type.index_type == pa.int32() else column.indices.cast(pa.int32())
    valid, entries = indices.buffers()
    entries = _view(entries, np.int32)[indices.offset : indices.offset + rows]
    hashes = np.empty(rows, np.uint64)
    _look_up_hashes(values.hashes, entries, _view(valid, np.uint8), indices.offset, hashes)
    return Texts(hashes, entries, values.offsets, values.data)


def _plain(column: pa.Array) -> Texts:
    if column.type != pa.string():
        column = column.cast(pa.string())
    valid, offsets, data = column.buffers()
    texts = Texts(
        np.empty(len(column), np.uint64),
        frozen(np.arange(len(column), dtype=np.int32)),
        _view(offsets, np.int32)[column.offset : column.offset + len(column) + 1],
        _view(data, np.uint8),
    )
    _hash_texts(texts, _view(valid, np.uint8), column.offset)
    return texts


@kernel
def _hash_texts(texts: Texts, valid: Array, first_bit: int) -> None:
    data = texts.data
    for row in range(len(texts.hashes)):
        start, stop = texts.offsets[row], texts.offsets[row + 1]
        bit = first_bit + row
        if start == stop or (len(valid) and not valid[bit >> 3] >> (bit & 7) & 1):
            texts.hashes[row] = 0
            continue
        mixed = scramble(stop - start)
        tail = np.uint64(0)
        if stop - start >= 8:
            for at in range(start, stop - 8, 8):
                mixed = scramble(mixed ^ load_word(data, at))
            tail = load_word(data, stop - 8)
        else:
            for at in range(start, stop):
                tail = tail << np.uint64(8) | np.uint64(data[at])
        texts.hashes[row] = scramble(mixed ^ tail) | np.uint64(1)


@kernel
def _look_up_hashes(known: Array, entries: Array, valid: Array, first_bit: int, hashes: Array) -> None:
    for row in range(len(hashes)):
        bit = first_bit + row
        present = not len(valid) or valid[bit >> 3] >> (bit & 7) & 1
        hashes[row] = known[entries[row]] if present else np.uint64(0)
