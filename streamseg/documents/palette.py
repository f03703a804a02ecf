"""Which hues belong to which class."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamseg.documents.hues import BINS, bin_centres
from streamseg.documents.inks import LEAST_SPREAD, Ink


class Palette(NamedTuple):
    classes: np.ndarray  # BINS × BINS: the class of each hue
    taps: tuple[int, int, int]  # the weights of ink 0, 1 and 2 pixels away in a pixel's hue

    @classmethod
    def single(cls, label: int) -> Palette:
        return cls(np.full((1, 1), label, np.uint8), (1, 0, 0))


def palette_of(inks: Sequence[Ink], classes: Sequence[int]) -> Palette:
    """Each hue goes to the ink that is nearest, counting in that ink's own spread."""
    if len(set(classes)) < 2:
        return Palette.single(classes[0] if classes else 0)
    hues = bin_centres(np.moveaxis(np.indices((BINS, BINS)), 0, -1))
    distances = []
    for ink in inks:
        offsets, precision = hues - ink.hue, np.linalg.inv(ink.spread + LEAST_SPREAD**2 * np.eye(2))
        distances.append(np.einsum("...i,ij,...j", offsets, precision, offsets))
    # Clean, distinct inks are told apart by the pixel, and keep their colour where they cross.
    clearance = min(
        np.hypot(*(a.hue - b.hue)) / (0.005 + np.linalg.eigvalsh(a.spread + b.spread)[0] ** 0.5)
        for a, b in itertools.combinations(inks, 2)
    )
    taps = (6, 1, 0) if clearance > 10 else (2, 1, 0) if clearance > 6 else (2, 2, 1)
    return Palette(np.array(classes, np.uint8)[np.argmin(distances, axis=0)], taps)
