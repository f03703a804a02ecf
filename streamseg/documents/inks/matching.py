"""Which of a model's inks a page's inks are."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from streamseg.documents.inks.colour import leeway
from streamseg.documents.inks.ink import Ink

SAME_HUE = 0.14  # One ink's hue differs less than this from page to page.
OWN_INK = 0.3  # No stain or fading moves an ink's hue this far.
STRENGTH_WEIGHT = 0.25  # hue per log strength, in choosing among inks of one colour


def match(found: Sequence[Ink], known: Sequence[Ink]) -> list[int | None]:
    """For each found ink the index of the known one that it is, or None if it is unseen.

    Strength varies too much between pages to rule a match out. But two inks that one page tells
    apart share a class only if the model, being of version 1, knows no strength for it.
    """
    pairs = sorted(
        (_hue_distance(ink, other) + STRENGTH_WEIGHT * _strength_distance(ink, other), i, j)
        for i, ink in enumerate(found)
        for j, other in enumerate(known)
        if _hue_distance(ink, other) < SAME_HUE
    )
    matches: list[int | None] = [None] * len(found)
    for _, i, j in pairs:
        if matches[i] is None and j not in matches:
            matches[i] = j
    for _, i, j in pairs:
        if matches[i] is None and known[j].strength is None:
            matches[i] = j
    return matches


def absent(found: Sequence[Ink], known: Sequence[Ink]) -> list[int]:
    """The known inks that are unlike any found, so that even a dot of one can be recognised."""
    return [
        number
        for number, other in enumerate(known)
        if all(np.hypot(*np.subtract(ink.hue, other.hue)) > OWN_INK for ink in found)
    ]


def _hue_distance(ink: Ink, other: Ink) -> float:
    return float(np.hypot(*np.subtract(ink.hue, other.hue))) / leeway(ink.hue, other.hue)


def _strength_distance(ink: Ink, other: Ink) -> float:
    return float(abs(np.log(ink.darkness.max() / other.darkness.max())))
