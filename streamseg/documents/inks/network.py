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
from streamseg.jit import aligned_zeros, inlined, kernel

WIDTH = 16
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
        weights = {name: aligned_zeros(stored[name].size, np.float32) for name in stored}
        for name, values in weights.items():
            values[:] = stored[name].ravel()
    return weights


def logits_of(features: np.ndarray, levels: list[Level]) -> np.ndarray:
    def layer(name: str, state: np.ndarray, links: np.ndarray, base: Any) -> np.ndarray:
        out = convolved(state, links, shipped_weights()[name], rectify=name != "last")
        return out if base is None else np.add(out, base, out=out)

    return forward(layer, features, levels)


def convolved(
    state: np.ndarray, links: np.ndarray, weights: np.ndarray, rectify: bool
) -> np.ndarray:
    shape = len(links), state.shape[1], WIDTH
    out = aligned_zeros(math.prod(shape), np.float32).reshape(shape)
    floor = np.float32(0 if rectify else -np.inf)
    _layer(state, links, weights.reshape(-1), floor, np.empty(WIDTH, np.float32), out)
    return out


@kernel
def _layer(
    state: np.ndarray,
    links: np.ndarray,
    weights: np.ndarray,
    floor: float,
    most: np.ndarray,
    out: np.ndarray,
) -> None:
    """The maximum over the inks is of the node itself, so layers between levels have none."""
    inks, taps = state.shape[1], links.shape[1]
    for node in range(len(links)):
        shared = simd.load(weights, weights.size - WIDTH, WIDTH)
        if taps % 2:
            largest = simd.load(state, node * inks * WIDTH, WIDTH)
            for ink in range(1, inks):
                largest = simd.maximum(
                    largest, simd.load(state, (node * inks + ink) * WIDTH, WIDTH)
                )
            simd.store(most, 0, largest)
            shared += _product(most, 0, weights, taps)
        for ink in range(inks):
            simd.store(out, (node * inks + ink) * WIDTH, shared)
        for tap in range(taps):
            if links[node, tap] != NONE:
                for ink in range(inks):
                    at = (node * inks + ink) * WIDTH
                    part = _product(state, (links[node, tap] * inks + ink) * WIDTH, weights, tap)
                    simd.store(out, at, simd.load(out, at, WIDTH) + part)
        for at in range(node * inks * WIDTH, (node + 1) * inks * WIDTH, WIDTH):
            simd.store(out, at, simd.maximum(simd.load(out, at, WIDTH), floor))


@inlined
def _product(values: np.ndarray, at: int, weights: np.ndarray, tap: int) -> Any:
    """`WIDTH` values times one square of the weights."""
    even = odd = simd.filled(np.float32(0), WIDTH)
    for k in range(0, WIDTH, 2):
        row = (tap * WIDTH + k) * WIDTH
        even += simd.load(weights, row, WIDTH) * values.flat[np.uint64(at + k)]
        odd += simd.load(weights, row + WIDTH, WIDTH) * values.flat[np.uint64(at + k + 1)]
    return even + odd
