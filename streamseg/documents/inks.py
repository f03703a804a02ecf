"""Inks: what is kept of each, what it is called, and how pages share them."""

from __future__ import annotations

import colorsys
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

SAME_INK = 0.16  # One ink's hue differs less than this from page to page.
OWN_INK = 0.3  # No stain or fading moves an ink's hue this far.
LEAST_SPREAD = 0.04
COLOUR_WHEEL = (  # where each name ends, in degrees
    (14, "red"),
    (42, "orange"),
    (70, "yellow"),
    (172, "green"),
    (252, "blue"),
    (305, "violet"),
    (335, "pink"),
    (360, "red"),
)
NAMES = ["black", "grey", "brown", *dict.fromkeys(name for _, name in COLOUR_WHEEL)]


class Ink(NamedTuple):
    hue: np.ndarray
    spread: np.ndarray  # the covariance of its marks' hues
    darkness: np.ndarray  # R, G and B, in the core of a strong stroke

    @classmethod
    def of(cls, seed: np.ndarray, hues: np.ndarray, weights: np.ndarray, depths: np.ndarray) -> Ink:
        offsets = hues - seed
        spread = np.einsum("n,ni,nj->ij", weights, offsets, offsets) / weights.sum()
        across, up = hue = seed + _core_offset(offsets, weights)
        green = (1 + 3**0.5 * up) / 3
        shares = np.array([(1 - green + across) / 2, green, (1 - green - across) / 2])
        darkness = shares * np.quantile(depths, 0.85) / max((1 + green) / 4, 0.1)
        return cls(hue, spread, darkness.clip(0, 1))

    @property
    def name(self) -> str:
        # A thin or faded stroke is named as it would look at full strength.
        strongest = max(self.darkness.max(), 0.01)
        colour = 1 - self.darkness * max(0.8 / strongest, 1)
        angle, chroma = 360 * colorsys.rgb_to_hsv(*colour)[0], np.ptp(colour)
        name = next(name for end, name in COLOUR_WHEEL if angle <= end)
        warm = name in ("red", "orange", "yellow")
        if chroma < (0.27 if warm else 0.11):  # Black ink goes brown with age.
            return "black" if strongest > 0.35 else "grey"
        dull = colour.max() < (0.45 if name == "red" else 0.78)
        return "brown" if warm and dull else name


def _core_offset(offsets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    near = weights * np.exp(-((offsets / LEAST_SPREAD) ** 2).sum(axis=1) / 2) + 1e-9
    return np.average(offsets, axis=0, weights=near)


def match(found: Sequence[np.ndarray], known: Iterable[np.ndarray]) -> dict[int, int]:
    """Which of the known hues each found one is, nearest pairs first. No two share one."""
    pairs = itertools.product(enumerate(found), enumerate(known))
    matches: dict[int, int] = {}
    for distance, i, j in sorted((np.hypot(*(a - b)), i, j) for (i, a), (j, b) in pairs):
        if distance < SAME_INK and i not in matches and j not in matches.values():
            matches[i] = j
    return matches
