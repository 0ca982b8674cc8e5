"""The series of offline scores, worked out from the evaluator's totals when Prometheus asks."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from prometheus_client.core import Metric

from newsreel.evaluation.scoreboard import Scoreboard
from newsreel.evaluation.totals import DayTotals
from newsreel_metrics import series

Row = dict[str, Any]


class ScoreMetrics:
    """CTR, recall and gain. A worker sees only its own publishers, so it leaves the `overall` figures out."""

    def __init__(self, run: str, recommenders: Sequence[str], *, overall: bool = True) -> None:
        self._run = run
        self._recommenders = tuple(recommenders)
        self._overall = overall
        self._lock = threading.Lock()
        self._totals: dict[tuple[str, str, str], DayTotals] = {}

    def update(self, totals: Iterable[DayTotals]) -> None:
        with self._lock:
            self._totals.update((day.key, day) for day in totals)

    def forget(self, publisher: str) -> None:
        """Called when a publisher moves to another worker."""
        with self._lock:
            self._totals = {key: day for key, day in self._totals.items() if day.publisher != publisher}

    def collect(self) -> Iterator[Metric]:
        board = Scoreboard(self._recommenders)
        with self._lock:
            board.update(list(self._totals.values()))

        days: dict[tuple[str, str], list[Row]] = defaultdict(list)
        for row in board.daily().sort_by("day").to_pylist():
            days[row["publisher"], row["recommender"]].append(row)
        yield from self._measures(series.RUNNING_DAY, [rows[-1] for rows in days.values()])
        yield from self._measures(series.FINISHED_DAY, [rows[-2] for rows in days.values() if len(rows) > 1])

        summary = board.summary(intervals=False).to_pylist()
        means = [row for row in summary if row["publisher"] != "all"]
        yield from self._measures(series.MEAN, means)
        yield from self._measures({"clicks": series.SCORED_CLICKS, "hits": series.HITS}, means)
        if self._overall:
            yield from self._measures(series.OVERALL, [row for row in summary if row["publisher"] == "all"])

    def _measures(self, by_column: dict[str, series.Series], rows: list[Row]) -> Iterator[Metric]:
        for column, one in by_column.items():
            yield one.family(self._run, (([row[label] for label in one.labels], row[column]) for row in rows))
