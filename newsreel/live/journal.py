"""A journal: the JSON Lines file that live events are appended to before they are published."""

import mmap
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

import msgspec
import pyarrow as pa

from newsreel.errors import InputError, NewsreelError
from newsreel.live.event import LiveEvent, decode_lines, encode_lines, to_batch
from newsreel.logs import write_parquet
from newsreel.logs.imported import header_line

_MOST_BYTES: Final = 64 << 20
_MOST_MS: Final = 3_600_000
_BYTES_AT_ONCE: Final = 4 << 20


class Journal:
    def __init__(self, path: Path, timezone: str, started: int) -> None:
        self._path, self._started = path, started
        self._file = path.open("xb")
        self._file.write(header_line(timezone))

    def append(self, events: Sequence[LiveEvent]) -> None:
        """Once this returns, the events outlast a kill of the process. A failure closes the journal."""
        whole = self._file.tell()
        try:
            self._file.write(encode_lines(events))
            self._file.flush()
        except OSError as error:
            # The events are refused, so none of them may turn up at the next start.
            with suppress(OSError):
                self._file.close()
            os.truncate(self._path, min(whole, self._path.stat().st_size))
            raise NewsreelError(f"cannot write to the record {self._path}: {error.strerror}") from error

    def sync(self) -> None:
        """Make what was appended outlast a loss of power too."""
        os.fsync(self._file.fileno())

    def is_due(self, now: int) -> bool:
        """Whether it is old or large enough to be sealed."""
        return now - self._started > _MOST_MS or self._file.tell() > _MOST_BYTES

    def close(self) -> None:
        self._file.close()


class Converted(NamedTuple):
    # A hidden Parquet file beside the journal, which a start deletes if it finds it.
    path: Path
    # For each partition of the source topic, the offset after the journal's last event from it.
    source_offsets: dict[int, int]


def convert(journal: Path, timezone: str) -> Converted:
    converted = Converted(journal.with_name(f".{journal.stem}.{os.getpid()}.converted"), {})

    def batches() -> Iterator[pa.RecordBatch]:
        for events in read_events(journal):
            origins = (event.origin for event in events if event.origin)
            converted.source_offsets.update((partition, offset + 1) for partition, offset in origins)
            yield to_batch(events)

    write_parquet(batches(), converted.path, timezone)
    with converted.path.open("rb") as file:
        os.fsync(file.fileno())
    return converted


def read_events(journal: Path) -> Iterator[list[LiveEvent]]:
    """With the positions under which they were published."""
    with journal.open("rb") as file:
        file.readline()
        try:
            while lines := file.readlines(_BYTES_AT_ONCE):
                yield decode_lines(b"".join(lines))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{journal} is not as newsreel wrote it: {error}") from error


def cut_torn_line(journal: Path) -> None:
    """A kill can cut a write short. Its events were neither published nor acknowledged."""
    header_end = end = 0
    if journal.stat().st_size:
        with journal.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            header_end, end = content.find(b"\n") + 1, content.rfind(b"\n") + 1
    if end > header_end:
        os.truncate(journal, end)
    else:
        journal.unlink()
