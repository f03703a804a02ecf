"""The pixels that blur adds to the sides of a thin stroke."""

from __future__ import annotations

import numpy as np

from streamseg.documents.inks.colour import WHITE
from streamseg.jit import inlined, kernel

# Of the next pixel's darkness. Beside a line of two pixels under a σ of 1 it is a half.
FRINGE, JUDGED_FRINGE = 0.65, 0.85
RIDGE = 1.15  # A pixel this much darker than those beside it is the middle of a hairline.
RING = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))
SIDES = RING[::2]


@kernel
def clear_fringes(
    flat: np.ndarray,
    top: np.ndarray,
    depths: np.ndarray,
    judged: np.ndarray,
    empty: np.ndarray,
    bits: np.ndarray,
) -> None:
    """Clear the bits of pixels that lie between the ground and a darker pixel of their stroke.

    They must be under half covered by the `top` ink, whose unblurred darkness is in `depths`.
    Where the network has `judged`, it must have found them `empty`. Elsewhere there is one ink, and
    they must be paler still. A stroke's darkest pixels always stay, so no mark is lost.
    """
    for y in range(1, top.shape[0] - 1):
        for x in range(1, top.shape[1] - 1):
            if not top[y, x] or (judged[y, x] and not empty[y, x]):
                continue
            half = depths[top[y, x] - 1] * (WHITE * len(flat) / 2)
            share = JUDGED_FRINGE if judged[y, x] else FRINGE
            for down, right in SIDES:
                if top[y + down, x + right] and not top[y - down, x - right]:
                    own, inner = _depth(flat, y, x), _depth(flat, y + down, x + right)
                    beside = _depth(flat, y + right, x + down) + _depth(flat, y - right, x - down)
                    if own < min(half, share * inner, RIDGE * beside / 2) and not _joins(
                        flat, top, y, x
                    ):
                        bits[y, x] = 0


@inlined
def _joins(flat: np.ndarray, top: np.ndarray, y: int, x: int) -> bool:
    """Whether the darker pixels around this one would fall apart without it: Yokoi's number."""
    own, darker, parts = _depth(flat, y, x), 0, 0
    for k, (down, right) in enumerate(RING):
        if top[y + down, x + right] and _depth(flat, y + down, x + right) > own:
            darker |= 0x101 << k  # twice over, to close the ring
    for k in range(0, 8, 2):
        parts += darker >> k & 1 == 0 and darker >> k & 6 != 0
    return parts > 1


@inlined
def _depth(flat: np.ndarray, y: int, x: int) -> int:
    total = 0
    for channel in range(len(flat)):
        total += WHITE - np.int16(flat[channel, y, x]).item()
    return total
