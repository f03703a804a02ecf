"""Ink or not, for each pixel of a window of a page."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamseg.documents.features import BLOCK, LEVEL, block_means, features_of, is_plain
from streamseg.documents.flatten import WHITE, multiply
from streamseg.documents.grids import around, interpolated, nearest, shrunk
from streamseg.documents.ground import DARKEST_GROUND
from streamseg.documents.inference import STROKES
from streamseg.documents.morphology import dilated, smoothed
from streamseg.documents.page import CLEAR_MARK, NO_MARK, Page, Zone
from streamseg.documents.safeguards import broad_strokes, judged_together, keep_rules_and_bullets
from streamseg.geometry import Box, round_up
from streamseg.jit import kernel

STRIDE = 16  # The network takes whole squares of this many pixels.
REACH = 32  # pixels beyond which a window's edge hardly shows
FRINGE = 2  # pixels beside a stroke that its blur darkens
BARE_RADIUS = 4  # blocks
SURVEY_WEIGHT = np.float32(0.003)  # against a window's own bare blocks


class Strokes(NamedTuple):
    """A window at the page's `scale`, grown to whole blocks."""

    box: Box  # in the image's own pixels
    planes: np.ndarray  # as a positive, whatever the polarity of each part
    ground: np.ndarray  # RGB for each block, as the survey gives it
    logits: np.ndarray  # of each pixel's being ink


def find_strokes(page: Page, planes: np.ndarray, box: Box) -> Strokes:
    """`planes` hold `box`."""
    if page.scale > 1:
        planes = (shrunk(planes, page.scale) + 0.5).astype(np.uint8)
    shape = [round_up(size, BLOCK) for size in planes.shape[1:]]
    if any(spare := [want - has for want, has in zip(shape, planes.shape[1:], strict=True)]):
        planes = np.pad(planes, [(0, 0), (0, spare[0]), (0, spare[1])], "edge")
    box = Box.of((shape[0] * page.scale, shape[1] * page.scale)).moved(box.top, box.left)
    zones = [zone for zone in page.zones if around(zone.cells, page.survey_side, box).any()]
    found, *others = (_in_zone(page, zone, planes, box) for zone in zones)
    for zone, other in zip(zones[1:], others, strict=True):
        own = nearest(zone.cells, page.survey_side, box, BLOCK * page.scale)
        pixels = own.repeat(BLOCK, 0).repeat(BLOCK, 1)
        found = Strokes(
            box,
            np.where(pixels, other.planes, found.planes),
            np.where(own, other.ground, found.ground),
            np.where(pixels, other.logits, found.logits),
        )
    if (doubt := nearest(page.doubt, page.layout_side, box, BLOCK * page.scale)).any():
        found.logits[:] -= doubt.repeat(BLOCK, 0).repeat(BLOCK, 1)
    return found


def ground_under(strokes: Strokes) -> np.ndarray:
    """Each block's colour without its marks, fills and shadows included, from the bare blocks near.

    Where there are none, as in a solid, it is the survey's.
    """
    bare = block_means(dilated(strokes.logits > 0, FRINGE)[None] * np.uint8(255)) == 0
    weights = smoothed(bare.astype(np.float32), BARE_RADIUS) + SURVEY_WEIGHT
    sums = smoothed((block_means(strokes.planes) * bare).astype(np.float32), BARE_RADIUS)
    return (sums + SURVEY_WEIGHT * strokes.ground[: len(sums)]) / weights


def flattened_window(strokes: Strokes) -> np.ndarray:
    """The planes divided by their ground, so that this is WHITE."""
    flat, gains = strokes.planes.copy(), WHITE / np.maximum(ground_under(strokes), DARKEST_GROUND)
    multiply(flat, Box.of(strokes.logits.shape), gains, BLOCK)
    return flat


def _in_zone(page: Page, zone: Zone, planes: np.ndarray, box: Box) -> Strokes:
    """The whole window, as if it all had the zone's polarity."""
    step, planes = BLOCK * page.scale, ~planes if zone.negative else planes
    ground = interpolated(zone.ground, page.survey_side, box, step)
    hint = interpolated(zone.hint, page.survey_side, box, step)
    clear = nearest(page.doubt, page.layout_side, box, step) == 0
    hint[broad_strokes(block_means(planes), ground) & clear] = 1
    features = features_of(planes, ground, hint, zone.style)
    if is_plain(features) or (around(page.doubt, page.layout_side, box) == NO_MARK).all():
        return Strokes(box, planes, ground, np.full(planes.shape[1:], -NO_MARK, np.float32))
    if zone is not page.zones[0]:  # The hue of lettering in reverse is its ground's, not its own.
        planes, ground = planes[[len(planes) // 2] * len(planes)], ground[[1] * 3]
    rows, columns = hint.shape
    if any(spare := [-size % (STRIDE // BLOCK) for size in hint.shape]):
        features = np.pad(features, [(0, 0), (0, spare[0]), (0, spare[1])])
    logits = _pixels_of(page.weights.run(STROKES, features), rows, columns)
    darkness = _pixels_of(features, rows, columns) * np.float32(zone.style.contrast)
    if zone.style.is_faint or zone.style.is_stained:
        logits = judged_together(logits, darkness, zone.style)
    keep_rules_and_bullets(logits, darkness, features[LEVEL, :rows, :columns])
    if min(logits.shape) < STRIDE:  # In a sliver, the network sees mostly padding.
        logits -= CLEAR_MARK
    return Strokes(box, planes, ground, logits)


@kernel
def _pixels_of(blocks: np.ndarray, rows: int, columns: int) -> np.ndarray:
    pixels = np.empty((BLOCK * rows, BLOCK * columns), np.float32)
    for y in range(len(pixels)):
        row, first, out = y // BLOCK, y % BLOCK * BLOCK, pixels[y]
        for column in range(columns):
            for x in range(BLOCK):
                out[BLOCK * column + x] = blocks[first + x, row, column]
    return pixels
