"""The inks of a page, from a sample of its marks: first their colours, then shades of each."""

from __future__ import annotations

import numpy as np

from streamseg.documents.inks.hues import HUE_GAP, hues_of
from streamseg.documents.inks.ink import Ink
from streamseg.documents.inks.marks import blur_of, strengths_of
from streamseg.documents.inks.shades import shades_of
from streamseg.geometry import ceil_div

MOST_INKS = 12
TYPICAL = 0.25  # of the way to the next colour
MOST_MARKS = 40_000


def learn(marks: np.ndarray) -> list[Ink]:
    """The inks that made these marks, the most used first. Strokes no darker than their ground
    leave no marks, so there may be none."""
    if not len(marks):
        return []
    marks = marks[:: ceil_div(len(marks), MOST_MARKS)]
    blur, inks = blur_of(marks), []
    hues = np.array(hues_of(marks))
    distances = np.array([np.linalg.norm(marks["hue"] - hue, axis=1) for hue in hues])
    owners = distances.argmin(axis=0)
    for number in np.unique(owners):
        own, distance = marks[owners == number], distances[number, owners == number]
        # Blends with other inks count for an ink's share, but not for its colour.
        gaps = np.linalg.norm(np.delete(hues, number, axis=0) - hues[number], axis=1)
        reach = min(1.5 * HUE_GAP, TYPICAL * gaps.min(initial=np.inf))
        typical = own[distance <= max(reach, distance.min())]
        for shade in shades_of(typical, blur):
            share = len(own) / len(marks) * len(shade) / len(typical)
            inks.append(Ink.of(shade, strengths_of(shade, blur), share))
    return sorted(inks, key=lambda ink: -ink.share)[:MOST_INKS]
