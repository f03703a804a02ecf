"""The large parts of a page, as the layout network sees them in its thumbnail."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import numpy as np

from streamseg.documents.grids import around, interpolated, shrunk
from streamseg.documents.ground import VEIL
from streamseg.documents.inference import LAYOUT, Weights
from streamseg.documents.morphology import (
    closed,
    components,
    dilated,
    eroded,
    on_border,
    opened,
    smoothed,
)
from streamseg.geometry import Box

CELL = 2  # pixels of the thumbnail
LAYOUT_FEATURES = 8
STRIDE = 4  # The network takes whole squares of this many.
SURE = 0.8  # A region counts only if a good part of it is this likely.
POSSIBLE = 0.3  # A fill or a picture takes in whatever beside it is this likely.
WALL = 0.12  # the least step, in the logarithm of the light, that parts two areas
# Two parts may meet without a wall. So no sure cell is overruled, nor a divided area pooled.
PULL, SPLIT = 0.45, 0.3
BED_DARKNESS, BED_MARK = 0.5, 0.08  # in the logarithm of the light
LID = 245  # levels
BED_SPECKS = 0.002  # of its cells
SURE_SHARE = 0.25
FAINTEST_FILL, VIVID, BRIGHT = 0.06, 0.2, 0.6  # in the logarithm of the light
LARGEST_GAP = 0.2  # of a picture; a larger hole in it may be a page that it frames
SMALLEST_PAGE = 32  # pixels of the thumbnail; a narrower image is all paper
SMALLEST_PANEL, SMALLEST_FILL, LARGE_FILL, SMALLEST_PICTURE = 30, 60, 150, 150  # cells
BROAD_FILL = 600  # cells
BOXY, SKEWS = 0.88, np.radians(np.arange(-5, 5.1, 0.25))  # An oval fills 0.79 of its box.
LARGEST_HOLE = 0.02  # of the image; a larger part of the surround must reach its border
LEAST_PAGE = 0.02  # of the image
RIM = 2  # cells by which the network may miss an outline
FAINTEST_OUTLINE = 8  # levels; a fainter step does not move an outline


class Layout(NamedTuple):
    """Each array has a value for each cell: a probability as the network gives it, or a mask."""

    surround: np.ndarray
    fill: np.ndarray
    picture: np.ndarray
    negative: np.ndarray  # where marks are lighter than their ground
    solid: np.ndarray  # ink that is too broad to be known from close by


class Region(NamedTuple):
    """A part of the page whose outline follows the pixels, by a guided filter.

    A pixel is inside where `slope` × its grey + `offset` passes a half.
    """

    side: int  # of a cell, in pixels
    slope: np.ndarray
    offset: np.ndarray

    @classmethod
    def of(cls, mask: np.ndarray, levels: np.ndarray, side: int) -> Region | None:
        if not mask.any():
            return None
        share, mean = smoothed(mask.astype(np.float32), RIM), smoothed(levels, RIM)
        variance = (smoothed(levels**2, RIM) - mean**2).clip(0)
        slope = (smoothed(mask * levels, RIM) - share * mean) / (variance + FAINTEST_OUTLINE**2)
        slope *= dilated(mask, RIM) & ~eroded(mask, RIM)
        return cls(side, smoothed(slope), smoothed(share - slope * mean))

    def pixels(self, box: Box, planes: np.ndarray) -> np.ndarray | bool:
        """Which pixels of `box` are inside, or one answer for them all."""
        if not around(self.slope, self.side, box).any():
            inside = around(self.offset, self.side, box) > 0.5
            if inside.all() or not inside.any():
                return bool(inside.all())
        slope, offset = (interpolated(grid, self.side, box) for grid in self[1:])
        slope *= reduce(np.add, planes[1:], planes[0].astype(np.uint16))
        return slope > (0.5 - offset) * len(planes)


def layout_features(thumbnail: np.ndarray) -> np.ndarray:
    """The network's input: colour, fine detail, and the ground against the paper."""
    red, green, blue = thumbnail / np.float32(255)
    level, ground = (red + blue) / 4 + green / 2, closed(thumbnail, 2) + np.float32(VEIL)
    marks = 1 - (thumbnail[1] + np.float32(VEIL)) / ground[1]
    # The paper is the light ground that bears the marks.
    sample = ground[:, ::6, ::6].reshape(3, -1)
    weights = (smoothed(marks[::2, ::2])[::3, ::3].ravel() + 0.02) * sample[1] ** 2
    order = np.argsort(sample[1], kind="stable")
    ranks = np.cumsum(weights[order]) / weights.sum()
    paper = sample[:, order[np.searchsorted(ranks, 0.4) : np.searchsorted(ranks, 0.7) + 1]].mean(1)
    tint = np.log(ground / paper[:, None, None])
    colour = [
        3 * level - 1.5,
        6 * (level - smoothed(level, 2)),
        3 * (red - blue),
        4 * (green - level),
    ]
    against = np.tanh([3 * tint[1], 4 * (tint[0] - tint[2]), 3 * (2 * tint[1] - tint[0] - tint[2])])
    return np.array([*colour, 3 * marks, *(1.5 * against)], np.float32)


def probabilities(thumbnail: np.ndarray, weights: Weights) -> Layout:
    rows, columns = (-(-size // CELL) for size in thumbnail.shape[1:])
    if min(thumbnail.shape[1:]) < SMALLEST_PAGE:
        return Layout(*np.zeros((len(Layout._fields), rows, columns), np.float32))
    spare = [(0, 0), *((0, -size % STRIDE) for size in thumbnail.shape[1:])]
    logits = weights.run(LAYOUT, layout_features(np.pad(thumbnail, spare, "edge")))
    return Layout(*(0.5 + 0.5 * np.tanh(logits[:, :rows, :columns] / 2)))


def log_ground(thumbnail: np.ndarray) -> np.ndarray:
    """Each cell's colour without its marks, as the logarithm of the light."""
    return np.log(shrunk(closed(thumbnail, 2), CELL) + np.float32(2 * VEIL))


def pooled(likely: Layout, thumbnail: np.ndarray) -> Layout:
    """An area of one even colour is one part of the page, so its cells share their opinions."""
    ground = log_ground(thumbnail)
    even = (dilated(ground, 1) - eroded(ground, 1)).max(axis=0) < WALL
    areas = components(even)
    size = np.maximum(np.bincount(areas.ravel()), 1)

    def shared(own: np.ndarray) -> np.ndarray:
        mean = (np.bincount(areas.ravel(), own.ravel()) / size)[areas]
        spread = np.sqrt(np.bincount(areas.ravel(), (own - mean).ravel() ** 2) / size)[areas]
        return np.where(even & (spread < SPLIT), mean.clip(own - PULL, own + PULL), own)

    common = Layout(*map(shared, likely))
    marked = even & (ground[1] - np.log(shrunk(thumbnail[1], CELL) + 2 * VEIL) > BED_MARK)
    bed = dilated(_plain_bed(areas, ground, marked, common), 1)
    return common._replace(surround=np.maximum(common.surround, bed), solid=likely.solid)


def _plain_bed(
    areas: np.ndarray, ground: np.ndarray, marked: np.ndarray, likely: Layout
) -> np.ndarray:
    """A dark bed or a white lid along much of the border, if it has nothing at all on it."""
    contact = np.bincount(on_border(areas), minlength=2)
    bed = np.zeros(areas.shape, bool)
    for number in 1 + np.flatnonzero(contact[1:] > min(areas.shape)):
        area = areas == number
        rest = components(~area)
        sizes = np.bincount(rest.ravel(), minlength=2)[1:]
        specks = sizes.sum() - sizes.max() + np.count_nonzero(marked & area)
        if sizes.any() and specks < BED_SPECKS * area.sum():
            colour, paper = ground[:, area].mean(axis=1), np.median(ground[1, ~area])
            is_lid = colour[1] > max(paper + WALL, np.log(LID + 2 * VEIL))
            is_lid &= (likely.picture + likely.fill + likely.solid)[~area].mean() < POSSIBLE
            is_bed = is_lid or colour[1] < paper - BED_DARKNESS
            bed |= area & (is_bed and np.ptp(colour) < 2 * WALL)
    return bed


def decide(likely: Layout, surround: np.ndarray) -> Layout:
    """Masks of the regions that are beyond doubt. The rest is paper, where every mark is kept."""
    picture = without_holes(_sure(likely.picture * ~surround, SMALLEST_PICTURE, extent=POSSIBLE))
    sheet = ~surround & ~picture
    # Whatever is in doubt has the polarity of most of the sheet.
    mostly = is_mostly(likely.negative > 0.5, sheet)
    other = _sure(np.abs(likely.negative - mostly) * ~surround, SMALLEST_PANEL)
    fill = _sure(likely.fill * sheet, SMALLEST_FILL)
    fill |= _sure(likely.fill * sheet, LARGE_FILL, 0.5, POSSIBLE)  # It hides no mark.
    return Layout(surround, fill, picture, other ^ mostly, (likely.solid > 0.5) & sheet)


def tinted(parts: Layout, colours: np.ndarray, paper: np.ndarray, bare: np.ndarray) -> np.ndarray:
    """The fills: those found that are not the paper's colour, and any that no stain could have."""
    red, green, blue = tint = np.log((colours + np.float32(VEIL)) / (paper[:, None, None] + VEIL))
    # Stains and shadows run from grey to brown.
    vivid = np.maximum(blue - np.minimum(red, green), green - red) > VIVID
    vivid |= (red > -FAINTEST_FILL) & (blue < -BRIGHT)  # A brown so deep would be dark in red too.
    fill = parts.fill & (np.abs(tint).max(axis=0) > FAINTEST_FILL)
    vivid &= ~parts.surround & ~parts.picture & ~parts.solid
    broad = _sure(opened(fill & ~parts.solid, 1) | opened(vivid, 2 * RIM), BROAD_FILL)
    # Anything smaller may be bold lettering, unless a good part of it is `bare`.
    narrow = opened(fill & ~parts.solid | vivid, 1) * np.where(bare, 1, SURE)
    boxed = _boxes(tint.mean(axis=0)) & ~parts.surround & ~parts.picture & ~parts.solid
    return broad | _sure(narrow, SMALLEST_FILL) | boxed


def _boxes(light: np.ndarray) -> np.ndarray:
    """Even rectangles with a sharp step up to the paper all round. No shadow or stain is one."""
    lightest = dilated(light, 1)
    areas, boxes = (
        components(lightest - eroded(light, 1) < FAINTEST_FILL),
        np.zeros(light.shape, bool),
    )
    sizes = np.bincount(areas.ravel())
    sizes[0] = sizes[on_border(areas)] = 0
    for number in np.flatnonzero(sizes >= LARGE_FILL):
        area = dilated(without_holes(areas == number), 1)
        rim = dilated(area, 1) & ~area
        # A sheet on a lighter lid has such a step too, but is not darker than the paper.
        paper = min(np.quantile(lightest[rim], 0.1), 0)
        step, beyond = paper - np.median(light[area]), dilated(area, 5) & ~dilated(area, 4)
        rise = np.median(lightest[beyond]) - np.median(lightest[rim]) if beyond.any() else 0
        if step > max(FAINTEST_FILL, 2 * rise) and _boxiness(area) > BOXY:  # A stain fades on.
            boxes |= area
    return boxes


def _boxiness(area: np.ndarray) -> float:
    """The share that it fills of the least rectangle around it, which may lie a little askew."""
    y, x = np.nonzero(area & ~eroded(area, 1))
    sine, cosine = np.sin(SKEWS)[:, None], np.cos(SKEWS)[:, None]
    height, width = (np.ptp(a * cosine + b * sine, axis=1) + 1 for a, b in ((y, x), (x, -y)))
    return float(area.sum() / (height * width).min())


def without_holes(mask: np.ndarray) -> np.ndarray:
    gaps = components(~mask)
    hole = np.bincount(gaps.ravel()) < LARGEST_GAP * np.count_nonzero(mask)
    hole[on_border(gaps)] = False
    return mask | hole[gaps]


def is_mostly(mask: np.ndarray, among: np.ndarray) -> bool:
    return bool(2 * np.count_nonzero(mask & among) > np.count_nonzero(among))


def _sure(
    probability: np.ndarray, smallest: int, least: float = SURE, extent: float = 0.5
) -> np.ndarray:
    parts = components(probability > extent)
    size = np.bincount(parts.ravel())
    sure = np.bincount(parts[probability > least], minlength=len(size))
    return ((size >= smallest) & (sure > SURE_SHARE * size))[parts]


def surround_of(probability: np.ndarray) -> np.ndarray:
    parts = components(_sure(probability, 1))
    kept = np.bincount(parts.ravel()) < LARGEST_HOLE * parts.size
    kept[on_border(parts)] = True
    surround = kept[parts] & (parts > 0)
    return surround & (surround.mean() < 1 - LEAST_PAGE)
