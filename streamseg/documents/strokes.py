"""Ink or not, for each pixel of a window of a page."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamseg.documents.features import (
    BLOCK,
    LEVEL,
    PIXELS,
    block_means,
    features_of,
    may_be_marked,
)
from streamseg.documents.flatten import WHITE, multiply
from streamseg.documents.grids import around, interpolated, nearest, shrunk
from streamseg.documents.ground import DARKEST_GROUND
from streamseg.documents.inference import STROKES
from streamseg.documents.morphology import dilated, smoothed
from streamseg.documents.page import CLEAR_MARK, NO_MARK, Page, Zone
from streamseg.documents.rules import PLAIN_DARKNESS, keep_rules_and_bullets
from streamseg.documents.safeguards import (
    broad_strokes,
    doubt_soft_marks,
    favour_rubrics,
    judged_together,
)
from streamseg.geometry import Box, round_up
from streamseg.jit import kernel

STRIDE = 16  # The network takes whole squares of this many pixels.
REACH = 32  # pixels beyond which a window's edge hardly shows
FRINGE = 2  # pixels beside a stroke that its blur darkens
BARE_RADIUS = 4  # blocks
OUTLINE_MARGIN = 4  # blocks
BESIDE_SOLID = 0.75  # of the ground's light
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
    doubt, means = nearest(page.doubt, page.layout_side, box, step), block_means(planes)
    logits = np.full(planes.shape[1:], -NO_MARK, np.float32)
    if (doubt == NO_MARK).all():
        return Strokes(box, planes, ground, logits)
    # Beside the surround or a picture, anything so broad and dark is more likely a part of that.
    hint[broad_strokes(means, ground) & (dilated(doubt, OUTLINE_MARGIN) == 0)] = 1
    # The survey's solids spill over their edges, where they would make ink of show-through.
    hint[(hint > 0) & (means > BESIDE_SOLID * ground[: len(means)]).all(axis=0)] = 0
    features = features_of(planes, means, ground, hint, zone.style)
    if (blocks := _around(may_be_marked(features) & (doubt < NO_MARK))) is None:
        return Strokes(box, planes, ground, logits)
    if zone is not page.zones[0]:  # The hue of lettering in reverse is its ground's, not its own.
        planes, ground = planes[[len(planes) // 2] * len(planes)], ground[[1] * 3]
    features, pixels = features[:, *blocks.slices], logits[*blocks.enlarged(BLOCK).slices]
    judged = page.weights.run(STROKES, _in_whole_strides(features))
    palest, deepest = (zone.style.contrast * of(features[:PIXELS], 0) for of in (np.min, np.max))
    unpadded, steps = judged[:, *Box.of(blocks.shape).slices], deepest - palest
    doubt_soft_marks(unpadded, steps, zone.style)
    if len(planes) > 1 and not zone.negative:
        tint = means[:2, *blocks.slices] / page.paper[:2, None, None].astype(np.float32)
        favour_rubrics(unpadded, steps, tint)
    _unblock(judged, blocks, logits)
    if zone.style.is_faint or zone.style.is_stained:
        pixels[:] = judged_together(pixels, _darkness_of(features, zone), zone.style)
    if blocks := _around((palest > PLAIN_DARKNESS) & (pixels[1::BLOCK, 1::BLOCK] <= 0)):
        features, pixels = features[:, *blocks.slices], pixels[blocks.enlarged(BLOCK).slices]
        keep_rules_and_bullets(pixels, _darkness_of(features, zone), features[LEVEL])
    if min(logits.shape) < STRIDE:  # In a sliver, the network sees mostly padding.
        logits -= 2 * CLEAR_MARK
    return Strokes(box, planes, ground, logits)


def _darkness_of(features: np.ndarray, zone: Zone) -> np.ndarray:
    blocks = Box.of(features.shape[1:])
    darkness = np.empty(blocks.enlarged(BLOCK).shape, np.float32)
    _unblock(features[:PIXELS] * np.float32(zone.style.contrast), blocks, darkness)
    return darkness


def _around(marked: np.ndarray) -> Box | None:
    """The blocks that the network must see, so that it is spared margins and surround."""
    rows, columns = (np.flatnonzero(marked.any(axis)).tolist() for axis in (1, 0))
    if not rows:
        return None
    stride, tight = STRIDE // BLOCK, Box(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1)
    wider = tight.with_halo(REACH // BLOCK, marked.shape)
    return wider.reduced(stride).enlarged(stride) & Box.of(marked.shape)


def _in_whole_strides(features: np.ndarray) -> np.ndarray:
    if any(spare := [-size % (STRIDE // BLOCK) for size in features.shape[1:]]):
        return np.pad(features, [(0, 0), (0, spare[0]), (0, spare[1])])
    return np.ascontiguousarray(features)


def _unblock(values: np.ndarray, blocks: Box, pixels: np.ndarray) -> None:
    """Lay the first 16 `values` of each of these `blocks` out as its pixels."""
    _shuffle(values, blocks.top, blocks.left, *blocks.shape, pixels)


@kernel
def _shuffle(
    values: np.ndarray, top: int, left: int, rows: int, columns: int, pixels: np.ndarray
) -> None:
    for y in range(BLOCK * rows):
        row, first, out = y // BLOCK, y % BLOCK * BLOCK, pixels[BLOCK * top + y, BLOCK * left :]
        for column in range(columns):
            for x in range(BLOCK):
                out[BLOCK * column + x] = values[first + x, row, column]
