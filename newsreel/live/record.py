"""The record of a live test: a folder that `evaluate` reads as a log, and that a restart resumes from.

Events are appended to a journal of JSON Lines before they are published. A journal is sealed as Parquet once
the broker has all of it, so whatever a killed gateway may have left unpublished is in the journals.
"""

import fcntl
import mmap
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, Final

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from newsreel.errors import InputError, NewsreelError
from newsreel.files import whole_file
from newsreel.live.arms import Arm
from newsreel.live.event import WIRE_SCHEMA, LiveEvent, to_batch
from newsreel.live.setup import Setup
from newsreel.logs import write_parquet
from newsreel.logs.batches import in_batches
from newsreel.logs.imported import header_line, kind_codes
from newsreel.settings import Settings

FORMAT_VERSION: Final = 1
_JOURNAL_BYTES: Final = 64 << 20
_JOURNAL_MS: Final = 3_600_000
_BATCH_ROWS: Final = 32_768
_BYTES_AT_ONCE: Final = 64 << 10
# These sort before all journals: the articles of the days that were dropped, and the log of --warm.
_CATALOGUE: Final = "000000-articles.parquet"
_WARM: Final = "000001-warm.parquet"
_READY: Final = ".ready"
_REWEIGHTED: Final = (
    "The weights changed during this test, so the arms' whole-test rates cover different mixes of hours. "
    "Compare the arms hour by hour."
)


class State(msgspec.Struct, kw_only=True):
    """What a restart must know beside the events."""

    format: int = FORMAT_VERSION
    settings: Settings
    assign: str
    arms: tuple[Arm, ...]
    # Seals list ids and splits the readers. It is the token of the test's first run.
    key: int | None = None
    # The token of the run whose agents have been given the whole record.
    fed_to: int | None = None
    warm_fingerprint: str | None = None
    source_topic: str | None = None
    # For each of its partitions, the first offset that is in no sealed journal.
    source_offsets: dict[int, int] = {}
    reweighted: bool = False

    def note_arms(self, arms: tuple[Arm, ...]) -> list[str]:
        """Take the arms of this start, and return the notices that go with the results."""
        self.reweighted |= self.fed_to is not None and arms != self.arms
        self.arms = arms
        return [_REWEIGHTED] if self.reweighted else []


class Record:
    """Holds the folder until it is closed. One thread may append while another seals."""

    def __init__(self, folder: Path, setup: Setup) -> None:
        self.folder = folder
        self._timezone = setup.timezone
        self._journal: BinaryIO | None = None
        self._journal_started = 0
        self._encoder = msgspec.json.Encoder()
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = (folder / "_lock").open("wb")
        try:
            self._hold()
            self.state = self._read_state(setup)
        except NewsreelError:
            self._lock.close()
            raise
        self._recover()
        self._number = max((int(path.name[:6]) for path in [*self._sealed(), *self.journals()]), default=1)

    @property
    def is_empty(self) -> bool:
        return not self._sealed() and not self.journals()

    def save_state(self) -> None:
        with whole_file(self.folder / "_state.json") as path:
            path.write_bytes(msgspec.json.encode(self.state))

    def begin_with(self, batches: Iterable[pa.RecordBatch], fingerprint: str) -> None:
        self.state.warm_fingerprint = fingerprint
        self.save_state()
        write_parquet(batches, self.folder / _WARM, self._timezone)

    def append(self, events: Sequence[LiveEvent]) -> None:
        """Once this returns, the events outlast a kill of the process."""
        if self._journal is None:
            self._number, self._journal_started = max(self._number, 1) + 1, events[0].time
            started = datetime.fromtimestamp(events[0].time / 1000, UTC)
            self._journal = (self.folder / f"{self._number:06}-{started:%Y%m%dT%H%M%SZ}.jsonl").open("xb")
            self._journal.write(header_line(self._timezone))
        journal, whole = self._journal, self._journal.tell()
        try:
            journal.write(self._encoder.encode_lines(events))
            journal.flush()
        except OSError as error:
            # The events are refused, so none of them may turn up at the next start.
            self._journal = None
            with suppress(OSError):
                journal.close()
            os.truncate(journal.name, min(whole, Path(journal.name).stat().st_size))
            raise NewsreelError(f"cannot write to the record {journal.name}: {error.strerror}") from error

    def sync(self) -> None:
        """Make what was appended outlast a loss of power too."""
        if journal := self._journal:
            os.fsync(journal.fileno())

    def is_due(self, now: int) -> bool:
        """Whether the open journal is old or large enough to be sealed."""
        return self._journal is not None and (
            now - self._journal_started > _JOURNAL_MS or self._journal.tell() > _JOURNAL_BYTES
        )

    def close_journal(self) -> list[Path]:
        """Return the journals that will not grow any more."""
        if journal := self._journal:
            self._journal = None
            journal.close()
        return self.journals()

    def journals(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]*.jsonl"))

    def read_journal(self, journal: Path) -> Iterator[pa.RecordBatch]:
        """The events with the positions under which they were published."""
        return in_batches((pa.table(to_batch(events)) for events in _read_lines(journal)), _BATCH_ROWS)

    def seal(self, journals: Iterable[Path]) -> None:
        for journal in journals:
            # It stays hidden until the journal has gone, so that no reader ever meets an event twice.
            ready = journal.with_name(f".{journal.stem}{_READY}")
            write_parquet(self._note_origins(_read_lines(journal)), ready, self._timezone)
            with ready.open("rb") as file:
                os.fsync(file.fileno())
            self._unveil(ready)

    def read(
        self, columns: Sequence[str] | None = None, where: pc.Expression | None = None
    ) -> Iterator[pa.RecordBatch]:
        """The sealed events, in order."""
        return _read_sealed(self._sealed(), columns, where)

    def drop_before(self, moment: int) -> None:
        """Drop the sealed files that end before this moment, all but their item events."""
        catalogue = self.folder / _CATALOGUE
        old = []
        for path in self._sealed():
            if path != catalogue:
                if ds.dataset(path).count_rows(pc.field("time") >= pa.scalar(moment, WIRE_SCHEMA[0].type)):
                    break
                old.append(path)
        if old:
            sources = [catalogue, *old] if catalogue.exists() else old
            write_parquet(_read_sealed(sources, None, pc.field("kind") == "item"), catalogue, self._timezone)
            for path in old:
                path.unlink()

    def close(self) -> None:
        self._lock.close()
        self.close_journal()

    def _note_origins(self, pieces: Iterable[list[LiveEvent]]) -> Iterator[pa.RecordBatch]:
        for events in pieces:
            origins = (event.origin for event in events if event.origin)
            self.state.source_offsets |= {partition: offset + 1 for partition, offset in origins}
            yield to_batch(events)
            # Leaves the interpreter to the requests for a moment.
            time.sleep(0.0005)
        self.save_state()

    def _sealed(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]*.parquet"))

    def _hold(self) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another `newsreel serve` is recording in {self.folder}") from None

    def _read_state(self, setup: Setup) -> State:
        wanted = State(settings=setup.settings, assign=setup.assign, arms=setup.arms)
        path = self.folder / "_state.json"
        if self.is_empty and not any(self.folder.glob(f".*{_READY}")) and not path.exists():
            return wanted
        try:
            fields = msgspec.json.decode(path.read_bytes(), type=dict)
            if fields.get("format") != FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {fields.get('format')}; this newsreel reads {FORMAT_VERSION}"
                )
            state = msgspec.convert(fields, State, str_keys=True)
        except (FileNotFoundError, msgspec.DecodeError) as error:
            raise InputError(f"{self.folder} is not a record as newsreel wrote it: {error}") from error
        before, now = (
            msgspec.structs.asdict(one.settings) | {"assign": one.assign} for one in (state, wanted)
        )
        changed = [f"{name}={before[name]!r}, not {now[name]!r}" for name in now if now[name] != before[name]]
        if changed and not self.is_empty:
            raise InputError(
                f"{self.folder} is the record of another test ({'; '.join(changed)}). Choose another --out"
            )
        return wanted if changed else state

    def _recover(self) -> None:
        for ready in self.folder.glob(f".[0-9]*{_READY}"):
            if ready.name.count(".") == 2:
                self._unveil(ready)
        for unfinished in self.folder.glob(".[0-9]*.*.*"):
            unfinished.unlink()
        for journal in self.journals():
            _cut_torn_line(journal)

    def _unveil(self, ready: Path) -> None:
        name = ready.stem.removeprefix(".")
        (self.folder / f"{name}.jsonl").unlink(missing_ok=True)
        ready.replace(self.folder / f"{name}.parquet")


def _cut_torn_line(journal: Path) -> None:
    """A kill can cut a write short. Its events were neither published nor acknowledged."""
    header_end = end = 0
    if journal.stat().st_size:
        with journal.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            header_end, end = content.find(b"\n") + 1, content.rfind(b"\n") + 1
    if end > header_end:
        os.truncate(journal, end)
    else:
        journal.unlink()


def _read_lines(journal: Path) -> Iterator[list[LiveEvent]]:
    decode = msgspec.json.Decoder(LiveEvent).decode
    with journal.open("rb") as file:
        file.readline()
        try:
            while lines := file.readlines(_BYTES_AT_ONCE):
                yield list(map(decode, lines))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{journal} is not as newsreel wrote it: {error}") from error


def _read_sealed(
    paths: Iterable[Path], columns: Sequence[str] | None, where: pc.Expression | None
) -> Iterator[pa.RecordBatch]:
    for path in paths:
        try:
            for batch in ds.dataset(path).to_batches(
                columns=columns, filter=where, batch_size=_BATCH_ROWS, batch_readahead=1, use_threads=False
            ):
                if batch.num_rows:
                    yield _with_kind_codes(batch.replace_schema_metadata())
        except pa.ArrowInvalid as error:
            raise InputError(f"{path} is not as newsreel wrote it: {error}") from error


def _with_kind_codes(batch: pa.RecordBatch) -> pa.RecordBatch:
    if "kind" not in batch.schema.names:
        return batch
    return batch.set_column(batch.schema.get_field_index("kind"), "kind", kind_codes(batch["kind"]))
