"""Brings the agents up to the record before the port opens."""

import time
from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from newsreel.engine.clock import day_at
from newsreel.errors import InputError
from newsreel.events import POSITION, SCHEMA, SERVED
from newsreel.live.event import to_batch
from newsreel.live.journal import read_events
from newsreel.live.memory import check_publishers
from newsreel.live.record import Record
from newsreel.logs import Log
from newsreel_producer.feed import Feed
from newsreel_producer.partitions import hashed, split
from newsreel_producer.publisher import Publisher
from newsreel_producer.windows import WindowWriter, empty_window

_OF_A_LIVE_TEST = ("limit", "arm", "list_id", "served", "fallback")


def add_warm_log(record: Record, log: Log) -> list[str]:
    """Begin a new record with the log, so that a restart and a replay learn it too. Returns notices."""
    if not record.is_empty:
        if record.state.warm_fingerprint != log.fingerprint:
            raise InputError(
                f"{record.folder} already holds a test, which did not start from this log. "
                "Leave out --warm to resume it, or choose another --out"
            )
        return []
    now, timezone = time.time_ns() // 1_000_000, record.state.settings.timezone
    if log.last_time > now:
        raise InputError("the log of --warm has events in the future; is its time zone right?")
    check_publishers(log.publishers)
    columns = [name for name in SCHEMA.names if name not in _OF_A_LIVE_TEST]
    batches = (batch.filter(pc.not_equal(batch["kind"], SERVED)) for batch in log.batches(columns))
    record.begin_with(batches, log.fingerprint)
    if day_at(log.last_time, timezone) < day_at(now, timezone):
        return [
            "The log of --warm ends before today. Its articles stay, but most counts start anew each day."
        ]
    return []


def resume(record: Record, writer: WindowWriter, feed: Feed, wait: Callable[[], None]) -> None:
    """Return once the agents have scored all that the record holds. They skip what they have seen."""
    run, publisher = writer.run, Publisher(writer, feed, wait)

    def publish(batches: Iterable[pa.RecordBatch]) -> None:
        for batch in batches:
            for partition, events in split(batch, run.partitions, hashed(run.partitions)):
                publisher.publish(partition, events)
        publisher.drain()

    def await_scores() -> None:
        while not feed.has_scored(writer.last_windows):
            wait()

    await_scores()
    journals = record.journals()
    if record.state.fed_to == run.token:
        publish(to_batch(events) for journal in journals for events in read_events(journal))
        record.seal(journals)
    else:
        record.seal(journals)
        publish(_numbered(record.read()))
        record.state.fed_to = run.token
        record.save_state()
    # The first brings a checkpoint about while no reply waits for it, and the second is scored after that.
    for is_live in () if run.embedded else (True, False):
        for partition in range(run.partitions):
            writer.send(partition, empty_window(run, is_live=is_live))
        await_scores()


def _numbered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """From 0, which is below any live position, and the same each time."""
    start = 0
    for batch in batches:
        yield batch.append_column(POSITION, pa.arange(start, start := start + batch.num_rows))
