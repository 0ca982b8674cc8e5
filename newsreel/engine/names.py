"""Gives ids dense numbers from 1, in order of first mention. 0 stands for the empty id."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from newsreel.engine.arrays import Array, counter, grown
from newsreel.engine.jit import helper, kernel
from newsreel.engine.machine import load_word, prefetch
from newsreel.engine.texts import Texts, read_texts

_LOW = 0xFFFFFFFF
_LOOK_AHEAD = 12
_FITS_THE_CACHE = 4096
_NO_NOTES = np.zeros(0, np.int32)


class Names(NamedTuple):
    # An open-addressed table of `tag << 32 | number`, where the tag is the top of the id's hash.
    slots: Array
    # Id `n` is `data[offsets[n] : offsets[n + 1]]`.
    offsets: Array
    data: Array
    latest: Array

    @property
    def size(self) -> int:
        """The length of an array indexed by these numbers."""
        return int(self.latest.item()) + 1

    def to_arrow(self) -> pa.Array:
        """The ids by number, without a copy."""
        return pa.LargeStringArray.from_buffers(
            self.size, pa.py_buffer(self.offsets), pa.py_buffer(self.data)
        )

    def namer(self) -> Callable[[int], str]:
        """A function from a number to its id, which for a few ids is far quicker than Arrow."""
        offsets, data = self.offsets.data, self.data.data
        return lambda number: str(data[offsets[number] : offsets[number + 1]], "utf-8")

    def trimmed(self) -> "Names":
        return self._replace(offsets=self.offsets[: self.size + 1], data=self.data[: self.offsets[self.size]])


class _Column(NamedTuple):
    texts: Texts
    # By entry, the numbers found so far.
    known: Array


def new_names() -> Names:
    return Names(np.zeros(16, np.int64), np.zeros(16, np.int64), np.zeros(64, np.uint8), counter())


def number_ids(names: Names, columns: tuple[Texts, ...], picks: Array) -> tuple[Names, Array]:
    """Number the ids in the picked rows, row by row. Gives the names, perhaps grown, and a row per column."""
    numbers = np.empty((len(columns), len(picks)), np.int32)
    first, second = _column(columns[0], len(picks)), _column(columns[-1], len(picks))
    done = 0
    while True:
        done, bytes_wanted = _number(names, first, second, picks, numbers, done)
        if done == len(picks):
            return names, numbers
        names = _with_room(names, bytes_wanted)


def number_all(names: Names, ids: pa.Array) -> tuple[Names, Array]:
    """As `number_ids`, for the whole of one array."""
    names, numbers = number_ids(names, (read_texts(ids, len(ids)),), np.arange(len(ids)))
    return names, numbers[0]


def _column(texts: Texts, rows: int) -> _Column:
    """A dictionary's entry is looked up once. A column whose entries are all different needs no note."""
    entries = len(texts.offsets) - 1
    return _Column(texts, np.zeros(entries, np.int32) if entries < rows else _NO_NOTES)


def _with_room(names: Names, bytes_wanted: int) -> Names:
    slots = names.slots
    if 2 * (names.size + 2) > len(slots):
        slots = np.zeros(4 * len(slots), np.int64)
        _move_slots(names.slots, slots)
    return Names(slots, grown(names.offsets, names.size + 3), grown(names.data, bytes_wanted), names.latest)


@kernel
def _move_slots(old: Array, new: Array) -> None:
    mask = len(new) - 1
    for entry in old:
        if entry:
            slot = entry >> 32 & mask
            while new[slot]:
                slot = slot + 1 & mask
            new[slot] = entry


@helper
def _tag(texts: Texts, row: int) -> Any:
    return np.int64(texts.hashes[row] >> np.uint64(33))


@helper
def _same(left: Array, left_at: int, right: Array, right_at: int, length: int) -> bool:
    difference = np.uint64(0)
    if length >= 8:
        for step in range(0, length - 8, 8):
            difference |= load_word(left, left_at + step) ^ load_word(right, right_at + step)
        difference |= load_word(left, left_at + length - 8) ^ load_word(right, right_at + length - 8)
    else:
        for step in range(length):
            difference |= np.uint64(left[left_at + step] ^ right[right_at + step])
    return not difference


@helper
def _number_one(names: Names, texts: Texts, row: int) -> Any:
    """The id's number, or minus the size that `data` must have when there is no room for it."""
    start = texts.offsets[texts.entries[row]]
    length = texts.offsets[texts.entries[row] + 1] - start
    tag, mask = _tag(texts, row), len(names.slots) - 1
    slot = tag & mask
    while names.slots[slot]:
        if names.slots[slot] >> 32 == tag:
            number = names.slots[slot] & _LOW
            at = names.offsets[number]
            if names.offsets[number + 1] - at == length and _same(names.data, at, texts.data, start, length):
                return number
        slot = slot + 1 & mask
    number = names.latest[0] + 1
    at = names.offsets[number]
    if 2 * number > mask or number + 1 >= len(names.offsets) or at + length > len(names.data):
        return -(at + length)
    for step in range(length):
        names.data[at + step] = texts.data[start + step]
    names.offsets[number + 1] = at + length
    names.slots[slot] = tag << 32 | number
    names.latest[0] = number
    return number


@kernel
def _number(
    names: Names, first: _Column, second: _Column, picks: Array, numbers: Array, start: int
) -> tuple[int, int]:
    is_large = not 0 < len(first.known) < _FITS_THE_CACHE
    for index in range(start, len(picks)):
        if is_large and index + _LOOK_AHEAD < len(picks):
            prefetch(names.slots, _tag(first.texts, picks[index + _LOOK_AHEAD]) & len(names.slots) - 1)
        for column in range(len(numbers)):
            texts, known = second if column else first
            row = picks[index]
            number = known[texts.entries[row]] if len(known) and texts.hashes[row] else 0
            if not number and texts.hashes[row]:
                number = _number_one(names, texts, row)
                if number < 0:
                    return index, -number
                if len(known):
                    known[texts.entries[row]] = number
            numbers[column, index] = number
    return len(picks), 0
