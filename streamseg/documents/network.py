"""The small network that turns measurements of blocks into local weights and thresholds.

Each layer mixes a block's numbers with the maxima, or the sums, of those of nine blocks around it.
`tests/benchmarks/train_strokes.py` makes the weights.
"""

from __future__ import annotations

from functools import cache
from importlib.resources import files

import numpy as np

from streamseg.geometry import Shape
from streamseg.jit import aligned_zeros, inlined, kernel
from streamseg.simd import filled, load, maximum, store

WIDTH = 16  # numbers for each block, in every layer
SPANS = (1, 2, 4, 2, 1)  # how many blocks away each layer looks
OUTPUTS = 5
LANES, HALF = 32, 16
RUN = 128  # blocks that pass through a layer together, few enough to stay in the fastest cache
STRIP = RUN + HALF  # a run, and the neighbours beyond its end


@cache
def weights() -> np.ndarray:
    """Layers × outputs × (a block's own numbers, its neighbours' numbers, a constant)."""
    with files(__package__).joinpath("network.txt").open() as text:
        return np.loadtxt(text, np.float32).reshape(-1, WIDTH, 2 * WIDTH + 1)


def new_state(shape: Shape) -> np.ndarray:
    """Zeros for the input, followed by a spare plane for the last vectors to run over into."""
    return np.zeros((WIDTH + 1, *shape), np.float32)[:WIDTH]


def run(state: np.ndarray) -> None:
    """Replace the first planes of a `new_state` by the outputs, `sum(SPANS)` up and to the left."""
    scratch = aligned_zeros(WIDTH * (2 * RUN + STRIP), np.float32)
    for layer, span in zip(weights(), (*SPANS, 0), strict=True):
        _layer(state.reshape(WIDTH, -1), layer, span, state.shape[2], scratch)


@kernel
def _layer(
    state: np.ndarray, mixes: np.ndarray, span: int, columns: int, scratch: np.ndarray
) -> None:
    """Rows are laid end to end. A result replaces the top left of its nine blocks, which no later
    one needs. The last layer has no span, and is linear."""
    plane, down = state.shape[1], span * columns
    size = plane - max(2 * (down + span), LANES)
    floor = filled(np.float32(0 if span else -np.inf), LANES)
    for start in range(0, size, RUN):
        count = min(RUN, size - start)
        _gather(state, start, span, down, scratch)
        for k in range(0, WIDTH if span else OUTPUTS, 4):
            for i in range(0, count, LANES):
                a, b = filled(mixes[k, -1], LANES), filled(mixes[k + 1, -1], LANES)
                c, d = filled(mixes[k + 2, -1], LANES), filled(mixes[k + 3, -1], LANES)
                for j in range(2 * WIDTH if span else WIDTH):
                    value = load(scratch, j * RUN + i, LANES)
                    a, b = a + value * mixes[k, j], b + value * mixes[k + 1, j]
                    c, d = c + value * mixes[k + 2, j], d + value * mixes[k + 3, j]
                at = k * plane + start + i
                store(state, at, maximum(a, floor))
                store(state, at + plane, maximum(b, floor))
                store(state, at + 2 * plane, maximum(c, floor))
                store(state, at + 3 * plane, maximum(d, floor))


@inlined
def _gather(state: np.ndarray, start: int, span: int, down: int, scratch: np.ndarray) -> None:
    """A layer's input for a run: the blocks' own numbers, and then their neighbours'."""
    plane, strips = state.shape[1], 2 * WIDTH * RUN
    for k in range(WIDTH):
        for i in range(0, RUN, LANES):
            store(scratch, k * RUN + i, load(state, k * plane + start + down + span + i, LANES))
    if span:
        # All go down first: a vector that straddles two fresh stores is slow to load.
        for k in range(WIDTH):
            _pool(k, state, k * plane + start, down, STRIP, scratch, strips + k * STRIP)
        for k in range(WIDTH):
            _pool(k, scratch, strips + k * STRIP, span, RUN, scratch, (WIDTH + k) * RUN)


@inlined
def _pool(
    k: int, source: np.ndarray, at: int, step: int, count: int, target: np.ndarray, to: int
) -> None:
    for i in range(0, count, HALF):
        a, b = load(source, at + i, HALF), load(source, at + i + step, HALF)
        c = load(source, at + i + 2 * step, HALF)
        store(target, to + i, maximum(maximum(a, b), c) if k < WIDTH // 2 else a + b + c)
