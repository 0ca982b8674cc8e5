"""Rows of counts per article, which keep their best entries in order as they grow.

An entry is one number, `count << 32 | article`. Articles are numbered by first mention, so comparing
entries is the whole ranking rule: the higher count first, then the article that was mentioned later.

A row is a stretch of the pool: an open-addressed table of its entries, then its `leaders` best ones again,
sorted. A row that fills up moves to a stretch of twice the size, and a later row takes the one that it left.
"""

from typing import Any, NamedTuple

import numpy as np

from newsreel.engine.arrays import Array, counter, grown
from newsreel.engine.jit import helper, kernel, pasted_helper

ARTICLE = 0xFFFFFFFF
# `floor` is the last leader once all their places are taken, and 0 until then.
_HEADER = np.dtype([("start", "i8"), ("floor", "i8"), ("size", "i4"), ("slots", "i4")], align=True)


class Tallies(NamedTuple):
    rows: Array
    pool: Array
    used: Array
    # By the logarithm of their slots, chains of vacant stretches: each link is a start plus 1.
    vacant: Array
    leaders: int

    def with_rows(self, rows: int) -> "Tallies":
        return self if len(self.rows) >= rows else self._replace(rows=grown(self.rows, rows))

    def with_room(self, additions: int) -> "Tallies":
        """These tallies with room for that many additions."""
        wanted = 3 * int(self.used[0]) + 32 * additions
        if len(self.pool) >= wanted:
            return self
        # Memory that is never written costs nothing, so only what is in use is copied.
        pool = np.zeros(2 * wanted, np.int64)
        pool[: self.used[0]] = self.pool[: self.used[0]]
        return self._replace(pool=pool)

    def trimmed(self) -> "Tallies":
        return self._replace(pool=self.pool[: self.used[0]])

    def entries(self, row: int) -> Array:
        table = self.pool[self.rows["start"][row] :][: self.rows["slots"][row]]
        return np.asarray(table[table != 0])

    def with_entries(self, row: int, entries: Array) -> "Tallies":
        """These tallies, perhaps grown, with the entries' counts added to a row."""
        tallies = self.with_room(len(entries))
        _add_entries(tallies, row, entries)
        return tallies


def new_tallies(leaders: int, rows: int = 1) -> Tallies:
    return Tallies(np.zeros(rows, _HEADER), np.zeros(0, np.int64), counter(), np.zeros(32, np.int64), leaders)


@helper
def has_room(tallies: Tallies, additions: int) -> Any:
    """Whether that many additions fit, even if every row must move."""
    return len(tallies.pool) >= 3 * tallies.used[0] + 32 * additions


@pasted_helper
def table_of(tallies: Tallies, row: int) -> Array:
    """All entries of a row in no order, with zeros between them."""
    header = tallies.rows[row]
    return tallies.pool[header["start"] : header["start"] + header["slots"]]


@pasted_helper
def leaders_of(tallies: Tallies, row: int) -> Array:
    header = tallies.rows[row]
    start = header["start"] + header["slots"]
    return tallies.pool[start : start + min(header["size"], tallies.leaders)]


@helper
def _find(pool: Array, start: int, slots: int, article: int) -> Any:
    """Where the article's entry is, or belongs."""
    slot = article * 0x9E3779B1 >> 15 & slots - 1
    while True:
        at = np.uint64(start + slot)
        if not pool[at] or pool[at] & ARTICLE == article:
            return at
        slot = slot + 1 & slots - 1


@helper
def count_of(tallies: Tallies, row: int, article: int) -> Any:
    header = tallies.rows[row]
    if not header["size"]:
        return 0
    return tallies.pool[_find(tallies.pool, header["start"], header["slots"], article)] >> 32


@helper
def _move(tallies: Tallies, row: int) -> None:
    header, pool, vacant = tallies.rows[row], tallies.pool, tallies.vacant
    order = 2
    while 1 << order <= header["slots"]:
        order += 1
    start, slots = vacant[order] - 1, 1 << order
    if start >= 0:
        vacant[order], pool[start] = pool[start], 0
    else:
        start = tallies.used[0]
        tallies.used[0] += slots + min(slots, tallies.leaders)
    for entry in table_of(tallies, row):
        if entry:
            pool[_find(pool, start, slots, entry & ARTICLE)] = entry
    for place, entry in enumerate(leaders_of(tallies, row)):
        pool[start + slots + place] = entry
    if header["slots"]:
        for at in range(header["start"], header["start"] + header["slots"]):
            pool[at] = 0
        pool[header["start"]], vacant[order - 1] = vacant[order - 1], header["start"] + 1
    header["start"], header["slots"] = start, slots


@helper
def _promote(leaders: Array, old: int, new: int) -> None:
    # An entry that was no leader finds the last place, which is free or else is lost to it.
    place, span = 0, len(leaders) - 1
    while span:
        half = span + 1 >> 1
        place += half * (leaders[np.uint64(place + half - 1)] > old)
        span -= half
    while place and leaders[place - 1] < new:
        leaders[place] = leaders[place - 1]
        place -= 1
    leaders[place] = new


@helper
def add(tallies: Tallies, row: int, article: int, amount: int) -> None:
    header, pool = tallies.rows[row], tallies.pool
    if 4 * header["size"] >= 3 * header["slots"]:
        _move(tallies, row)
    at = _find(pool, header["start"], header["slots"], article)
    old = pool[at]
    new = (old | article) + (amount << 32)
    pool[at] = new
    header["size"] += not old
    if tallies.leaders and new > header["floor"]:
        leaders = leaders_of(tallies, row)
        _promote(leaders, old, new)
        if header["size"] >= tallies.leaders:
            header["floor"] = leaders[-1]


@helper
def keep_best(tallies: Tallies, row: int, keep: int) -> None:
    """Drop all of a row's entries but the best. `keep` is at most the number of leaders."""
    header = tallies.rows[row]
    if header["size"] > keep:
        table = table_of(tallies, row)
        for slot in range(len(table)):
            table[slot] = 0
        header["size"], header["floor"] = keep, 0
        for entry in leaders_of(tallies, row):
            tallies.pool[_find(tallies.pool, header["start"], header["slots"], entry & ARTICLE)] = entry
        if keep == tallies.leaders:
            header["floor"] = leaders_of(tallies, row)[-1]


@kernel
def _add_entries(tallies: Tallies, row: int, entries: Array) -> None:
    for entry in entries:
        add(tallies, row, entry & ARTICLE, entry >> 32)
