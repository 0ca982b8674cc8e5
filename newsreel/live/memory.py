"""What the gateway itself knows: the publishers, their popular articles and its latest lists."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import Final

import pyarrow as pa
import pyarrow.compute as pc

from newsreel.errors import InputError
from newsreel.events import SCHEMA
from newsreel.limits import MAX_LIVE_PUBLISHERS
from newsreel.live.board import ALL
from newsreel.live.credit import CREDIT_MS, Creditor
from newsreel.live.event import ERROR, LiveEvent, to_objects
from newsreel.live.fallback import Fallback
from newsreel.live.record import Record

# Of each publisher's latest events, this many rebuild its fallback after a restart.
_EVENTS_RECALLED: Final = 2_000


def check_publishers(names: Iterable[str]) -> None:
    distinct = set(names)
    if ALL in distinct:
        raise InputError(f"no publisher can be named {ALL!r}, which stands for all of them in the results")
    if len(distinct) > MAX_LIVE_PUBLISHERS:
        raise InputError(f"a live service takes up to {MAX_LIVE_PUBLISHERS} publishers")


class Memory:
    def __init__(self, recommenders: Sequence[str], key: bytes) -> None:
        self.creditor = Creditor(recommenders, key)
        self.fallbacks: dict[str, Fallback] = {}
        self.last_time = 0

    def admit(self, events: Iterable[LiveEvent]) -> None:
        """Make room for the events' publishers, or refuse them all."""
        if new := {event.publisher for event in events if event.publisher not in self.fallbacks}:
            check_publishers([*self.fallbacks, *new])
            self.fallbacks |= {publisher: Fallback() for publisher in new}

    def recall(self, record: Record) -> None:
        """Come back to where the gateway that wrote the record had been."""
        latest: dict[str, deque[pa.RecordBatch]] = {}
        columns = ["time", "kind", "publisher", "item", "clicked", "recommendable"]
        for batch in record.read(columns, pc.field("kind") != "served"):
            for publisher in batch["publisher"].unique().to_pylist():
                own = batch.filter(pc.equal(batch["publisher"], publisher))
                fallback = self.fallbacks.setdefault(publisher, Fallback())
                marks = own.select(["item", "recommendable"]).drop_null().to_pydict()
                for article, recommendable in zip(marks["item"], marks["recommendable"], strict=True):
                    fallback.mark(article, recommendable=recommendable)
                _keep_latest(latest.setdefault(publisher, deque()), own.drop_columns("recommendable"))
        for publisher, batches in latest.items():
            for event in _events(batches):
                self.fallbacks[publisher].learn(event)
                self.last_time = max(self.last_time, event.time)

        recent = pc.field("time") >= pa.scalar(self.last_time - CREDIT_MS, SCHEMA.field("time").type)
        is_list = (pc.field("kind") == "served") & (pc.field("arm") != ERROR)
        columns = ["time", "kind", "publisher", "user", "list_id", "served"]
        for served in _events(record.read(columns, recent & is_list & pc.field("user").is_valid())):
            self.creditor.remember(served)
            self.last_time = max(self.last_time, served.time)


def _keep_latest(batches: deque[pa.RecordBatch], batch: pa.RecordBatch) -> None:
    batches.append(batch.take(pa.arange(max(batch.num_rows - _EVENTS_RECALLED, 0), batch.num_rows)))
    while sum(map(len, batches)) - len(batches[0]) >= _EVENTS_RECALLED:
        batches.popleft()


def _events(batches: Iterable[pa.RecordBatch]) -> Iterable[LiveEvent]:
    return (LiveEvent(**fields) for batch in batches for fields in to_objects(batch))
