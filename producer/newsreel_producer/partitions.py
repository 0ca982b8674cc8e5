"""Which partition each publisher of a log belongs to."""

import heapq
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsreel_broker.batches import select_rows

# For a producer that cannot know how many workers will come.
_DEFAULT_PARTITIONS = 8


def choose_shape(
    publishers: int, recommenders: int, *, workers: int, partitions: int | None, groups: int | None
) -> tuple[int, int]:
    """Fill in partitions and groups. Workers go to publishers first, and the rest share the recommenders."""
    if workers == 0:
        return partitions or min(publishers, _DEFAULT_PARTITIONS), groups or 1
    busy = min(publishers, partitions or publishers)
    groups = groups or min(max(workers // busy, 1), recommenders)
    return partitions or min(publishers, -(-workers // groups)), groups


class Partitioner:
    """Evens out the events. The same log always gives the same split, as a resumed run needs."""

    def __init__(self, events_by_publisher: Mapping[str, int], partitions: int) -> None:
        loads = [(0, partition) for partition in range(partitions)]
        names = sorted(events_by_publisher, key=lambda name: (-events_by_publisher[name], name))
        chosen = []
        for name in names:
            load, partition = loads[0]
            heapq.heapreplace(loads, (load + events_by_publisher[name], partition))
            chosen.append(partition)
        self._names = pa.array(names, pa.string())
        self._chosen = np.array(chosen, np.int16)
        self.in_use: list[int] = sorted(set(chosen))

    def split(self, events: pa.RecordBatch) -> Iterator[tuple[int, pa.RecordBatch]]:
        if len(self.in_use) == 1:
            yield self.in_use[0], events
            return
        publishers = events["publisher"].dictionary_encode()
        entries = pc.index_in(publishers.dictionary, self._names).fill_null(0).to_numpy()
        partitions = self._chosen[entries][publishers.indices.to_numpy()]
        for partition in np.flatnonzero(np.bincount(partitions)).tolist():
            yield partition, select_rows(events, partitions == partition)
