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
from streamseg.documents.grids import interpolated
from streamseg.documents.ground import DARKEST_GROUND
from streamseg.documents.morphology import dilated, eroded, smoothed
from streamseg.documents.page import Page
from streamseg.documents.strokes import Strokes
from streamseg.documents.tones import Tones, tone_curve
from streamseg.geometry import Box
from streamseg.jit import kernel

NEARLY = 2.5  # logits; a mark that falls short of being ink by less than this is kept, paler
GROUND_RADIUS = 3  # blocks; with the smoothing, the ground then depends on no more than the halo
LEAST_GRAIN, MOST_GRAIN = 0.02, 0.06  # of the ground's light, that is taken for bare paper


class Cleaning(NamedTuple):
    """How one page is cleaned."""

    channels: int
    curve: np.ndarray  # the level of a stroke, for each level against a white ground
    tones: Tones | None
    dropped: np.ndarray  # for each of the page's inks, whether it is painted out

    @classmethod
    def of(
        cls, page: Page, channels: int, tones: Tones | None, dropped: Collection[bool]
    ) -> Cleaning:
        style = page.zones[0].style
        grain = np.clip(LEAST_GRAIN + style.grain, LEAST_GRAIN, MOST_GRAIN)
        curve = tone_curve(page.paper, 1 - style.contrast, 1 - grain)
        return cls(channels, curve, tones, np.array(dropped))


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
        ground, belief = _ground(strokes), _belief(strokes.logits)
        out[:] = positive
        multiply(out, place, 255 / ground, BLOCK * page.scale)
        if separated and cleaning.dropped.any():
            changed = painted_out(out, belief, separated, cleaning.dropped, page.scale, place)
            if cleaning.tones:
                under = interpolated(ground, BLOCK * page.scale, place)[:, changed]
                positive[:, changed] = under * out[:, changed] / 255 + 0.5
        _fade(out, _kept(belief, page.scale, place), cleaning.curve)
    if cleaning.tones:
        cleaning.tones.restore(out, positive, grounds, box)
    return _interleaved(out, cleaning.channels)


def _ground(strokes: Strokes) -> np.ndarray:
    """Each block's colour without its marks. A closing follows the edge of a shadow or a stain."""
    lightest = dilated(block_means(strokes.planes), GROUND_RADIUS).astype(np.float32)
    solid = eroded(block_means((strokes.logits > 0)[None] * np.uint8(255)) == 255, 1)
    np.maximum(lightest, strokes.ground[: len(lightest)], out=lightest, where=solid)
    return np.maximum(smoothed(eroded(lightest, GROUND_RADIUS)), DARKEST_GROUND)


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


def _kept(belief: np.ndarray, scale: int, place: Box) -> np.ndarray:
    """How much of each pixel's darkness stays, in 255ths: all on a stroke, and less beside it."""
    near = dilated(belief, 1)
    kept = np.maximum(smoothed(near.astype(np.uint16)), near)
    return (kept[place.slices] if scale == 1 else interpolated(kept, scale, place)).astype(np.uint8)


@kernel
def _fade(flat: np.ndarray, kept: np.ndarray, curve: np.ndarray) -> None:
    for plane in flat:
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
