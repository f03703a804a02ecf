"""Backpropagation through the sparse network, which is several times faster than a dense one's."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamseg import simd
from streamseg.documents.inks.links import NONE, Level
from streamseg.documents.inks.network import WIDTH, forward, largest
from streamseg.jit import aligned_zeros, inlined, kernel
from streamseg.training.inks.layers import convolved


class _Step(NamedTuple):
    name: str
    state: np.ndarray
    links: np.ndarray
    base: np.ndarray | None
    out: np.ndarray  # before the base was added
    result: np.ndarray


def gradients_of(
    weights: dict[str, np.ndarray],
    features: np.ndarray,
    levels: list[Level],
    judge: Callable[[np.ndarray], tuple[float, np.ndarray]],
) -> tuple[float, dict[str, np.ndarray]]:
    """The loss that `judge` gives the logits, and its gradient for each layer's weights.

    A layer that has no weights yet is given random ones.
    """
    tape: list[_Step] = []

    def layer(
        name: str, state: np.ndarray, links: np.ndarray, base: np.ndarray | None
    ) -> np.ndarray:
        if name not in weights:
            weights[name] = _initial(name, links.shape[1], 1.3 if base is None else 0.6)
        out = convolved(state, links, weights[name], rectify=name != "last")
        tape.append(_Step(name, state, links, base, out, out if base is None else out + base))
        return tape[-1].result

    logits = forward(layer, features, levels)
    loss, gradient = judge(logits)
    pending, gradients = {id(logits): gradient}, {}
    for step in reversed(tape):
        above = pending.pop(id(step.result))
        active = above if step.name == "last" else above * (step.out > 0)
        below, gradients[step.name] = _backward(step, weights[step.name], active)
        for source, part in ((step.state, below), (step.base, above)):
            if source is not None:
                pending[id(source)] = part + pending[id(source)] if id(source) in pending else part
    return loss, gradients


def _initial(name: str, taps: int, gain: float) -> np.ndarray:
    rows = (taps + taps % 2) * WIDTH + 1
    weights = aligned_zeros(rows * WIDTH, np.float32).reshape(rows, WIDTH)
    weights[:] = np.random.default_rng(zlib.crc32(name.encode())).normal(
        0, gain / rows**0.5, weights.shape
    )
    return weights


def _backward(
    step: _Step, weights: np.ndarray, active: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gradients of a layer's input and of its weights."""
    taps = step.links.shape[1]
    change = aligned_zeros(weights.size, np.float32).reshape(weights.shape)
    readers = np.full((len(step.state), taps), NONE, np.int32)
    _linked_gradient(step.state, step.links, active, change, readers)
    squares = weights[:-1].reshape(-1, WIDTH, WIDTH).transpose(0, 2, 1)
    transposed = aligned_zeros(weights.size, np.float32)
    transposed[: taps * WIDTH**2] = squares[:taps].ravel()
    below = convolved(active, readers, transposed, rectify=False)
    total = np.einsum("nic->nc", active)
    change[-1] = np.einsum("nc->c", total)
    if taps % 2:
        most = np.empty_like(total)
        _pooled_gradient(step.state, total @ squares[taps], most, below)
        change[taps * WIDTH : -1] = most.T @ total
    return below, change


@kernel
def _linked_gradient(
    state: np.ndarray,
    links: np.ndarray,
    active: np.ndarray,
    change: np.ndarray,
    readers: np.ndarray,
) -> None:
    """Also inverts the links: through each tap, a node is read by one other at most."""
    inks = state.shape[1]
    for node in range(len(links)):
        for tap in range(links.shape[1]):
            source = links[node, tap]
            if source != NONE:
                readers[source, tap] = node
                for ink in range(inks):
                    _add_outer(
                        state, (source * inks + ink) * WIDTH, active, node * inks + ink, change, tap
                    )


@inlined
def _add_outer(
    state: np.ndarray, at: int, active: np.ndarray, row: int, change: np.ndarray, tap: int
) -> None:
    vector = simd.load(active, row * WIDTH, WIDTH)
    for k in range(WIDTH):
        to = (tap * WIDTH + k) * WIDTH
        simd.store(
            change, to, simd.load(change, to, WIDTH) + vector * state.flat[np.uint64(at + k)]
        )


@kernel
def _pooled_gradient(
    state: np.ndarray, pull: np.ndarray, most: np.ndarray, below: np.ndarray
) -> None:
    """The gradient of a maximum goes to the ink that holds it."""
    inks = state.shape[1]
    for node in range(len(state)):
        top = largest(state, node)
        simd.store(most, node * WIDTH, top)
        for at in range(node * inks * WIDTH, (node + 1) * inks * WIDTH, WIDTH):
            old = simd.load(below, at, WIDTH)
            new = old + simd.load(pull, node * WIDTH, WIDTH)
            simd.store(below, at, simd.where(simd.load(state, at, WIDTH) == top, new, old))
