"""The record of a live test: a folder that `evaluate` reads as a log, and that a restart resumes from.

Events are appended to a journal before they are published. A journal is sealed as Parquet once
the broker has all of it, so whatever a killed gateway may have left unpublished is in the journals.
"""

import fcntl
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Final

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from newsreel.errors import InputError, NewsreelError
from newsreel.files import whole_file
from newsreel.live.arms import Arm
from newsreel.live.event import WIRE_SCHEMA, LiveEvent
from newsreel.live.journal import Converted, Journal, convert, cut_torn_line
from newsreel.live.setup import Setup
from newsreel.logs import write_parquet
from newsreel.logs.imported import kind_codes
from newsreel.settings import Settings

FORMAT_VERSION: Final = 1
_BATCH_ROWS: Final = 32_768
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
        self._journal: Journal | None = None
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
        if (journal := self._journal) is None:
            self._number, started = max(self._number, 1) + 1, events[0].time
            name = f"{self._number:06}-{datetime.fromtimestamp(started / 1000, UTC):%Y%m%dT%H%M%SZ}.jsonl"
            journal = self._journal = Journal(self.folder / name, self._timezone, started)
        try:
            journal.append(events)
        except NewsreelError:
            self._journal = None
            raise

    def sync(self) -> None:
        if journal := self._journal:
            journal.sync()

    def is_due(self, now: int) -> bool:
        return self._journal is not None and self._journal.is_due(now)

    def close_journal(self) -> list[Path]:
        """Return the journals that will not grow any more."""
        if journal := self._journal:
            self._journal = None
            journal.close()
        return self.journals()

    def journals(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]*.jsonl"))

    def seal(self, journals: Iterable[Path]) -> None:
        for journal in journals:
            self.replace_journal(journal, convert(journal, self._timezone))

    def replace_journal(self, journal: Path, converted: Converted) -> None:
        self.state.source_offsets |= converted.source_offsets
        self.save_state()
        # It stays hidden until the journal has gone, so that no reader ever meets an event twice.
        self._unveil(converted.path.replace(journal.with_name(f".{journal.stem}{_READY}")))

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
            cut_torn_line(journal)

    def _unveil(self, ready: Path) -> None:
        name = ready.stem.removeprefix(".")
        (self.folder / f"{name}.jsonl").unlink(missing_ok=True)
        ready.replace(self.folder / f"{name}.parquet")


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
