"""A tile of the page on white.

On paper, each pixel is divided by its ground, and then faded out by its distance from a stroke. So
a stroke has the scan's own soft edge. Fills and pictures are only divided by the paper around them.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from streamseg.documents.dropping import Separated, painted_out
from streamseg.documents.features import BLOCK, block_means
from streamseg.documents.flatten import multiply
from streamseg.documents.grids import around, interpolated, nearest
from streamseg.documents.ground import DARKEST_GROUND
from streamseg.documents.morphology import dilated, eroded, padded, smoothed
from streamseg.documents.page import Page
from streamseg.documents.strokes import Strokes
from streamseg.documents.tones import Tones, stroke_curves
from streamseg.geometry import Box
from streamseg.jit import kernel

NEARLY = 2.5  # logits; a mark that falls short of being ink by less than this is kept, paler
GROUND_RADIUS = 3  # blocks; with the smoothing, the ground then depends on no more than the halo
BOLD_RADIUS = 3  # blocks around one that is all ink, in which strokes are taken to be broad
EDGE = 3  # cells of the layout
LEAST_GRAIN, MOST_GRAIN = 0.02, 0.06  # of the ground's light, that is taken for bare paper


class Cleaning(NamedTuple):
    """How one page is cleaned."""

    channels: int
    curves: (
        np.ndarray
    )  # in R, G and B: the level of a stroke, for each level against a white ground
    tones: Tones | None
    dropped: np.ndarray  # for each of the page's inks, whether it is painted out
    edge: np.ndarray  # by cell of the layout: where a doubtful mark is only the sheet's own edge

    @classmethod
    def of(
        cls, page: Page, channels: int, tones: Tones | None, dropped: Collection[bool]
    ) -> Cleaning:
        style = page.zones[0].style
        grain = np.clip(LEAST_GRAIN + style.grain, LEAST_GRAIN, MOST_GRAIN)
        curves = stroke_curves(page.paper, 1 - style.contrast, 1 - grain)
        outside = page.surround.offset > 0.5 if page.surround else np.zeros(page.tints.shape, bool)
        return cls(channels, curves, tones, np.array(dropped), dilated(outside, EDGE))


def cleaned_bitonal(cleaning: Cleaning, inked: np.ndarray) -> np.ndarray:
    page = np.where(inked & ~cleaning.dropped[0], np.uint8(0), np.uint8(255))
    return page[..., None].repeat(cleaning.channels, 2)


def cleaned(
    cleaning: Cleaning,
    page: Page,
    box: Box,
    planes: np.ndarray,
    grounds: np.ndarray,
    strokes: Strokes,
    separated: Separated | None,
) -> np.ndarray:
    """Rows × columns × channels of `box`, which `planes` and the labels of its `grounds` hold."""
    place = box.moved(-strokes.box.top, -strokes.box.left)
    positive = ~planes if page.negative else planes.copy()
    out = np.full((len(planes), *box.shape), 255, np.uint8)
    if strokes.logits.max() > -NEARLY:
        inked = block_means((strokes.logits > 0)[None] * np.uint8(255))
        ground, belief = _ground(strokes, inked), _belief(strokes.logits)
        if around(cleaning.edge, page.layout_side, strokes.box).any():
            at_edge = nearest(cleaning.edge, page.layout_side, strokes.box, page.scale)
            belief *= ~at_edge | (strokes.logits > 0)
        if page.scale == 1:
            bold = dilated(inked[0] == 255, BOLD_RADIUS).repeat(BLOCK, 1)
            _smooth(padded(strokes.planes, 1), bold, place.top, place.left, out)
        else:  # Its edges are soft already.
            bold, out[:] = np.zeros((len(inked[0]), belief.shape[1]), bool), positive
        multiply(out, place, 255 / ground, BLOCK * page.scale)
        if separated and cleaning.dropped.any():
            changed = painted_out(out, belief, separated, cleaning.dropped, page.scale, place)
            if cleaning.tones:
                under = interpolated(ground, BLOCK * page.scale, place)[:, changed]
                positive[:, changed] = under * out[:, changed] / 255 + 0.5
        _fade(out, _kept(belief, bold, page.scale, place), cleaning.curves)
    if cleaning.tones:
        cleaning.tones.restore(out, positive, grounds, box)
    return _interleaved(out, cleaning.channels)


def _ground(strokes: Strokes, inked: np.ndarray) -> np.ndarray:
    """Each block's colour without its marks. A closing follows the edge of a shadow or a stain."""
    lightest = dilated(block_means(strokes.planes), GROUND_RADIUS).astype(np.float32)
    hidden = eroded(inked > 0, GROUND_RADIUS)
    np.maximum(lightest, strokes.ground[: len(lightest)], out=lightest, where=hidden)
    return np.maximum(smoothed(eroded(lightest, GROUND_RADIUS)), DARKEST_GROUND)


@kernel
def _smooth(wider: np.ndarray, bold: np.ndarray, top: int, left: int, out: np.ndarray) -> None:
    """Take the grain from broad strokes. `wider` has a margin of 1, and `bold` a row a block."""
    width = out.shape[2]
    sums = np.empty(width + 2, np.uint16)
    for channel in range(len(out)):
        for y in range(out.shape[1]):
            rows, is_bold = wider[channel, top + y :], bold[(top + y) // BLOCK, left:]
            above, line, below = rows[0, left:], rows[1, left:], rows[2, left:]
            for x in range(width + 2):
                sums[x] = above[x] + 2 * line[x] + below[x]
            pixels = out[channel, y]
            for x in range(width):
                mean, own = np.uint16(sums[x] + 2 * sums[x + 1] + sums[x + 2] + 8) >> 4, line[x + 1]
                pixels[x] = mean if is_bold[x] else own


@kernel
def _belief(logits: np.ndarray) -> np.ndarray:
    """255 on ink, falling to 0 on what is surely none."""
    belief = np.empty(logits.shape, np.uint8)
    for y in range(len(logits)):
        line, out = logits[y], belief[y]
        for x in range(line.size):
            share = min(max(line[x] * np.float32(1 / NEARLY) + np.float32(1), 0), 1)
            out[x] = np.int32(np.float32(255) * share * share)
    return belief


def _kept(belief: np.ndarray, bold: np.ndarray, scale: int, place: Box) -> np.ndarray:
    """How much of each pixel's darkness stays, in 255ths: all on a stroke, and less beside it."""
    near = np.where(bold.repeat(BLOCK, 0), belief, dilated(belief, 1))
    kept = np.maximum(smoothed(near.astype(np.uint16)), near)
    return (kept[place.slices] if scale == 1 else interpolated(kept, scale, place)).astype(np.uint8)


@kernel
def _fade(flat: np.ndarray, kept: np.ndarray, curves: np.ndarray) -> None:
    for channel in range(len(flat)):
        plane, curve = flat[channel], curves[channel]
        for y in range(len(kept)):
            line, shares = plane[y], kept[y]
            for x in range(line.size):
                line[x] = 255 - np.uint32((255 - curve[line[x]]) * shares[x] + 127) // 255


@kernel
def _interleaved(planes: np.ndarray, channels: int) -> np.ndarray:
    red, green, blue = planes[0].ravel(), planes[len(planes) // 2].ravel(), planes[-1].ravel()
    pixels = np.empty(red.size * channels, np.uint8)
    if channels == 3:
        for i in range(red.size):
            pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2] = red[i], green[i], blue[i]
    else:
        for i in range(red.size):  # The luma of ITU-R BT.601.
            pixels[i] = np.uint32(77 * red[i] + 150 * green[i] + 29 * blue[i] + 128) >> 8
    return pixels.reshape(planes.shape[1], planes.shape[2], channels)
