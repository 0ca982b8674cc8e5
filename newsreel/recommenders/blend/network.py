"""Scores candidates with one hidden layer beside a linear model, and learns from each click.

The loss is the softmax's over the candidates, and the step is Adagrad's with a slowly fading sum, so that
the network never stops adapting. The linear part starts as a plain mix of popularity and transitions,
which makes the first lists sensible.
"""

from typing import NamedTuple

import numpy as np

from newsreel.engine.arrays import Array, counter
from newsreel.engine.jit import helper
from newsreel.recommenders.arithmetic import LOG2_E, exp2
from newsreel.recommenders.blend.lanes import WIDTH, load, root, rough_log2, store, total, where_positive
from newsreel.recommenders.blend.layout import GROUPS, TRAITS, Count, Trait

CANDIDATES = 128
# Rows of `weights`: the hidden layer's for each input, then these.
_INPUTS = WIDTH + TRAITS
_CONTEXT = _INPUTS
_BIAS = _CONTEXT + WIDTH
_OUTPUT, _LINEAR = _BIAS + 1, _BIAS + 2
_ROWS = _LINEAR + 2
# Candidates with less chance than this between them take one step together.
_NEGLIGIBLE = 0.02
# What is left of the summed squares after each step.
_RETAINED = 0.9999
_FIRST_SPREAD, _FIRST_OUTPUT_SPREAD, _FIRST_SQUARES = 1.0, 0.3, 0.1

_FIRST_COUNTS: dict[int, float] = {
    Count.READS + 1: 0.5,
    Count.READS + 2: 0.8,
    Count.READS + 3: 0.4,
    Count.JUST_AFTER_PAGE: 0.6,
    Count.AFTER_PAGE: 0.6,
    Count.WITH_PAGE: 0.2,
}
_FIRST_TRAITS: dict[int, float] = {
    Trait.AGE: -0.5,
    Trait.READ_BEFORE: -1.0,
    Trait.SAME_CATEGORY: 0.3,
    Trait.READERS_CATEGORY: 0.7,
    Trait.PAGES_KEYWORDS: 0.3,
    Trait.PAGES_WORDS: 0.3,
}


class Network(NamedTuple):
    weights: Array
    squares: Array
    # For counts, traits and context: what a logarithm is multiplied by, and the running mean of the result.
    scales: Array
    means: Array
    steps: Array
    # The latest question. Each candidate has two rows of inputs, and after them come the context and a bin.
    inputs: Array
    hidden: Array
    scores: Array
    chances: Array
    gradients: Array
    rate: float


def new_network(seed: int, rate: float, without: list[str]) -> Network:
    weights = np.zeros((_ROWS, WIDTH), np.float32)
    # NumPy keeps a bit generator's raw stream the same from version to version.
    fractions = np.random.PCG64(seed).random_raw((_LINEAR, WIDTH)) / 2.0**64
    weights[:_OUTPUT] = (fractions[:_OUTPUT] - 0.5) * _FIRST_SPREAD
    weights[_OUTPUT] = (fractions[_OUTPUT] - 0.5) * _FIRST_OUTPUT_SPREAD
    for row, first in enumerate((_FIRST_COUNTS, _FIRST_TRAITS)):
        weights[_LINEAR + row, list(first)] = list(first.values())
    scales = np.full((3, WIDTH), 0.25, np.float32)
    for group in without:
        for row, columns in enumerate(GROUPS[group]):
            scales[row, columns] = 0
    return Network(
        weights=weights,
        squares=np.full_like(weights, _FIRST_SQUARES),
        scales=scales,
        means=np.zeros_like(scales),
        steps=counter(),
        inputs=np.zeros((CANDIDATES + 2, 2, WIDTH), np.float32),
        hidden=np.zeros((CANDIDATES, WIDTH), np.float32),
        scores=np.zeros(CANDIDATES),
        chances=np.zeros(CANDIDATES),
        gradients=np.zeros_like(weights),
        rate=rate,
    )


@helper
def _normalise(network: Network, row: int, kind: int) -> None:
    logarithms = rough_log2(load(network.inputs, row) + 1)
    store(network.inputs, row, logarithms * load(network.scales, kind) - load(network.means, kind))


@helper
def score(network: Network, candidates: int) -> None:
    """Fill `scores` from `inputs`, which this changes."""
    weights, inputs = network.weights, network.inputs
    _normalise(network, 2 * CANDIDATES, 2)
    shared = load(weights, _BIAS)
    for column in range(WIDTH):
        shared = shared + load(weights, _CONTEXT + column) * inputs[CANDIDATES, 0, column]
    for row in range(2 * candidates):
        _normalise(network, row, row & 1)
    for slot in range(candidates):
        hidden = shared
        for column in range(WIDTH):
            hidden = hidden + load(weights, column) * inputs[slot, 0, column]
        for column in range(TRAITS):
            hidden = hidden + load(weights, WIDTH + column) * inputs[slot, 1, column]
        hidden = where_positive(hidden, hidden)
        store(network.hidden, slot, hidden)
        linear = load(inputs, 2 * slot) * load(weights, _LINEAR)
        linear = linear + load(inputs, 2 * slot + 1) * load(weights, _LINEAR + 1)
        network.scores[slot] = total(hidden * load(weights, _OUTPUT) + linear)


@helper
def weigh(network: Network, candidates: int) -> None:
    """Fill `chances` with the softmax of `scores`."""
    scores, chances = network.scores, network.chances
    best, whole = scores[0], 0.0
    for slot in range(candidates):
        best = max(best, scores[slot])
    for slot in range(candidates):
        chances[slot] = exp2(max(scores[slot] - best, -30.0) * LOG2_E)
    for slot in range(candidates):
        whole += chances[slot]
    for slot in range(candidates):
        chances[slot] /= whole


@helper
def _accumulate(network: Network, slot: int, error: float) -> None:
    inputs, gradients, hidden = network.inputs, network.gradients, load(network.hidden, slot)
    back = where_positive(hidden, load(network.weights, _OUTPUT)) * error
    for column in range(WIDTH):
        store(gradients, column, load(gradients, column) + back * inputs[slot, 0, column])
    for column in range(TRAITS):
        store(gradients, WIDTH + column, load(gradients, WIDTH + column) + back * inputs[slot, 1, column])
    store(gradients, _BIAS, load(gradients, _BIAS) + back)
    store(gradients, _OUTPUT, load(gradients, _OUTPUT) + hidden * error)
    for half in range(2):
        store(
            gradients, _LINEAR + half, load(gradients, _LINEAR + half) + load(inputs, 2 * slot + half) * error
        )


@helper
def train(network: Network, candidates: int, clicked: int) -> None:
    """One step towards the candidate in slot `clicked`, from the latest `chances`."""
    weights, gradients, inputs = network.weights, network.gradients, network.inputs
    left_out = 0.0
    for slot in range(candidates):
        if slot != clicked:
            # Unlikely candidates save up their errors, until one of them stands in for all.
            left_out += network.chances[slot]
            if left_out > _NEGLIGIBLE:
                _accumulate(network, slot, left_out)
                left_out = 0.0
    _accumulate(network, clicked, network.chances[clicked] + left_out - 1)
    for column in range(WIDTH):
        store(gradients, _CONTEXT + column, load(gradients, _BIAS) * inputs[CANDIDATES, 0, column])
    for row in range(_ROWS):
        gradient = load(gradients, row)
        squares = load(network.squares, row) * _RETAINED + gradient * gradient + 1e-6
        store(network.squares, row, squares)
        store(weights, row, load(weights, row) - gradient * network.rate / root(squares))
        store(gradients, row, 0.0)
    network.steps[0] += 1
    share = 1 / network.steps[0]
    for kind in range(3):
        centred = load(inputs, 2 * clicked + kind if kind < 2 else 2 * CANDIDATES)
        store(network.means, kind, load(network.means, kind) + centred * share)
