"""Cuts a text file into blocks of whole lines."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from newsreel.errors import InputError
from newsreel.limits import MAX_LINE_BYTES
from newsreel.logs.ahead import read_ahead
from newsreel.logs.arrays import Integers, Mask, to_mask
from newsreel.logs.inputs import LogFile
from newsreel.logs.ledger import Ledger

BLOCK_BYTES = 1 << 22
# What a JSON decoder raises on damaged input.
JSON_ERRORS = (msgspec.DecodeError, RecursionError, UnicodeError)

Record = TypeVar("Record")


@dataclass
class TextBlock:
    """Valid UTF-8 in which every line ends in a line feed."""

    content: bytes
    first_line: int

    @cached_property
    def starts(self) -> Integers:
        """Where each line starts, and where the last one ends."""
        return np.concatenate([[0], np.flatnonzero(np.frombuffer(self.content, np.uint8) == ord("\n")) + 1])

    def pieces(self, starts: NDArray[np.int32], ends: NDArray[np.int32]) -> pa.Array:
        """The text between each start and its end, in order of place; null where there is none."""
        filled = starts < ends
        # Between the pieces lie further values, so that the array can stand on the block's own bytes.
        cuts = np.append(np.column_stack([starts[filled], ends[filled]]), len(self.content))
        alternating = _strings(self.content, cuts)
        return alternating.take(pa.array(2 * np.cumsum(filled) - 2, mask=~filled))

    def filled_lines(self, among: Mask | None = None) -> tuple[pa.Array, Integers]:
        """The lines that are not blank, with their line feeds, and their numbers."""
        texts = _strings(self.content, self.starts)
        filled = ~to_mask(pc.ascii_is_space(texts))
        if among is not None:
            filled &= among
        texts = texts if filled.all() else texts.filter(filled)
        return texts.view(pa.binary()), np.flatnonzero(filled) + self.first_line


def text_blocks(file: LogFile, ledger: Ledger) -> Iterator[TextBlock]:
    for block, is_utf8 in read_ahead(_blocks(file)):
        yield block if is_utf8 else _without_undecodable_lines(block, ledger)


def _blocks(file: LogFile) -> Iterator[tuple[TextBlock, bool]]:
    line = 1
    for content in _whole_lines(file):
        if line == 1:
            content = content.removeprefix(codecs.BOM_UTF8)
        if b"\r" in content:
            content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        block = TextBlock(content, line)
        too_long = np.flatnonzero(np.diff(block.starts) > MAX_LINE_BYTES)
        if len(too_long):
            raise InputError(
                f"{file.name}, line {line + too_long[0]}: longer than the limit of {MAX_LINE_BYTES:,} bytes"
            )
        yield block, _is_utf8(content)
        line += len(block.starts) - 1


def decode_lines(
    decode: Callable[[bytes], Record], texts: list[bytes], lines: Integers, ledger: Ledger
) -> tuple[list[Record], Integers]:
    """Decode a JSON text per line. Gives the records and their places in `texts`; the rest are bad rows."""
    try:
        return list(map(decode, texts)), np.arange(len(texts))
    except JSON_ERRORS:
        records, places = [], []
        for place, text in enumerate(texts):
            try:
                records.append(decode(text))
                places.append(place)
            except JSON_ERRORS as error:
                ledger.reject(
                    int(lines[place]), f"unusable JSON: {error}", text.decode(errors="replace").strip()
                )
        return records, np.array(places, np.int64)


def _whole_lines(file: LogFile) -> Iterator[bytes]:
    rest = b""
    with file.open_text() as stream:
        while len(rest) <= MAX_LINE_BYTES and (piece := stream.read(BLOCK_BYTES)):
            # A carriage return at the very end may be half of a line end.
            end = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
            if end:
                yield rest + memoryview(piece)[:end]
            rest = piece[end:] if end else rest + piece
    if rest:
        yield rest + b"\n"


def _without_undecodable_lines(block: TextBlock, ledger: Ledger) -> TextBlock:
    lines = block.content.split(b"\n")
    for place, line in enumerate(lines):
        if not _is_utf8(line):
            cause = "not UTF-8 text. Name the file's encoding, such as --encoding cp1252"
            ledger.reject(block.first_line + place, cause, line.decode(errors="replace"))
            lines[place] = b""
    return TextBlock(b"\n".join(lines), block.first_line)


def _is_utf8(content: bytes) -> bool:
    try:
        _strings(content, np.array([0, len(content)])).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _strings(content: bytes, cuts: Integers) -> pa.Array:
    buffers = [None, pa.py_buffer(cuts.astype(np.int32)), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.string(), len(cuts) - 1, buffers)
