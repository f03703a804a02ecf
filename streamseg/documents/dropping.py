"""Paints inks out of a window, and mends the strokes that they crossed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamseg.documents.grids import interpolated, nearest
from streamseg.documents.inks import Ink
from streamseg.documents.morphology import dilated, smoothed
from streamseg.geometry import Box

SPILL = 3  # pixels beside a stroke that take on its colour, through blur and JPEG
GHOST = 8  # pixels beside a dropped stroke in which a doubtful mark is a part of it
LEAK = 0.1  # of the ground's light, which noise takes from any channel
# A mended stroke's cover keeps within these multiples of its blurred outline, and of its ink.
THINNEST, THICKEST, DEEPEST = 0.3, 2.5, 1.3


class Separated(NamedTuple):
    """The inks of a window, at the page's scale."""

    inks: tuple[Ink, ...]
    top: np.ndarray  # the topmost of each pixel, from 1
    bits: np.ndarray  # the set of them all


def painted_out(
    flat: np.ndarray,
    belief: np.ndarray,
    separated: Separated,
    dropped: np.ndarray,
    scale: int,
    place: Box,
) -> np.ndarray:
    """Take the `dropped` inks from a window's `belief`, and from `flat`, which holds its `place`.

    `flat` is against a white ground. Returns which of its pixels have changed.
    """
    inks, top, bits = separated
    is_dropped = np.array([False, *dropped])
    gone, stays = top * is_dropped[top], top * ~is_dropped[top]
    for number in range(len(inks)):
        layer = gone if dropped[number] else stays
        layer[(layer == 0) & (bits >> number & 1 > 0)] = 1 + number
    belief[dilated(gone > 0, GHOST) & (stays == 0)] = 0
    changed, under, own = (
        nearest(plane, scale, place) for plane in (dilated(gone, SPILL), dilated(stays, 2), stays)
    )
    mended = (changed > 0) & (under > 0)
    darkness = 1 - flat[:, mended] / np.float32(255)
    flat[:, changed > 0] = 255
    if not mended.any():
        return changed > 0
    over, outline = (_blurred(layer, scale, place)[mended] for layer in (gone, stays))
    colours = np.array([ink.darkness for ink in inks], np.float32).T
    colours = colours if len(flat) == 3 else colours.mean(axis=0, keepdims=True)
    kept = np.where(own > 0, own, under)[mended] - 1
    theirs, ours = colours[:, changed[mended] - 1], colours[:, kept]
    # The kept ink is measured in the channel where the dropped one hides it least.
    clearest = np.argmax(ours / (theirs + LEAK), axis=0)[None]
    seen, veil, full = (np.take_along_axis(a, clearest, 0)[0] for a in (darkness, theirs, ours))
    veil *= over
    cover = (seen - veil) / np.maximum(full * (1 - veil), LEAK)
    cover = cover.clip(THINNEST * outline, np.minimum(THICKEST * outline, DEEPEST))
    flat[:, mended] = 255.5 - 255 * np.minimum(ours * cover, 1)
    return changed > 0


def _blurred(layer: np.ndarray, scale: int, place: Box) -> np.ndarray:
    """The share of each pixel that the layer's strokes would cover in a scan."""
    return interpolated(smoothed((layer > 0).view(np.uint8)), scale, place)
