"""Takes a plug-in through a publisher's events, under the same protocol and filters as a built-in."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from newsreel.engine.arrays import Array, Arrays, from_json_array, to_json_array
from newsreel.engine.rows import WITHDRAWN, Stretch
from newsreel.engine.sheet import UNKNOWN, Sheet
from newsreel.engine.tallies import ARTICLE
from newsreel.errors import NewsreelError, PluginError
from newsreel.plugins.interface import Event, Request
from newsreel.plugins.loading import Plugin
from newsreel.plugins.rows import FIT_SCHEMA, to_events, to_fit_rows
from newsreel.plugins.turns import Turn, find_turns
from newsreel.settings import Settings

# Ends the reading of a generator that never yields enough allowed articles.
_MOST_CANDIDATES = 10_000_000


class PluginRunner:
    compiled = False

    def __init__(self, plugin: Plugin, publisher: str, arm: int, settings: Settings) -> None:
        self.arms = [arm]
        self._plugin, self._publisher, self._settings = plugin, publisher, settings
        self._event: Event | None = None
        with self._blamed():
            self._model: Any = plugin.model_class(**plugin.arguments)
        self._started = False
        self._ids: list[str] = [""]
        self._numbers: dict[str, int] = {}
        self._withdrawn: set[str] = set()
        # The events kept for `fit`. None once it was called, or if it never will be.
        self._training: list[pa.RecordBatch] | None = None
        if plugin.has("fit") and settings.score_from is not None:
            self._training = []

    def start_day(self, day: int) -> None:
        if self._started and self._plugin.has("new_day"):
            with self._blamed():
                self._model.new_day()
        self._started = True

    def run(self, stretch: Stretch, sheet: Sheet) -> None:
        rows, batch = stretch.rows, stretch.columns.batch.take(stretch.picks)
        known = len(self._ids) - 1
        for name in stretch.articles.to_arrow()[len(self._ids) :].to_pylist():
            self._numbers[name] = len(self._ids)
            self._ids.append(name)
        fit_at = None
        if self._training is not None:
            fit_at = int((rows["time"] < self._settings.score_from).sum())
            self._training.append(to_fit_rows(batch[:fit_at]))

        events, done = to_events(batch), 0
        with self._blamed():
            for turn in find_turns(rows, known, self._settings.answer_all, fit_at):
                # Most events are only learned, in a loop that does nothing else.
                self._learn_all(islice(events, turn.index - done))
                done = turn.index + 1
                if turn.index == fit_at:
                    self._fit()
                self._event = next(events)
                self._take_turn(self._event, turn, stretch.history_pool, sheet)
            self._learn_all(events)

    def save(self) -> Arrays:
        with self._blamed():
            state = np.frombuffer(self._model.get_state(), np.uint8)
        training = pa.BufferOutputStream()
        with pa.ipc.new_stream(training, FIT_SCHEMA) as writer:
            for batch in self._training or ():
                writer.write(batch)
        notes = {"ids": self._ids, "withdrawn": sorted(self._withdrawn), "fitted": self._training is None}
        return {
            "state": state,
            "notes": to_json_array(notes),
            "training": np.frombuffer(training.getvalue(), np.uint8),
        }

    def restore(self, arrays: Mapping[str, Array]) -> None:
        notes = from_json_array(arrays["notes"])
        self._started, self._ids, self._withdrawn = True, notes["ids"], set(notes["withdrawn"])
        self._numbers = {name: number for number, name in enumerate(self._ids)}
        self._training = None if notes["fitted"] else list(pa.ipc.open_stream(arrays["training"].tobytes()))
        with self._blamed():
            self._model.set_state(arrays["state"].tobytes())

    def _learn_all(self, events: Iterator[Event]) -> None:
        learn = self._model.learn
        for self._event in events:
            learn(self._event)

    def _fit(self) -> None:
        self._event, table = None, pa.Table.from_batches(self._training, FIT_SCHEMA)
        self._training = None
        self._model.fit(table)

    def _take_turn(self, event: Event, turn: Turn, pool: Array, sheet: Sheet) -> None:
        settings, arm = self._settings, self.arms[0]
        if turn.flag and event.item:
            (self._withdrawn.add if turn.flag == WITHDRAWN else self._withdrawn.discard)(event.item)
        if event.kind == "click":
            listed = self._ask(event, turn, pool, settings.k)
            self._write(listed, turn.known_after, sheet.lists, (arm, turn.click), sheet.unknown_in_lists)
            if settings.feedback == "own" and event.clicked not in listed:
                return
            if settings.feedback == "credited" and turn.arm != arm:
                return
        elif turn.limit and turn.arm == arm:
            listed = self._ask(event, turn, pool, turn.limit)
            self._write(listed, turn.known_after, sheet.replies, (turn.request,), sheet.unknown_in_replies)
        elif event.kind == "view" and settings.answer_all:
            self._ask(event, turn, pool, settings.k)
        self._model.learn(event)

    def _ask(self, event: Event, turn: Turn, pool: Array, k: int) -> list[str]:
        if self._training is not None:
            return []
        ids, withdrawn, known = self._ids, self._withdrawn, turn.known_when_asked
        touched = pool[turn.history_start : turn.history_start + turn.history_length]
        history = tuple([ids[entry & ARTICLE] for entry in touched.tolist() if entry & ARTICLE])
        history = history or ((event.item,) if event.item else ())
        read = set(history)
        request = Request(
            event.time, event.item, k, event.user, event.geo, event.publisher, history,
            event.title, event.text, event.body, event.url, event.category, event.keywords,
            lambda item: item in read or item in withdrawn,
            lambda item: number if (number := self._numbers.get(item, 0)) <= known else 0,
        )  # fmt: skip
        answer = self._model.recommend(request)
        if answer is None or isinstance(answer, str | set | frozenset):
            raise TypeError(f"recommend() must give ids in order, not {type(answer).__name__}")
        listed: list[str] = []
        for item in islice(answer, _MOST_CANDIDATES):
            if not isinstance(item, str | None):
                raise TypeError(f"ids are text, but recommend() gave the {type(item).__name__} {item!r}")
            if item and item not in read and item not in withdrawn and item not in listed:
                listed.append(item)
                if len(listed) == k:
                    break
        return listed

    def _write(
        self,
        listed: list[str],
        known: int,
        lists: Array,
        at: tuple[int, ...],
        unknown: dict[tuple[int, ...], str],
    ) -> None:
        numbers = [self._numbers.get(item, UNKNOWN) for item in listed]
        for place, number in enumerate(numbers):
            # An id that only later events of this batch mention must not count as known yet.
            if not 0 < number <= known:
                numbers[place], unknown[*at, place] = UNKNOWN, listed[place]
        lists[at][: len(numbers)] = numbers

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        self._event = None
        try:
            yield
        except NewsreelError:
            raise
        except (Exception, SystemExit) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = (
                ""
                if frame.filename == __file__
                else f" ({frame.filename}, line {frame.lineno}, in {frame.name})"
            )
            raise PluginError(
                f"the plug-in {self._plugin.label!r} failed on {self._describe_event()}: "
                f"{type(error).__name__}: {error}{place}"
            ) from error

    def _describe_event(self) -> str:
        event: Event | None = self._event
        if event is None:
            return f"the publisher {self._publisher!r}"
        shown = (f"{name}={getattr(event, name)!r}" for name in ("publisher", "user", "item", "clicked"))
        return f"the {event.kind} at {np.datetime64(event.time, 'ms')}Z ({', '.join(shown)})"
