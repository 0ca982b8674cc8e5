"""The latest text attributes of a publisher's articles."""

from collections.abc import Mapping

import numpy as np

from newsreel.engine.arrays import Array, Arrays, from_json_array, grown, to_json_array
from newsreel.engine.columns import Columns
from newsreel.engine.jit import kernel
from newsreel.engine.rows import Change


class Catalogue:
    """Views repeat their page's attributes all day, so a kernel finds the few events that change one."""

    def __init__(self, fields: tuple[str, ...]) -> None:
        self._hashes = {field: np.zeros(0, np.uint64) for field in fields}
        self._values: dict[int, dict[str, str]] = {}

    def apply(self, columns: Columns, picks: Array, pages: Array, articles: int) -> list[Change]:
        updates: dict[int, dict[str, str]] = {}
        for field in filter(columns.has, self._hashes):
            texts = columns.texts(field)
            known = self._hashes[field] = grown(self._hashes[field], articles)
            changed = np.empty(len(picks), np.int64)
            if count := _find_changes(known, texts.hashes, picks, pages, changed):
                indices = changed[:count]
                for index, text in zip(indices.tolist(), texts.at(picks[indices]), strict=True):
                    updates.setdefault(index, {})[field] = text
        changes = []
        for index in sorted(updates):
            article, update = pages.item(index), updates[index]
            values = self._values[article] = self._values.get(article, {}) | update
            changes.append(Change(index, update, values))
        return changes

    def save(self) -> Arrays:
        return {"values": to_json_array(list(self._values.items())), **self._hashes}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self._values = dict(from_json_array(arrays["values"]))
        self._hashes = {field: arrays[field].copy() for field in self._hashes}


@kernel
def _find_changes(known: Array, hashes: Array, picks: Array, pages: Array, changed: Array) -> int:
    count = 0
    for index, page in enumerate(pages):
        value = hashes[picks[index]]
        if page and value and value != known[page]:
            known[page] = value
            changed[count] = index
            count += 1
    return count
