"""A stage's state at one moment, as bytes.

They are one zstd stream: the length of an index, the index, and the arrays that it lists.
"""

import gc
import math
import os
import signal
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Final, NoReturn

import msgspec
import numpy as np
import pyarrow as pa

from newsreel.errors import NewsreelError
from newsreel.live.aside import lower_priority
from newsreel_agents.inbox import Bookmark
from newsreel_agents.stage import Stage
from newsreel_broker.messages import Reached

_COPY_LIVES_SECONDS: Final = 600

_LENGTH_BYTES: Final = 8

# For each model, publisher and name: an array's type and shape.
_Index = list[tuple[str, str, dict[str, tuple[str, tuple[int, ...]]]]]


class LostSnapshotError(NewsreelError):
    """The stage is unharmed, and the next snapshot may succeed."""


@dataclass(frozen=True)
class Snapshot:
    bookmark: Bookmark
    reached: Reached
    # Blocks, and is called once. The stage may go on meanwhile.
    read: Callable[[], bytes]


def take_snapshot(stage: Stage, bookmark: Bookmark) -> Snapshot:
    snapshot = _encode(stage)
    return Snapshot(bookmark, stage.reached, lambda: snapshot)


def fork_snapshot(stage: Stage, bookmark: Bookmark) -> Snapshot:
    """Leave the work to a copy of this process. Going through the state takes longer than a reply may."""
    reading, writing = os.pipe()
    try:
        # Python warns of the other threads' locks, and the copy takes none of those.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            copy = os.fork()
    except OSError:  # too little memory
        os.close(reading)
        os.close(writing)
        return take_snapshot(stage, bookmark)
    if not copy:
        _write_and_end(stage, writing)
    os.close(writing)
    lower_priority(copy)
    return Snapshot(bookmark, stage.reached, partial(_read_from, copy, reading))


def restore_snapshot(stage: Stage, snapshot: bytes) -> None:
    with pa.CompressedInputStream(pa.BufferReader(snapshot), "zstd") as stream:
        index = stream.read(int.from_bytes(stream.read(_LENGTH_BYTES)))
        for model, publisher, layouts in msgspec.msgpack.decode(index, type=_Index):
            arrays = {name: _read_array(stream, *layout) for name, layout in layouts.items()}
            stage.models()[model].restore(publisher, arrays)


def _read_array(stream: pa.NativeFile, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    content = stream.read(np.dtype(dtype).itemsize * math.prod(shape))
    # frombuffer refuses arrays of objects, so nothing here can run code.
    return np.frombuffer(content, dtype).reshape(shape).copy()


def _encode(stage: Stage) -> bytes:
    """The arrays are compressed where they lie, so that this takes little memory."""
    states = [
        (name, publisher, model.state(publisher))
        for name, model in stage.models().items()
        for publisher in model.publishers
    ]
    index = msgspec.msgpack.encode(
        [
            (model, publisher, {name: (array.dtype.str, array.shape) for name, array in arrays.items()})
            for model, publisher, arrays in states
        ]
    )
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, "zstd") as stream:
        stream.write(len(index).to_bytes(_LENGTH_BYTES) + index)
        for *_, arrays in states:
            for array in arrays.values():
                stream.write(np.ravel(array).view(np.uint8))
    return bytes(sink.getvalue())


def _write_and_end(stage: Stage, writing: int) -> NoReturn:
    try:
        # Neither a finaliser nor an open socket here may touch what is the worker's.
        gc.disable()
        os.dup2(writing, 1)
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_COPY_LIVES_SECONDS)
        with os.fdopen(1, "wb") as pipe:
            pipe.write(_encode(stage))
        os._exit(0)
    finally:
        os._exit(1)


def _read_from(copy: int, reading: int) -> bytes:
    with os.fdopen(reading, "rb") as pipe:
        snapshot = pipe.read()
    if status := os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1]):
        raise LostSnapshotError(f"the process that copied the state ended with status {status}")
    return snapshot
