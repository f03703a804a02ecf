"""Tables over a pixel's eight neighbours. A *code* has a bit for each, clockwise from the east."""

from __future__ import annotations

import numpy as np

ACROSS, DOWN = np.array([1, 1, 0, -1, -1, -1, 0, 1]), np.array([0, 1, 1, 1, 0, -1, -1, -1])
_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(bool)
COUNT = _BITS.sum(axis=1).astype(np.uint8)
FIRST = _BITS.argmax(axis=1).astype(np.uint8)


def _removable() -> np.ndarray:
    """Guo and Hall's thinning (1989): a bit for each of its two steps that removes the pixel."""
    sides, corners = _BITS[:, ::2], _BITS[:, 1::2]
    following = np.roll(sides, -1, axis=1)
    pairs = np.minimum((sides | corners).sum(axis=1), (corners | following).sum(axis=1))
    is_simple = ((~sides & (corners | following)).sum(axis=1) == 1) & (pairs >= 2) & (pairs <= 3)
    east, south_east, south, south_west, west, north_west, north, north_east = _BITS.T
    first = ~((south_east | south | ~north_east) & east)
    second = ~((north_west | north | ~south_west) & west)
    return (is_simple * (first + 2 * second)).astype(np.uint8)


def _links() -> np.ndarray:
    """Without the diagonal neighbours that can be reached by two straight steps."""
    bits, sides = _BITS.copy(), _BITS[:, ::2]
    bits[:, 1::2] &= ~(sides | np.roll(sides, -1, axis=1))
    return np.packbits(bits, axis=1, bitorder="little").ravel()


REMOVABLE, LINKS = _removable(), _links()
