"""Which hues belong to which class."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamseg.documents.hues import BINS, GAP, STAIN, bin_centres
from streamseg.documents.inks import Ink

LEAST_SPREAD = 0.03
BROWNING = (0.06, 0.12, 0.18, 0.24)  # how far fading and stains may move a hue
BROWNING_COST = 5


class Palette(NamedTuple):
    classes: np.ndarray  # BINS × BINS: the class of each hue
    taps: tuple[int, int, int]  # the weights of what lies 0, 1 and 2 pixels away in a pixel's hue

    @classmethod
    def single(cls, label: int) -> Palette:
        return cls(np.full((1, 1), label, np.uint8), (1, 0, 0))


def palette_of(inks: Sequence[Ink], classes: Sequence[int]) -> Palette:
    """Each hue goes to the class of the ink that is likeliest to have made it."""
    if len(set(classes)) < 2:
        return Palette.single(classes[0] if classes else 0)
    hues = bin_centres(np.arange(BINS))
    costs = [_negative_log_likelihood(ink, hues) for ink in inks]
    # Clean, distinct inks are told apart by the pixel, and keep their colour where they cross.
    clearance = min(
        np.hypot(*(a.hue - b.hue)) / (0.005 + _narrowest(a) + _narrowest(b))
        for a, b in itertools.combinations(inks, 2)
    )
    taps = (6, 1, 0) if clearance > 8 else (2, 1, 0) if clearance > 5 else (2, 2, 1)
    return Palette(np.array(classes, np.uint8)[np.argmin(costs, axis=0)], taps)


def _negative_log_likelihood(ink: Ink, hues: np.ndarray) -> np.ndarray:
    """Twice the negative log likelihood of every hue. A rare ink is as likely as a common one."""
    (a, b), (_, c) = ink.spread + LEAST_SPREAD**2 * np.eye(2)
    area, way = a * c - b * b, STAIN - ink.hue

    def around(centre: np.ndarray) -> np.ndarray:
        x, y = hues[:, None] - centre[0], hues - centre[1]
        return (c * x * x + a * y * y - 2 * b * x * y) / area

    if ink.hue[0] > GAP / 4:  # A browned blue would pass through black.
        return around(ink.hue) + np.log(area)
    browned = [around(ink.hue + way * far / max(np.hypot(*way), far)) for far in BROWNING]
    return np.minimum(around(ink.hue), np.min(browned, axis=0) + BROWNING_COST) + np.log(area)


def _narrowest(ink: Ink) -> float:
    """The spread that noise causes. Blends and stains only widen it along one line."""
    (a, b), (_, c) = ink.spread
    return max((a + c) / 2 - np.hypot((a - c) / 2, b), 0) ** 0.5
