"""The recommender agent: it merges each window by position, runs the engine and publishes the lists."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from newsreel.engine import Engine
from newsreel.events import CLICK, POSITION, SERVED
from newsreel.live.tally import traffic_rows
from newsreel_agents.inbox import Bookmark, Window, WindowInbox
from newsreel_agents.stage import Context, Model, Stage
from newsreel_broker.batches import decode_batch, encode_slices, join_batches
from newsreel_broker.frames import encode_values
from newsreel_broker.messages import LIVE_POSITIONS, Events, Gap, Reached, Replies, Rows, Traffic
from newsreel_broker.runs import ANSWERS, LISTS, REPLIES, SCORES


def in_order(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    events = join_batches(batches)
    positions = events[POSITION].to_numpy()
    if np.all(positions[1:] > positions[:-1]):
        return events
    # A restarted producer sends some events again, and they can meet their first copies here.
    order = np.argsort(positions, kind="stable")
    return events.take(order[np.diff(positions[order], prepend=-1) > 0])


def _decode(window: Window) -> dict[int, pa.RecordBatch]:
    """A batch for each kind of event that the window has."""
    whole = (parts[0] if len(parts) == 1 else b"".join(parts) for parts in window.payloads)
    return {kind: decode_batch(payload) for kind, payload in enumerate(whole) if len(payload)}


class RecommenderStage(Stage):
    accepts = (Events,)
    inbox: WindowInbox

    def __init__(self, context: Context, partition: int, bookmark: Bookmark | None, engine: Engine) -> None:
        super().__init__(context, partition)
        self.inbox = WindowInbox(context.run.event_topics, bookmark)
        self.engine = engine
        self.restorable = engine.restorable
        self.may_wait = engine.has_plugins
        # A plug-in may rely on threads or devices, which a fork leaves behind.
        self.forks_snapshots = context.run.live and not engine.has_plugins
        self._answers: list[pa.RecordBatch] = []
        self._traffic: list[pa.RecordBatch] = []

    def models(self) -> dict[str, Model]:
        return {"engine": self.engine}

    def take(self) -> Callable[[], None] | None:
        run = self.context.run
        # The writer tells repeated lists by their window and part, so those must be the same each time.
        windows = self.inbox.take_windows(only_one=run.settings.save_lists)
        if self.inbox.lost:
            self.send(run.topic(SCORES), Gap(self.inbox.lost))
            self.inbox.lost = None
        return partial(self._apply, windows) if windows else None

    def flush(self) -> None:
        topic = self.context.run.topic(ANSWERS, self.context.group)
        if self._traffic:
            for payload in encode_slices(traffic_rows(in_order(self._traffic))):
                self.send(topic, Traffic(), payload)
        self._send_rows(topic, join_batches(self._answers) if self._answers else None)
        self._answers, self._traffic = [], []

    def _apply(self, windows: list[Window]) -> None:
        batches: list[pa.RecordBatch] = []
        count = self.reached.events
        for window in windows:
            by_kind = _decode(window)
            count = sum(map(len, by_kind.values())) + (count if window.id[1] else 0)
            batches += [batch for kind, batch in by_kind.items() if kind != SERVED]
            if self.context.tallies_traffic:
                counted = (batch for kind, batch in by_kind.items() if kind in (CLICK, SERVED))
                # The clicks of a log that was only learned have no such column.
                self._traffic += [batch for batch in counted if "list_id" in batch.schema.names]
        events = in_order(batches) if batches else None
        last = -1 if events is None else events[POSITION][-1].as_py()
        self.reached = Reached(windows[-1].id, max(last, self.reached.position), count)
        lists = None if events is None else self._answer(events)
        if self.context.run.settings.save_lists:
            self._send_rows(self.context.run.topic(LISTS, self.context.group), lists)
        self.has_news = True

    def _answer(self, events: pa.RecordBatch) -> pa.RecordBatch | None:
        run = self.context.run
        output = self.engine.process(events)
        # Live, offline scores would pile up day after day. `evaluate` gives them from the record.
        if not run.live:
            self._answers += [output.answers] if output.answers.num_rows else []
        # Nobody waits for the requests of a record that is learned again.
        elif self.reached.position >= LIVE_POSITIONS:
            for payload in encode_values(list(output.replies.items())):
                self.send(run.topic(REPLIES), Replies(), payload)
        return output.lists

    def _send_rows(self, topic: str, rows: pa.RecordBatch | None) -> None:
        payloads = list(encode_slices(rows)) if rows is not None and rows.num_rows else [memoryview(b"")]
        for part, payload in enumerate(payloads):
            self.send(topic, Rows(self.reached, part, final=part == len(payloads) - 1), payload)
