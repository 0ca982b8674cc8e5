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
from newsreel.events import CLICK, VIEW
from newsreel.plugins.interface import Event, Request
from newsreel.plugins.loading import Plugin
from newsreel.plugins.rows import FIT_SCHEMA, to_events, to_fit_rows
from newsreel.settings import Settings

# Ends the reading of a generator that never yields enough allowed articles.
_MOST_CANDIDATES = 10_000_000


class PluginRunner:
    parallel = False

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
        fit_at = -1
        if self._training is not None:
            fit_at = int((rows["time"] < self._settings.score_from).sum())
            self._training.append(to_fit_rows(batch[:fit_at]))

        # Most events are only learned, in a loop that does nothing else.
        special = (rows["kind"] == CLICK) | (rows["limit"] > 0) | (rows["flag"] > 0)
        special |= (rows["kind"] == VIEW) & self._settings.answer_all
        special[max(fit_at, 0) : fit_at + 1] = True
        indices = special.nonzero()[0]
        mentioned = np.maximum.accumulate(np.append(known, np.maximum(rows["page"], rows["clicked"])))
        facts = {
            "index": indices,
            "known_before": np.maximum(mentioned[indices], rows["page"][indices]),
            "known": mentioned[indices + 1],
            "click": np.cumsum(rows["kind"][indices] == CLICK) - 1,
            "request": np.cumsum(rows["limit"][indices] > 0) - 1,
            **{
                name: rows[name][indices]
                for name in ("flag", "limit", "arm", "history_start", "history_length")
            },
        }
        events, done = to_events(batch), 0
        with self._blamed():
            for index, known_before, known, click, request, flag, limit, arm, start, length in zip(
                *(values.tolist() for values in facts.values()), strict=True
            ):
                self._learn_all(islice(events, index - done))
                done = index + 1
                if index == fit_at:
                    self._fit()
                event = self._event = next(events)
                if flag and event.item:
                    (self._withdrawn.add if flag == WITHDRAWN else self._withdrawn.discard)(event.item)
                is_click, is_mine = event.kind == "click", arm == self.arms[0]
                listed: list[str] = []
                if is_click or (limit and is_mine) or (event.kind == "view" and self._settings.answer_all):
                    k = limit if limit and is_mine else self._settings.k
                    listed = self._ask(event, k, known_before, stretch.history_pool[start : start + length])
                if is_click:
                    self._write(listed, known, sheet.lists, (self.arms[0], click), sheet.unknown_in_lists)
                elif limit and is_mine:
                    self._write(listed, known, sheet.replies, (request,), sheet.unknown_in_replies)
                feedback = self._settings.feedback if is_click else "all"
                if feedback == "all" or (event.clicked in listed if feedback == "own" else is_mine):
                    self._model.learn(event)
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

    def _ask(self, event: Event, k: int, known: int, touched: Array) -> list[str]:
        if self._training is not None:
            return []
        ids, withdrawn = self._ids, self._withdrawn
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
