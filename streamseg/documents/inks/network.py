"""A small U-Net on the stroke pixels alone, which says of one ink where it lies.

It runs once for each ink with the same weights, and at each layer also sees the maximum over all
inks, so the inks compete. An inference library would visit the bare paper too, ten times the work.
It works in 16-bit integers, which are twice as fast as floats and alike on every processor.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from streamseg import simd
from streamseg.documents.inks.links import LEVELS, NONE, Level
from streamseg.jit import aligned_empty, inlined, kernel

WIDTH, PAIR = 16, 32
UNIT, WEIGHT_BITS, LIMIT = 256, 10, (1 << 15) - 1  # States are seldom past an eighth of the limit.
LOGIT_UNIT, LOGIT_BITS = 16, 14  # Logits reach many hundreds, so they are kept more coarsely.
RUN = 64  # nodes that pass through a layer together, few enough to stay in the fastest cache
PRESENT, TOPMOST = 0, 1  # the logits, among the last layer's outputs
# Given a layer's name, its input, its links, and what its output is added to, if anything.
Layer = Callable[[str, np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]


def forward(layer: Layer, features: np.ndarray, levels: list[Level]) -> np.ndarray:
    """The architecture, which training shares. Arrays are nodes × inks × `WIDTH`."""
    own = np.arange(len(features), dtype=np.int32)[:, None]
    states = [layer("first", features, own, None)]
    for depth in range(1, LEVELS):
        state = layer(f"down{depth}", states[-1], levels[depth].finer, None)
        states.append(layer(f"encode{depth}", state, levels[depth].around, state))
    state = states.pop()
    state = layer("middle", state, levels[-1].around, state)
    for depth in reversed(range(LEVELS - 1)):
        state = layer(f"up{depth}", state, levels[depth].coarser, states.pop())
        state = layer(f"decode{depth}", state, levels[depth].around, state)
    state = layer("refine", state, levels[0].around, state)
    return layer("last", state, own, None)


def shipped_weights() -> dict[str, np.ndarray]:
    """For each layer: `WIDTH` rows for each link, as many for the maximum, and a row of biases."""
    with files(__package__).joinpath("weights.npz").open("rb") as file, np.load(file) as stored:
        return {name: stored[name].astype(np.float32).reshape(-1, WIDTH) for name in stored}


@cache
def _in_integers() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each layer's weights, with every two rows interleaved, and its biases."""
    layers = {}
    for name, weights in shipped_weights().items():
        rows = np.rint(weights[:-1] * (1 << WEIGHT_BITS))
        biases = np.rint((weights[-1] * UNIT + 0.5) * (1 << WEIGHT_BITS))
        if name == "first":  # Its input is raised by one, so that no state is negative.
            biases -= rows.sum(axis=0) * UNIT
        pairs = aligned_empty(rows.size, np.int16)
        pairs[:] = rows.reshape(-1, 2, WIDTH).transpose(0, 2, 1).ravel()
        layers[name] = pairs, biases.astype(np.int32)
    return layers


def logits_of(features: np.ndarray, levels: list[Level]) -> np.ndarray:
    """Nodes × inks × `WIDTH`, in 16 bits, where `LOGIT_UNIT` stands for 1."""

    def layer(name: str, state: np.ndarray, links: np.ndarray, base: Any) -> np.ndarray:
        out, (weights, biases) = _states(len(links), state.shape[1]), _in_integers()[name]
        pairs, added = state.view(np.int32), out[:0] if base is None else base
        _layer(state, pairs, links, weights, biases, name == "last", added.ravel(), out.ravel())
        return out

    raised = _states(*features.shape[:2])
    _raise(features.ravel(), raised.ravel())
    return forward(layer, raised, levels)


def _states(nodes: int, inks: int) -> np.ndarray:
    return aligned_empty(nodes * inks * WIDTH, np.int16).reshape(nodes, inks, WIDTH)


@kernel
def _raise(features: np.ndarray, states: np.ndarray) -> None:
    for i in range(features.size):
        states[i] = np.int32(features[i] * np.float32(UNIT) + np.float32(UNIT + 0.5))


@kernel
def _layer(
    state: np.ndarray,
    pairs: np.ndarray,
    links: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    is_last: bool,
    base: np.ndarray,
    out: np.ndarray,
) -> None:
    """`pairs` is a view of `state`. Layers between levels have no maximum over the inks."""
    taps, size = links.shape[1], state.shape[1] * WIDTH
    most, linked = np.empty(RUN * WIDTH, np.int16), np.empty(RUN, np.int64)
    most_pairs, spare = most.view(np.int32), np.empty(RUN * size + WIDTH, np.int32)
    sums = spare[-np.int64(spare.ctypes.data) % 64 // 4 :]  # on a cache line
    for first in range(0, len(links), RUN):
        nodes = min(RUN, len(links) - first)
        for node in range(nodes * (taps % 2)):
            simd.store(most, node * WIDTH, largest(state, first + node))
        square = _square(weights, taps if taps % 2 else 0)
        for node in range(nodes):
            shared = simd.load(biases, 0, WIDTH)
            if taps % 2:
                shared = _added(shared, square, most_pairs, node * WIDTH)
            for at in range(node * size, (node + 1) * size, WIDTH):
                simd.store(sums, at, shared)
        for tap in range(taps):
            count, square = 0, _square(weights, tap)
            for node in range(nodes):  # Listed first, as a branch on each link is unpredictable.
                linked[count] = node
                count += links[first + node, tap] != NONE
            for i in range(count):
                source, target = links[first + linked[i], tap] * size, linked[i] * size
                for at in range(0, size, WIDTH):
                    total = _added(simd.load(sums, target + at, WIDTH), square, pairs, source + at)
                    simd.store(sums, target + at, total)
        done, added = out[first * size : (first + nodes) * size], base[first * size :]
        for i in range(done.size):
            value = np.int32(sums[i] >> LOGIT_BITS if is_last else sums[i] >> WEIGHT_BITS)
            value = max(value, np.int32(-LIMIT if is_last else 0))
            done[i] = min(np.int32(value + added[i]) if base.size else value, np.int32(LIMIT))


@inlined
def largest(state: np.ndarray, node: int) -> Any:
    """The maximum over the inks."""
    size = state.shape[1] * WIDTH
    most = simd.load(state, node * size, WIDTH)
    for at in range(node * size + WIDTH, (node + 1) * size, WIDTH):
        most = simd.maximum(most, simd.load(state, at, WIDTH))
    return most


@inlined
def _square(weights: np.ndarray, tap: int) -> Any:
    """One link's weights, as two fours of pairs of rows, which stay in registers."""
    return _four_pairs(weights, 2 * tap), _four_pairs(weights, 2 * tap + 1)


@inlined
def _four_pairs(weights: np.ndarray, four: int) -> Any:
    at = 4 * four * PAIR
    a, b = simd.load(weights, at, PAIR), simd.load(weights, at + PAIR, PAIR)
    return a, b, simd.load(weights, at + 2 * PAIR, PAIR), simd.load(weights, at + 3 * PAIR, PAIR)


@inlined
def _added(total: Any, square: Any, pairs: np.ndarray, at: int) -> Any:
    """With the product of a square of weights and the state that starts at `at`."""
    return _four_added(_four_added(total, square[0], pairs, at >> 1), square[1], pairs, at + 8 >> 1)


@inlined
def _four_added(total: Any, rows: Any, pairs: np.ndarray, at: int) -> Any:
    total += simd.pair_products(rows[0], pairs.flat[np.uint64(at)])
    total += simd.pair_products(rows[1], pairs.flat[np.uint64(at + 1)])
    total += simd.pair_products(rows[2], pairs.flat[np.uint64(at + 2)])
    return total + simd.pair_products(rows[3], pairs.flat[np.uint64(at + 3)])
