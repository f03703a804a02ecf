"""The pixels that blur adds to the sides of a thin stroke."""

from __future__ import annotations

import numpy as np

from streamseg.documents.inks.colour import WHITE
from streamseg.jit import kernel

# Of the next pixel's darkness. Beside a line of two pixels under a σ of 1 it is a half.
FRINGE = 0.67
SIDES = ((0, 1), (1, 0), (0, -1), (-1, 0))


@kernel
def clear_fringes(
    flat: np.ndarray, strokes: np.ndarray, judged: np.ndarray, empty: np.ndarray, bits: np.ndarray
) -> None:
    """Clear the bits of pixels that lie between the ground and a darker pixel of their stroke.

    Where the network has `judged`, it must have found them `empty`. Elsewhere there is one ink, and
    they must be much paler. A stroke's darkest pixels always stay, so no mark is lost.
    """
    for y in range(1, strokes.shape[0] - 1):
        for x in range(1, strokes.shape[1] - 1):
            if not strokes[y, x] or (judged[y, x] and not empty[y, x]):
                continue
            share = 1.0 if judged[y, x] else FRINGE
            for down, right in SIDES:
                if strokes[y + down, x + right] and not strokes[y - down, x - right]:
                    own = inner = 0
                    for channel in range(len(flat)):
                        own += WHITE - np.int64(flat[channel, y, x])
                        inner += WHITE - np.int64(flat[channel, y + down, x + right])
                    if own < share * inner:
                        bits[y, x] = 0
