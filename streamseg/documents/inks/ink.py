"""What is kept of an ink."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamseg.documents.inks.colour import direction_of

USUAL_STRENGTH = 0.8
# A solid has a mark in every cell, and would outvote the lines, which are what is hard to judge.
SOLID_WIDTH, FEW_LINES = 16, 0.1  # pixels; of the marks


class Ink(NamedTuple):
    """`hue` and `strength` are the ink's own, and go into a model. The rest is of one page."""

    hue: tuple[float, float]
    strength: float | None = None  # the unblurred darkness of its strongest channel, if known
    depths: tuple[float, float] | None = None  # of its faint and its deep marks, as scanned
    width: float = 3.5  # of its strokes, as scanned
    share: float = 0.0  # of the marks that were sampled

    @classmethod
    def of(cls, marks: np.ndarray, strengths: np.ndarray, share: float = 0.0) -> Ink:
        """The ink that made these marks, whose unblurred darknesses in grey are `strengths`."""
        across, up = hue = np.median(marks["hue"], axis=0).tolist()
        if np.mean(lines := marks["width"] < SOLID_WIDTH) > FEW_LINES:
            marks, strengths = marks[lines], strengths[lines]
        faint, deep = np.quantile(marks["depth"], [0.15, 0.8]).tolist()
        width = float(np.median(marks["width"]))
        broad = strengths[marks["width"] >= width]  # Blur has taken least from these.
        strength = min(np.quantile(broad, 0.85) / direction_of(hue).mean(), 1.0)
        return cls((across, up), float(strength), (faint, deep), width, share)

    @property
    def darkness(self) -> np.ndarray:
        """In red, green and blue, where the ink covers the ground."""
        return direction_of(self.hue) * (self.strength or USUAL_STRENGTH)

    def colour(self, paper: np.ndarray) -> np.ndarray:
        """Its unblurred red, green and blue on this paper, from 0 to 1."""
        return paper * (1 - self.darkness)

    def blended(self, other: Ink, weight: float) -> Ink:
        """A step of a running mean over pages."""
        across, up = (self.hue + weight * np.subtract(other.hue, self.hue)).tolist()
        if self.strength is None or other.strength is None:
            return Ink((across, up), self.strength)
        return Ink((across, up), self.strength + weight * (other.strength - self.strength))


BLACK = Ink((0.0, 0.0), 0.9)
