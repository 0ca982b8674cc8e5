"""Runs models on all cores. Each has its own state and its own part of the sheet, so order is free."""

import functools
import os
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait

from newsreel.engine.rows import Stretch
from newsreel.engine.runner import Runner
from newsreel.engine.sheet import Sheet

# Below this many events, handing work to another thread costs more than it saves.
_WORTH_THREADS = 4096
_WORTH_THE_CPU_CLOCK = 64


@functools.cache
def _threads(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked child inherits no threads. The caller is one more."""
    return ThreadPoolExecutor(max(1, (os.cpu_count() or 1) - 1), thread_name_prefix="newsreel-engine")


class Crew:
    def __init__(self, recommenders: int) -> None:
        # Seconds so far, by recommender: of the CPU, or for a few events on the clock.
        self.seconds = [0.0] * recommenders
        self._started: list[tuple[Future[float], Runner, Stretch, Sheet]] = []

    def start(self, runners: list[Runner], stretch: Stretch, sheet: Sheet) -> None:
        """The runners have answered when `finish` returns. Until then, their site must not change."""
        if len(stretch.rows) >= _WORTH_THREADS:
            parallel = [runner for runner in runners if runner.compiled]
            for runner in sorted(parallel, key=lambda runner: -self.seconds[runner.arms[0]]):
                future = _threads(os.getpid()).submit(_timed, runner, stretch, sheet)
                self._started.append((future, runner, stretch, sheet))
            runners = [runner for runner in runners if not runner.compiled]
        for runner in runners:
            self.run(runner, stretch, sheet)

    def run(self, runner: Runner, stretch: Stretch, sheet: Sheet) -> None:
        self._charge(runner, _timed(runner, stretch, sheet))

    def finish(self) -> None:
        started, self._started = self._started, []
        if not started:
            return
        try:
            # Rather than wait, this thread takes over whatever has not begun.
            for future, runner, stretch, sheet in started:
                if future.cancel():
                    self.run(runner, stretch, sheet)
        finally:
            wait([future for future, *_ in started if not future.cancel()])
        for future, runner, *_ in started:
            if not future.cancelled():
                self._charge(runner, future.result())

    def _charge(self, runner: Runner, seconds: float) -> None:
        for arm in runner.arms:
            self.seconds[arm] += seconds / len(runner.arms)


def _timed(runner: Runner, stretch: Stretch, sheet: Sheet) -> float:
    # Reading the CPU clock is a system call, and takes as long as a model does over a few events.
    clock = time.thread_time if len(stretch.rows) >= _WORTH_THE_CPU_CLOCK else time.perf_counter
    started = clock()
    runner.run(stretch, sheet)
    return clock() - started
