"""Long work beside a live service. On a thread, it would hold the GIL and a core while replies wait."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from newsreel.errors import NewsreelError

Result = TypeVar("Result")
_LOWEST_PRIORITY = 19


def lower_priority(process: int) -> None:
    """Give a child only the time that others leave."""
    with suppress(OSError):  # it has ended already, or a sandbox does not allow this
        if sys.platform == "linux":
            # Unlike a merely nice process, this one leaves its core counted as free.
            os.sched_setscheduler(process, os.SCHED_IDLE, os.sched_param(0))
        else:
            os.setpriority(os.PRIO_PROCESS, process, _LOWEST_PRIORITY)


class Aside(Generic[Result]):
    """One call, in a process of its own at the lowest priority."""

    def __init__(self, function: Callable[..., Result], *arguments: object) -> None:
        self._outcome = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `close`
        with tempfile.TemporaryFile() as call:
            pickle.dump((function, arguments), call)
            call.seek(0)
            # Ctrl-C is not for it. In a session of its own, Linux would ignore its priority.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__], stdin=call, stdout=self._outcome, process_group=0
            )
        lower_priority(self._process.pid)

    @property
    def is_done(self) -> bool:
        return self._process.poll() is not None

    def result(self) -> Result:
        if status := self._process.wait():
            raise NewsreelError(f"its process ended with status {status}")
        self._outcome.seek(0)
        outcome: Result | Exception = pickle.load(self._outcome)
        if isinstance(outcome, Exception):
            raise NewsreelError(str(outcome))
        return outcome

    def close(self) -> None:
        """End the call, if it has not ended."""
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._process.kill()
        self._process.wait()
        self._outcome.close()


def _call() -> object:
    # An orderly exit removes a file that is half written.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        return function(*arguments)
    except (NewsreelError, OSError) as error:
        return error


if __name__ == "__main__":
    pickle.dump(_call(), sys.stdout.buffer)
