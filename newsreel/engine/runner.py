"""What the engine needs of a compiled model's walker, and of a plug-in's runner."""

from collections.abc import Mapping
from typing import Protocol

from newsreel.engine.arrays import Array, Arrays
from newsreel.engine.rows import Stretch
from newsreel.engine.sheet import Sheet


class Runner(Protocol):
    """Takes one model through a publisher's events, answering for one or more of the run's recommenders."""

    arms: list[int]
    # A compiled one may run on another thread, and may be given its views late.
    compiled: bool

    def start_day(self, day: int) -> None: ...
    def run(self, stretch: Stretch, sheet: Sheet) -> None: ...
    def save(self) -> Arrays: ...
    def restore(self, arrays: Mapping[str, Array]) -> None: ...
