"""The ink network's layers in floating point, which training needs for its gradients."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from streamseg import simd
from streamseg.documents.inks.links import NONE
from streamseg.documents.inks.network import WIDTH, largest
from streamseg.jit import aligned_empty, inlined, kernel


def convolved(
    state: np.ndarray, links: np.ndarray, weights: np.ndarray, rectify: bool
) -> np.ndarray:
    shape = len(links), state.shape[1], WIDTH
    out = aligned_empty(math.prod(shape), np.float32).reshape(shape)
    _layer(state, links, weights.reshape(-1), np.float32(0 if rectify else -np.inf), out)
    return out


@kernel
def _layer(
    state: np.ndarray, links: np.ndarray, weights: np.ndarray, floor: float, out: np.ndarray
) -> None:
    taps, size, most = links.shape[1], state.shape[1] * WIDTH, np.empty(WIDTH, np.float32)
    for node in range(len(links)):
        shared = simd.load(weights, weights.size - WIDTH, WIDTH)
        if taps % 2:
            simd.store(most, 0, largest(state, node))
            shared += _product(weights, taps, most, 0)
        for at in range(0, size, WIDTH):
            total = shared
            for tap in range(taps):
                if links[node, tap] != NONE:
                    total += _product(weights, tap, state, links[node, tap] * size + at)
            simd.store(out, node * size + at, simd.maximum(total, floor))


@inlined
def _product(weights: np.ndarray, tap: int, values: np.ndarray, at: int) -> Any:
    total = simd.filled(np.float32(0), WIDTH)
    for k in range(WIDTH):
        row = simd.load(weights, (tap * WIDTH + k) * WIDTH, WIDTH)
        total += row * values.flat[np.uint64(at + k)]
    return total
