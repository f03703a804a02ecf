"""Ink or not, for each pixel of a window of a page."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamseg.documents.features import BLOCK, PIXELS, features_of
from streamseg.documents.grids import around, interpolated, nearest, shrunk
from streamseg.documents.inference import STROKES
from streamseg.documents.new_page import Page, Zone
from streamseg.geometry import Box, round_up
from streamseg.jit import kernel

STRIDE = 16  # The network takes whole squares of this many pixels.
REACH = 32  # pixels beyond which a window's edge hardly shows
PLAIN = 0.06  # of the page's contrast; a window with nothing darker is not shown to the network
NO_INK = -16.0  # a logit


class Strokes(NamedTuple):
    """A window at the page's `scale`, grown to whole squares of STRIDE."""

    box: Box  # in the image's own pixels
    planes: np.ndarray  # as a positive, whatever the polarity of each part
    ground: np.ndarray  # RGB for each block, as the survey gives it
    logits: np.ndarray  # of each pixel's being ink


def find_strokes(page: Page, planes: np.ndarray, valid: np.ndarray | None, box: Box) -> Strokes:
    """`planes` hold `box`, whose corner lies on a multiple of STRIDE × the page's scale."""
    if valid is not None and not valid.all():
        zone = page.zones[0]
        ground = nearest(zone.ground[-len(planes) :], page.survey_side, box)
        planes = np.where(valid, planes, ~ground if zone.negative else ground)
    if page.scale > 1:
        planes = (shrunk(planes, page.scale) + 0.5).astype(np.uint8)
    shape = [round_up(size, STRIDE) for size in planes.shape[1:]]
    if spare := [want - has for want, has in zip(shape, planes.shape[1:], strict=True)]:
        planes = np.pad(planes, [(0, 0), (0, spare[0]), (0, spare[1])], "edge")
    box = Box.of((shape[0] * page.scale, shape[1] * page.scale)).moved(box.top, box.left)
    zones = [zone for zone in page.zones if around(zone.cells, page.layout_side, box).any()]
    found, *others = (_in_zone(page, zone, planes, box) for zone in zones)
    for zone, other in zip(zones[1:], others, strict=True):
        own = nearest(zone.cells, page.layout_side, box, BLOCK * page.scale)
        pixels = own.repeat(BLOCK, 0).repeat(BLOCK, 1)
        found = Strokes(
            box,
            np.where(pixels, other.planes, found.planes),
            np.where(own, other.ground, found.ground),
            np.where(pixels, other.logits, found.logits),
        )
    return found


def _in_zone(page: Page, zone: Zone, planes: np.ndarray, box: Box) -> Strokes:
    """The whole window, as if it all had the zone's polarity."""
    step, planes = BLOCK * page.scale, ~planes if zone.negative else planes
    ground = interpolated(zone.ground, page.survey_side, box, step)
    hint = interpolated(page.hint, page.layout_side, box, step)
    features = features_of(planes, ground, hint, zone.style)
    return Strokes(box, planes, ground, _pixels_of(page.weights.run(STROKES, features)))


@kernel
def _pixels_of(blocks: np.ndarray) -> np.ndarray:
    _, rows, columns = blocks.shape
    pixels = np.empty((BLOCK * rows, BLOCK * columns), np.float32)
    for y in range(len(pixels)):
        row, first, out = y // BLOCK, y % BLOCK * BLOCK, pixels[y]
        for column in range(columns):
            for x in range(BLOCK):
                out[BLOCK * column + x] = blocks[first + x, row, column]
    return pixels
