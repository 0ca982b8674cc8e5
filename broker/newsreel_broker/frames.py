"""The bytes of every message: a fixed prefix, a MessagePack header and a payload.

Nothing in a frame is ever unpickled or imported.
"""

import logging
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

import msgspec
import pyarrow as pa
from isal.isal_zlib import crc32

from newsreel.errors import InputError, NewsreelError
from newsreel_broker.messages import Header

WIRE_VERSION: Final = 1
# Leaves room for the header under Kafka's default limit of 1 MB a message.
MAX_PAYLOAD: Final = 900_000

_MAGIC: Final = b"\x89newsreel"
# Magic, wire version, the run's token, the header's length, and a checksum of the header and payload.
_PREFIX: Final = struct.Struct(f"<{len(_MAGIC)}sBQII")
_HEADERS: Final = msgspec.msgpack.Decoder(Header)
_COMPRESS_FROM: Final = 32_000
_PLAIN: Final = pa.ipc.IpcWriteOptions(use_threads=False)
_COMPRESSED: Final = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_READING: Final = pa.ipc.IpcReadOptions(use_threads=False)

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Frame:
    topic: str
    partition: int
    offset: int
    header: Header
    payload: memoryview


def pack(token: int, header: Header, payload: bytes | memoryview = b"") -> bytes:
    encoded = msgspec.msgpack.encode(header)
    prefix = _PREFIX.pack(_MAGIC, WIRE_VERSION, token, len(encoded), crc32(payload, crc32(encoded)))
    return b"".join((prefix, encoded, payload))


class Unpacker:
    """Reads one run's frames. Any other message is counted and logged."""

    def __init__(self, token: int | None) -> None:
        self._token = token
        self.foreign = 0

    def unpack(self, topic: str, partition: int, offset: int, value: bytes | None) -> Frame | None:
        if value is None or len(value) < _PREFIX.size or not value.startswith(_MAGIC):
            self.skip(topic, partition, offset, "it is not a newsreel frame")
            return None
        _, version, token, length, checksum = _PREFIX.unpack_from(value)
        if version != WIRE_VERSION:
            raise NewsreelError(
                f"{place(topic, partition, offset)} holds a frame of wire version {version}, and this "
                f"newsreel reads version {WIRE_VERSION}: use the same release on every machine"
            )
        body = memoryview(value)[_PREFIX.size :]
        if self._token not in (None, token):
            cause = "it belongs to another run"
        elif crc32(body) != checksum:
            cause = "its checksum is wrong"
        else:
            try:
                return Frame(topic, partition, offset, _HEADERS.decode(body[:length]), body[length:])
            except (msgspec.DecodeError, InputError) as error:
                cause = f"its header cannot be read ({error})"
        self.skip(topic, partition, offset, cause)
        return None

    def skip(self, topic: str, partition: int, offset: int, cause: str) -> None:
        self.foreign += 1
        logger.warning("Skipped the message at %s: %s.", place(topic, partition, offset), cause)


def place(topic: str, partition: int, offset: int) -> str:
    return f"topic {topic}, partition {partition}, offset {offset}"


def encode_batch(batch: pa.RecordBatch) -> memoryview:
    sink = pa.BufferOutputStream()
    options = _COMPRESSED if batch.get_total_buffer_size() >= _COMPRESS_FROM else _PLAIN
    with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
        writer.write_batch(batch)
    return memoryview(sink.getvalue()).cast("B")


def decode_batch(payload: bytes | memoryview) -> pa.RecordBatch:
    batch = pa.ipc.open_stream(pa.py_buffer(payload), options=_READING).read_next_batch()
    batch.validate()
    return batch


def encode_slices(batch: pa.RecordBatch) -> Iterator[memoryview]:
    """Encode a batch as payloads that each fit a frame and can be read alone."""
    payload = encode_batch(batch)
    if len(payload) <= MAX_PAYLOAD:
        yield payload
    elif batch.num_rows == 1:
        raise NewsreelError(
            f"one row of output takes {len(payload):,} bytes, over the {MAX_PAYLOAD:,} allowed"
        )
    else:
        for piece in cut_rows(batch, len(payload) // MAX_PAYLOAD + 1):
            yield from encode_slices(piece)


def cut_rows(batch: pa.RecordBatch, pieces: int) -> list[pa.RecordBatch]:
    rows = -(-batch.num_rows // pieces)
    return [batch.slice(start, rows) for start in range(0, batch.num_rows, rows)]


def cut_bytes(data: bytes | memoryview) -> list[memoryview]:
    view = memoryview(data)
    return [view[start : start + MAX_PAYLOAD] for start in range(0, len(view), MAX_PAYLOAD)]


def compress(data: bytes | bytearray) -> bytes:
    return len(data).to_bytes(8, "little") + bytes(pa.compress(data, "zstd", asbytes=True))


def decompress(data: bytes | memoryview) -> bytes:
    return bytes(
        pa.decompress(memoryview(data)[8:], int.from_bytes(data[:8], "little"), "zstd", asbytes=True)
    )
