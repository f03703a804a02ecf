"""Codes one block of quantised coefficients, a bit plane at a time (T.800, annex D)."""

from __future__ import annotations

import numpy as np

from streamseg.jit import inlined, kernel
from streamseg.writers.pdf import mq

SIDE = 64
PROPAGATING, REFINING, CLEANING = range(3)  # the passes of a plane; the first has only the last
SIGN, FIRST_REFINEMENT, LATER_REFINEMENT, RUN, UNIFORM = 9, 14, 16, 17, 18  # contexts
# A coefficient's state counts its significant neighbours in these units, and has its own bit.
BESIDE, ABOVE, DIAGONAL, SIGNIFICANT = 1, 4, 16, 128


def _context(orientation: int, state: int) -> int:
    """Table D.1."""
    across, down, diagonal = state % ABOVE, state % DIAGONAL // ABOVE, state // DIAGONAL
    if orientation == 3:
        straight = min(across + down, 2)
        return [straight, 3 + straight, 6 + bool(straight), 8][min(diagonal, 3)]
    if orientation == 1:
        across, down = down, across
    if across:
        return 8 if across > 1 else 7 if down else 5 + bool(diagonal)
    return 2 + down if down else min(diagonal, 2)


_CONTEXTS = np.array([[_context(o, s) for s in range(SIGNIFICANT)] for o in range(4)], np.uint8)
_FIRST_STATES = 2 * np.array([4, *[0] * 16, 3, 46], np.uint8)


@inlined
def _become_significant(
    states: np.ndarray, signs: np.ndarray, at: int, stride: int, value: int
) -> int:
    """Tells the neighbours, and returns the decision that codes the sign."""
    across = min(max(signs[at - 1] + signs[at + 1], -1), 1)
    lean = 3 * across + min(max(signs[at - stride] + signs[at + stride], -1), 1)
    signs[at] = 1 if value > 0 else -1
    states[at] += SIGNIFICANT
    for side in (-1, 1):
        states[at + side] += BESIDE
        states[at + side * stride] += ABOVE
        states[at + side * stride - 1] += DIAGONAL
        states[at + side * stride + 1] += DIAGONAL
    return 2 * (SIGN + abs(lean)) + ((value < 0) ^ (lean < 0))


@kernel
def code(block: np.ndarray, orientation: int, planes: int, dropped: int) -> np.ndarray:
    """All passes of so many bit planes, which lie above those that are dropped."""
    height, width = block.shape
    stride, contexts = width + 2, _CONTEXTS[orientation]
    size = (height + 5) * stride
    states, signs = np.zeros(size, np.uint8), np.zeros(size, np.int8)
    coded_in = np.full(size, -1, np.int8)  # the plane in which each was last coded
    decisions, count = np.empty(planes * (4 * block.size + 8), np.uint8), 0  # twice a context + bit
    for number in range(CLEANING, 3 * planes):
        plane, kind = dropped + planes - 1 - number // 3, number % 3
        for top in range(0, height, 4):
            for x in range(width):
                y, stop, first = top, min(top + 4, height), (top + 1) * stride + x + 1
                near = states[first] | states[first + stride] | states[first + 2 * stride]
                if not near | states[first + 3 * stride]:
                    if kind != CLEANING:
                        continue
                    if stop - top == 4:
                        while y < stop and not abs(block[y, x]) >> plane:
                            y += 1
                        decisions[count] = 2 * RUN + (y < stop)
                        count += 1
                        if y == stop:
                            continue
                        at = first + (y - top) * stride
                        decisions[count] = 2 * UNIFORM + (y - top >> 1)
                        decisions[count + 1] = 2 * UNIFORM + (y - top & 1)
                        sign = _become_significant(states, signs, at, stride, block[y, x])
                        decisions[count + 2] = sign
                        count, y = count + 3, y + 1
                for row in range(y, stop):
                    at = first + (row - top) * stride
                    state, bits = states[at], abs(block[row, x]) >> plane
                    if kind == REFINING:
                        if bits > 1:
                            fresh = FIRST_REFINEMENT + (state > SIGNIFICANT)
                            context = fresh if bits < 4 else LATER_REFINEMENT
                            decisions[count] = 2 * context + (bits & 1)
                            count += 1
                    elif (
                        state < SIGNIFICANT
                        and coded_in[at] != plane
                        and (state or kind == CLEANING)
                    ):
                        decisions[count], coded_in[at] = 2 * contexts[state] + bits, plane
                        count += 1
                        if bits:
                            sign = _become_significant(states, signs, at, stride, block[row, x])
                            decisions[count] = sign
                            count += 1
    out, learned, now = (
        np.empty(mq.MOST_BYTES * count + 8, np.uint8),
        _FIRST_STATES.copy(),
        mq.START,
    )
    out[0] = 0
    for decision in decisions[:count]:
        now = mq.put(out, learned, decision >> 1, np.int64(decision), now)
    return out[1 : mq.flush(out, now)]
