"""Tallies in which every addition loses half its weight in each half-life.

Old weights are left alone, and new additions are worth ever more instead. So a row keeps its order as time
passes, and `Tallies` can hold the weights by their bits. Before they overflow, a sweep scales them all
down and drops those that have faded away, which bounds the memory.
"""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from newsreel.engine.arrays import Array
from newsreel.engine.jit import helper, kernel
from newsreel.engine.tallies import ARTICLE, Tallies, add, count_of, has_room, new_tallies, table_of
from newsreel.recommenders.arithmetic import bits_of, exp2, weight_of

MINUTE = 60_000
HalfLife = Annotated[float, Meta(ge=0.1, le=43_200, description="minutes in which a count halves")]

_LAYER = np.dtype([("half_life", "i8"), ("origin", "i8"), ("worth", "f8")])
_CLOCK = np.dtype([("now", "i8"), ("next_sweep", "i8")])


class Fading(NamedTuple):
    # Row `source * len(layers) + layer`.
    tallies: Tallies
    # Each has its own half-life. `worth` is what an addition weighs now; it was 1 at `origin`.
    layers: Array
    clock: Array
    # A sweep drops what weighs less than this share of a fresh addition.
    faintest: float
    # The most that one event adds.
    additions: int

    @property
    def sources(self) -> int:
        return len(self.tallies.rows) // len(self.layers)

    def with_sources(self, sources: int) -> "Fading":
        return self._replace(tallies=self.tallies.with_rows(sources * len(self.layers)))

    def with_room(self) -> "Fading":
        """These tallies, swept if that is due, and with room for an event."""
        tallies, (now, next_sweep) = self.tallies, self.clock[0].tolist()
        if now >= next_sweep:
            half_lives = self.layers["half_life"]
            halvings = (now - self.layers["origin"]) // half_lives
            self.layers["origin"] += halvings * half_lives
            self.clock["next_sweep"] = now + min(48 * half_lives.min(), 4 * half_lives.max())
            pool = np.zeros(4 * tallies.used[0], np.int64)
            tallies = new_tallies(tallies.leaders, len(tallies.rows))._replace(pool=pool)
            _sweep(self.tallies, tallies, halvings, self.faintest)
        return self._replace(tallies=tallies.with_room(self.additions))


def new_fading(minutes: Sequence[float], leaders: int, faintest: float, additions: int) -> Fading:
    layers = np.array([(round(half_life * MINUTE), 0, 1.0) for half_life in minutes], _LAYER)
    return Fading(new_tallies(leaders, len(layers)), layers, np.zeros(1, _CLOCK), faintest, additions)


@kernel
def _sweep(old: Tallies, new: Tallies, halvings: Array, faintest: float) -> None:
    for row in range(len(old.rows)):
        if old.rows[row]["size"]:
            scale = exp2(-float(halvings[row % len(halvings)]))
            for entry in table_of(old, row):
                weight = weight_of(entry >> 32) * scale
                if weight >= faintest:
                    add(new, row, entry & ARTICLE, bits_of(weight))


@helper
def keep_time(fading: Fading, time: int) -> Any:
    """Move the clock to an event. False means that `with_room` must come first."""
    clock = fading.clock[0]
    clock["now"] = time
    for layer in fading.layers:
        layer["worth"] = exp2((time - layer["origin"]) / layer["half_life"])
    return time < clock["next_sweep"] and has_room(fading.tallies, fading.additions)


@helper
def strengthen(fading: Fading, layer: int, source: int, article: int, amount: float) -> None:
    row = source * len(fading.layers) + layer
    old = count_of(fading.tallies, row, article)
    new = bits_of(weight_of(old) + amount * fading.layers[layer]["worth"])
    add(fading.tallies, row, article, new - old)
