"""A small U-Net on the stroke pixels alone, which says of one ink where it lies.

It runs once for each ink with the same weights, and at each layer also sees the maximum over all
inks, so the inks compete. An inference library would visit the bare paper too, ten times the work.
Each node's sums are made in one order, wherever in a tile it lies.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from streamseg import simd
from streamseg.documents.inks.links import LEVELS, NONE, Level
from streamseg.jit import aligned_empty, inlined, kernel

WIDTH = 16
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


@cache
def shipped_weights() -> dict[str, np.ndarray]:
    """For each layer: `WIDTH` rows for each link, as many for the maximum, and a row of biases."""
    with files(__package__).joinpath("weights.npz").open("rb") as file, np.load(file) as stored:
        weights = {name: aligned_empty(stored[name].size, np.float32) for name in stored}
        for name, values in weights.items():
            values[:] = stored[name].ravel()
    return weights


def logits_of(features: np.ndarray, levels: list[Level]) -> np.ndarray:
    def layer(name: str, state: np.ndarray, links: np.ndarray, base: Any) -> np.ndarray:
        return convolved(state, links, shipped_weights()[name], name != "last", base)

    return forward(layer, features, levels)


def convolved(
    state: np.ndarray,
    links: np.ndarray,
    weights: np.ndarray,
    rectify: bool,
    base: np.ndarray | None = None,
) -> np.ndarray:
    """A layer's output, added to `base` if there is one."""
    shape = len(links), state.shape[1], WIDTH
    out = aligned_empty(math.prod(shape), np.float32).reshape(shape)
    floor = np.float32(0 if rectify else -np.inf)
    _layer(state, links, weights.reshape(-1), floor, out[:0] if base is None else base, out)
    return out


@kernel
def _layer(
    state: np.ndarray,
    links: np.ndarray,
    weights: np.ndarray,
    floor: float,
    base: np.ndarray,
    out: np.ndarray,
) -> None:
    """The maximum over the inks is of the node itself, so layers between levels have none."""
    taps, size = links.shape[1], state.shape[1] * WIDTH
    most, linked = np.empty(RUN * WIDTH, np.float32), np.empty(RUN, np.int64)
    bias = simd.load(weights, weights.size - WIDTH, WIDTH)
    for first in range(0, len(links), RUN):
        nodes = range(first, min(first + RUN, len(links)))
        for node in nodes:
            if taps % 2:
                simd.store(most, (node - first) * WIDTH, largest(state, node))
        for node in nodes:
            shared = bias
            if taps % 2:
                shared += _product(_square(weights, taps), most, (node - first) * WIDTH)
            for at in range(node * size, (node + 1) * size, WIDTH):
                simd.store(out, at, shared)
        for tap in range(taps):
            count, square = 0, _square(weights, tap)
            for node in nodes:  # Listed first, because a branch on each link cannot be predicted.
                linked[count] = node
                count += links[node, tap] != NONE
            for i in range(count):
                source, target = links[linked[i], tap] * size, linked[i] * size
                for at in range(0, size, WIDTH):
                    part = _product(square, state, source + at)
                    simd.store(out, target + at, simd.load(out, target + at, WIDTH) + part)
        for at in range(nodes.start * size, nodes.stop * size, WIDTH):
            rectified = simd.maximum(simd.load(out, at, WIDTH), floor)
            simd.store(out, at, rectified + simd.load(base, at, WIDTH) if len(base) else rectified)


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
    """One link's weights, as four fours of rows, which stay in registers."""
    row = tap * WIDTH
    a, b = _four_rows(weights, row), _four_rows(weights, row + 4)
    return a, b, _four_rows(weights, row + 8), _four_rows(weights, row + 12)


@inlined
def _four_rows(weights: np.ndarray, row: int) -> Any:
    a, b = simd.load(weights, row * WIDTH, WIDTH), simd.load(weights, (row + 1) * WIDTH, WIDTH)
    c = simd.load(weights, (row + 2) * WIDTH, WIDTH)
    return a, b, c, simd.load(weights, (row + 3) * WIDTH, WIDTH)


@inlined
def _product(square: Any, values: np.ndarray, at: int) -> Any:
    low = _weighted(square[0], values, at) + _weighted(square[1], values, at + 4)
    return low + (_weighted(square[2], values, at + 8) + _weighted(square[3], values, at + 12))


@inlined
def _weighted(rows: Any, values: np.ndarray, at: int) -> Any:
    low = rows[0] * values.flat[np.uint64(at)] + rows[1] * values.flat[np.uint64(at + 1)]
    return low + (
        rows[2] * values.flat[np.uint64(at + 2)] + rows[3] * values.flat[np.uint64(at + 3)]
    )
