"""The pixels that blur adds to the sides of a thin stroke."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from streamseg.documents.inks.colour import WHITE
from streamseg.documents.inks.ink import Ink
from streamseg.jit import inlined, kernel

# Of the next pixel's darkness. Beside a line of two pixels under a σ of 1 it is a half.
FRINGE, JUDGED_FRINGE = 0.65, 0.9
COVERED, JUDGED_COVERED = 0.5, 0.55  # of the ink's unblurred darkness
RIDGE = 1.3  # A pixel this much darker than those beside it is the middle of a hairline.
RING = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))
SIDES = RING[::2]
OTHER_COLOUR = 0.2  # a gap in hue that no fading of one ink makes
FAINTEST_INK = 0.12  # in darkness


def is_printed_in_colours(inks: Sequence[Ink]) -> bool:
    """Where lines of several colours run together, as on a map, a fringe would join them.

    Handwriting in one or two dull inks reads better with its fringe. A model's further inks, which
    have no depths, change no stroke.
    """
    hues = np.array([ink.hue for ink in inks if ink.depths and ink.depths[1] > FAINTEST_INK])
    return len(hues) > 1 and bool(np.linalg.norm(hues - hues[:, None], axis=2).max() > OTHER_COLOUR)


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

    They must be at most about half covered by the `top` ink, whose unblurred darkness is in
    `depths`. Where the network has `judged`, it must have found them `empty`. Elsewhere there is
    one ink, and they must be paler still. A stroke's darkest pixels stay, so no mark is lost.
    """
    height, width = top.shape
    darkness, columns = np.full(top.shape, WHITE * len(flat), np.int16), np.empty(width, np.uint32)
    for plane in flat:
        levels, sums = plane.ravel(), darkness.ravel()
        for i in range(sums.size):
            sums[i] -= levels[i]
    for y in range(1, height - 1):
        count = 0
        for x in range(1, width - 1):  # A branch on each pixel could not be predicted.
            columns[count] = x
            count += (top[y, x] > 0) & (empty[y, x] | ~judged[y, x])
        for x in columns[:count]:
            own, covered = darkness[y, x], depths[top[y, x] - 1] * (WHITE * len(flat))
            covered *= JUDGED_COVERED if judged[y, x] else COVERED
            share, is_fringe = JUDGED_FRINGE if judged[y, x] else FRINGE, False
            for down, right in SIDES:
                is_side = (top[y + down, x + right] > 0) & (top[y - down, x - right] == 0)
                inner = darkness[y + down, x + right]
                beside = darkness[y + right, x + down] + darkness[y - right, x - down]
                is_fringe |= is_side & (own < min(covered, share * inner, RIDGE * beside / 2))
            if is_fringe and not _joins(darkness, top, y, x):
                bits[y, x] = 0


@inlined
def _joins(darkness: np.ndarray, top: np.ndarray, y: int, x: int) -> bool:
    """Whether the darker pixels around this one would fall apart without it: Yokoi's number."""
    darker, parts = 0, 0
    for k, (down, right) in enumerate(RING):
        is_darker = (top[y + down, x + right] > 0) & (
            darkness[y + down, x + right] > darkness[y, x]
        )
        darker |= 0x101 * is_darker << k  # twice over, to close the ring
    for k in range(0, 8, 2):
        parts += (darker >> k & 1 == 0) & (darker >> k & 6 != 0)
    return parts > 1
