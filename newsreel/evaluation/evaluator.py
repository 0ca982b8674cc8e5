"""Scores answers. It sums in the order of the clicks, so totals do not depend on where batches are cut."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from newsreel.engine.arrays import Array, Arrays, grown, restored, saved
from newsreel.engine.clock import day_name, run_bounds
from newsreel.engine.jit import kernel
from newsreel.engine.machine import scramble
from newsreel.engine.texts import frozen
from newsreel.evaluation.totals import READER_GROUPS, DayTotals
from newsreel.limits import MAX_LIST_LENGTH
from newsreel.settings import Settings

_SHARED = ("clicks", "unreachable", "articles_clicked", "articles_known")
_COUNTED = ("hits", "answered", "articles_hit", "articles_listed", "places_filled")
_SUMMED = ("gain", "reciprocal_ranks", "discounted_hits", "age_hours")
_DAY = np.dtype(
    [
        *((name, "i8") for name in _SHARED),
        ("clicks_by_hour", "i8", 24),
        ("clicks_by_group", "i8", READER_GROUPS),
    ]
)
_ARM = np.dtype(
    [
        *((name, "i8") for name in _COUNTED),
        *((name, "f8") for name in _SUMMED),
        ("hits_by_hour", "i8", 24),
        ("hits_by_group", "i8", READER_GROUPS),
    ]
)
_CLICKED, _LISTED, _HIT = 1, 2, 4
# nDCG's credit for a hit, by its place counted from 1.
_DISCOUNTS = np.array([0, *(1 / math.log2(1 + place) for place in range(1, MAX_LIST_LENGTH + 1))])


class Clicks(NamedTuple):
    position: Array
    reader_hash: Array
    day: Array
    clicked: Array
    articles_known: Array
    hour: Array
    scored: Array
    unreachable: Array
    lists: Array
    age_hours: Array


class Sums(NamedTuple):
    # The running day: what all recommenders share, and each one's own.
    day: Array
    arms: Array
    # Per article and recommender, what happened to it today.
    marks: Array
    # Per article, its clicks since the start. Article 0 counts them all.
    clicks_so_far: Array
    # The day, and the position of the last click seen.
    reached: Array


@kernel
def _score(sums: Sums, clicks: Clicks, start: int, stop: int) -> None:
    day, marks = sums.day[0], sums.marks
    for click in range(start, stop):
        if clicks.position[click] <= sums.reached[1]:
            continue
        sums.reached[1] = clicks.position[click]
        clicked, hour = clicks.clicked[click], clicks.hour[click]
        sums.clicks_so_far[0] += 1
        sums.clicks_so_far[clicked] += 1
        if not clicks.scored[click]:
            continue
        # Each anonymous click stands for a reader of its own.
        reader = clicks.reader_hash[click] or scramble(sums.clicks_so_far[0])
        group = np.int64(reader >> np.uint64(8)) % READER_GROUPS
        day["clicks"] += 1
        day["clicks_by_hour"][hour] += 1
        day["clicks_by_group"][group] += 1
        day["unreachable"] += clicks.unreachable[click]
        day["articles_known"] = clicks.articles_known[click]
        day["articles_clicked"] += not marks[clicked, 0] & _CLICKED
        marks[clicked, 0] |= _CLICKED
        gain = 1 / math.sqrt(sums.clicks_so_far[clicked])
        for index in range(len(sums.arms)):
            arm = sums.arms[index]
            arm["answered"] += clicks.lists[click, index, 0] != 0
            arm["age_hours"] += clicks.age_hours[click, index]
            hit = filled = fresh = 0
            for place in range(clicks.lists.shape[2]):
                article = clicks.lists[click, index, place]
                hit += (place + 1) * (article == clicked)
                if article > 0:
                    filled += 1
                    if not marks[article, index] & _LISTED:
                        marks[article, index] |= _LISTED
                        fresh += 1
            arm["places_filled"] += filled
            arm["articles_listed"] += fresh
            if hit:
                arm["hits"] += 1
                arm["hits_by_hour"][hour] += 1
                arm["hits_by_group"][group] += 1
                arm["gain"] += gain
                arm["reciprocal_ranks"] += 1 / hit
                arm["discounted_hits"] += _DISCOUNTS[hit]
                arm["articles_hit"] += not marks[clicked, index] & _HIT
                marks[clicked, index] |= _HIT


class _Publisher:
    def __init__(self, name: str, labels: tuple[str, ...]) -> None:
        self._name, self._labels = name, labels
        never = np.full(2, np.iinfo(np.int64).min)
        marks = np.zeros((1, len(labels)), np.uint8)
        self._sums = Sums(np.zeros(1, _DAY), np.zeros(len(labels), _ARM), marks, np.zeros(1, np.int64), never)
        self._finished: list[DayTotals] = []
        self._reported = 0
        self._changed = False

    def add(self, clicks: Clicks, start: int, stop: int) -> None:
        sums = self._sums
        if clicks.position[stop - 1] <= sums.reached[1]:
            return
        if clicks.day[start] > sums.reached[0]:
            self._finished += self._running_day()
            for array in (sums.day, sums.arms, sums.marks):
                array[:] = 0
            sums.reached[0] = clicks.day[start]
        articles = int(clicks.articles_known[stop - 1]) + 1
        self._sums = sums._replace(
            marks=grown(sums.marks, articles), clicks_so_far=grown(sums.clicks_so_far, articles)
        )
        _score(self._sums, clicks, start, stop)
        self._changed = True

    def take_changed(self) -> list[DayTotals]:
        changed = self._finished[self._reported :] + self._running_day() if self._changed else []
        self._reported, self._changed = len(self._finished), False
        return changed

    def save(self) -> Arrays:
        return saved(self._sums) | {
            "finished": np.frombuffer(msgspec.msgpack.encode(self._finished), np.uint8)
        }

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self._sums = restored(self._sums, arrays)
        self._finished = msgspec.msgpack.decode(arrays["finished"].tobytes(), type=list[DayTotals])
        self._changed = True

    def _running_day(self) -> list[DayTotals]:
        sums = self._sums
        if not sums.day["clicks"][0]:
            return []
        day, shared = day_name(int(sums.reached[0])), _fields(sums.day)[0]
        return [
            DayTotals(recommender=label, publisher=self._name, day=day, **shared, **own)
            for label, own in zip(self._labels, _fields(sums.arms), strict=True)
        ]


def _fields(records: Array) -> list[dict[str, Any]]:
    names = records.dtype.names or ()
    return [
        {
            name: tuple(value.tolist()) if isinstance(value, np.ndarray) else value
            for name, value in zip(names, record, strict=True)
        }
        for record in records.tolist()
    ]


class Evaluator:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._publishers: dict[str, _Publisher] = {}

    @property
    def publishers(self) -> list[str]:
        return list(self._publishers)

    def add(self, answers: pa.RecordBatch) -> None:
        """Score the engine's answers, leaving out positions that their publisher has passed."""
        if not answers.num_rows:
            return
        labels = self._settings.recommenders
        shapes = {"lists": (-1, len(labels), self._settings.k), "age_hours": (-1, len(labels))}
        columns = (
            answers.column(name).flatten() if name in shapes else answers.column(name)
            for name in Clicks._fields
        )
        clicks = Clicks._make(
            frozen(column.to_numpy().reshape(shapes.get(name, -1)))
            for name, column in zip(Clicks._fields, columns, strict=True)
        )
        publishers = answers.column("publisher").dictionary_encode()
        names, codes = publishers.dictionary.to_pylist(), publishers.indices.to_numpy()
        for start, stop in pairwise(run_bounds(codes.astype(np.int64) << 32 | clicks.day).tolist()):
            name = names[codes[start]]
            (self._publishers.get(name) or self._add_publisher(name)).add(clicks, start, stop)

    def take_changed(self) -> list[DayTotals]:
        """The totals of the days that had clicks since the last call."""
        return [totals for publisher in self._publishers.values() for totals in publisher.take_changed()]

    def state(self, publisher: str) -> Arrays:
        return self._publishers[publisher].save()

    def restore(self, publisher: str, arrays: Mapping[str, Array]) -> None:
        self._add_publisher(publisher).restore(arrays)

    def forget(self, publisher: str) -> None:
        self._publishers.pop(publisher, None)

    def _add_publisher(self, name: str) -> _Publisher:
        publisher = self._publishers[name] = _Publisher(name, self._settings.recommenders)
        return publisher
