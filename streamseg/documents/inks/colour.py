"""Darkness and hue, the terms in which inks are described.

A darkness is the share of the ground's red, green and blue light that a mark takes away. Its hue
is its direction. Blur scales a darkness and leaves its hue, so a stroke's soft edge is no new ink.
Black lies at (0, 0), blue to the right, brown to the left, magenta above and green below.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from streamseg.documents.flatten import WHITE

AXES = np.array([[3**-0.5, 0, -(3**-0.5)], [-1 / 3, 2 / 3, -1 / 3]])  # of hue, in R, G and B
STAIN = np.array([-0.45, -0.13])  # Faded ink, and ink on a stain, lean towards this hue.
BROWNING = STAIN / np.hypot(*STAIN)


def darkness_of(flat: np.ndarray) -> np.ndarray:
    return 1 - flat / np.float32(WHITE)


def hue_of(darkness: ArrayLike) -> np.ndarray:
    """… × 2 hues of … × 3 darknesses."""
    red, green, blue = np.moveaxis(np.maximum(darkness, 1e-6), -1, 0)
    length = np.sqrt(red * red + green * green + blue * blue)
    hues = [(r * red + g * green + b * blue) / length for r, g, b in AXES.tolist()]
    return np.stack(hues, axis=-1)


def direction_of(hue: ArrayLike) -> np.ndarray:
    """The darkness of this hue whose strongest channel is 1."""
    chroma = 1.5 * (np.asarray(hue)[..., None] * AXES).sum(-2)
    grey = np.sqrt(np.maximum(1 - (chroma**2).sum(-1, keepdims=True), 0) / 3)
    darkness = np.maximum(grey + chroma, 0)
    return darkness / darkness.max(-1, keepdims=True)


def tint_of(hue: ArrayLike) -> np.ndarray:
    """Chroma over darkness in grey. Unlike hues, tints mix along straight lines."""
    direction = direction_of(hue)
    return np.einsum("...c,kc->...k", direction, AXES) / direction.mean(-1, keepdims=True)


def leeway(hue: ArrayLike, other: ArrayLike) -> float:
    """Strong colours move further than black does, with the paper and with noise."""
    return 1 + 2 * float(min(np.linalg.norm(hue), np.linalg.norm(other)))
