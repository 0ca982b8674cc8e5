"""Uses a second core: the next piece is prepared, mostly without the GIL, while the caller has this one."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import TypeVar

Given = TypeVar("Given")
Made = TypeVar("Made")


def map_ahead(function: Callable[[Given], Made], items: Iterable[Given]) -> Iterator[Made]:
    # The thread ends with its pool. Joining it could deadlock when the collector closes this generator.
    pool = ThreadPoolExecutor(1, thread_name_prefix="newsreel-reader")
    waiting = None
    for item in items:
        coming = pool.submit(function, item)
        if waiting is not None:
            yield waiting.result()
        waiting = coming
    if waiting is not None:
        yield waiting.result()


def read_ahead(items: Iterator[Made]) -> Iterator[Made]:
    for item in map_ahead(lambda _: next(items, None), repeat(None)):
        if item is None:
            return
        yield item
