"""Which hues belong to which class."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamseg.documents.hues import BINS, bin_centres
from streamseg.documents.inks import Scatter


class Palette(NamedTuple):
    classes: np.ndarray  # BINS × BINS: the class of each hue
    taps: tuple[int, int, int]  # the weights of what lies 0, 1 and 2 pixels away in a pixel's hue

    @classmethod
    def single(cls, label: int) -> Palette:
        return cls(np.full((1, 1), label, np.uint8), (1, 0, 0))


def palette_of(inks: Sequence[Scatter], classes: Sequence[int]) -> Palette:
    """Each hue goes to the class of the ink that is likeliest to have made it."""
    if len(set(classes)) < 2:
        return Palette.single(classes[0] if classes else 0)
    hues = bin_centres(np.moveaxis(np.indices((BINS, BINS)), 0, -1))
    surprises = [ink.surprise(hues) for ink in inks]
    # Clean, distinct inks are told apart by the pixel, and keep their colour where they cross.
    clearance = min(
        np.hypot(*(a.centre - b.centre)) / (0.005 + _narrowest(a) + _narrowest(b))
        for a, b in itertools.combinations(inks, 2)
    )
    taps = (6, 1, 0) if clearance > 8 else (2, 1, 0) if clearance > 5 else (2, 2, 1)
    return Palette(np.array(classes, np.uint8)[np.argmin(surprises, axis=0)], taps)


def _narrowest(ink: Scatter) -> float:
    """The spread that noise causes. Blends and stains only widen it along one line."""
    (a, b), (_, c) = ink.covariance
    return max((a + c) / 2 - np.hypot((a - c) / 2, b), 0) ** 0.5
