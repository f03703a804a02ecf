"""From a survey: which way round the page is, the colour of its paper, and where it ends."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamseg.documents.morphology import closed, components, dilated, eroded, filled, smoothed
from streamseg.documents.survey import PROBE, Cells

PAGE, RIM, SURROUND = range(3)  # In a rim cell the page ends, so each pixel is judged.
STROKE_RADIUS = 2  # cells; wider dark things are solids or stains
WALL = 0.09  # the least step, as a share of the light, that bounds a solid
SOLID = 0.74  # A bare, walled area that returns less of the light is not paper, whatever its hue.
DARKEST_STAIN = 0.45
PALEST_WASH, SMALLEST_WASH = (
    0.87,
    16,
)  # A grey area this pale must be even, crisp, and so many cells.
DARKEST_PAPER = 0.3  # against the page's bright paper


class Paper(NamedTuple):
    colours: np.ndarray  # 3 × rows × columns: what bare paper would be in each cell
    solid: np.ndarray  # whether a solid covers the cell
    wash: np.ndarray  # where that is pale and even, its darkness in the strongest channel; else 0
    zones: np.ndarray  # PAGE, RIM or BED


def grey(rgb: np.ndarray) -> np.ndarray:
    return (rgb[0] + np.float32(2) * rgb[1] + rgb[2]) / 4


def is_negative(cells: Cells) -> bool:
    """Whether the marks are the light part. Marks cover less of a page than its ground does."""
    if not cells.probed.any():
        return False
    lightest, mean = grey(cells.light), cells.mean.astype(np.float32)
    light = np.quantile(lightest[cells.seen], 0.999)
    dark = np.quantile(cells.dark[cells.seen], 0.001)
    # Among strokes, the mean lies nearer to the ground. Edges of solids favour neither side.
    high, low, around = dilated(lightest, 3), eroded(cells.dark, 3), smoothed(mean, 3)
    marked = eroded(cells.probed, 3) & (high - low > max(0.4 * (light - dark), 24))
    if marked.any():
        lean = (high + low - 2 * around)[marked].sum() / (high - low)[marked].sum()
        if abs(lean) > 0.2:
            return bool(lean > 0)
    # Large lettering or none: weigh the area that the light part spans, which leaves out a bed.
    middle = (light + dark) / 2
    rows, columns = np.nonzero(cells.probed & (mean > middle))
    if light < 2 * dark + 32 or not rows.size:
        return bool(light < 48)
    (top, bottom), (left, right) = np.quantile([rows, columns], [0.02, 0.98], axis=1).T.astype(int)
    span = np.s_[top : bottom + 1, left : right + 1]
    return bool((mean[span] > middle).sum() < 0.4 * cells.probed[span].sum())


def find_paper(cells: Cells, side: int) -> Paper:
    """Follow the paper over the page, and continue it under what hides it.

    Without its strokes, a page falls into areas between sharp steps. Light and stains change
    softly, so they stay within the paper's area and the estimate follows them. An area that is
    walled off and unlike paper is a solid or the bed.
    """
    zones = np.full(cells.seen.shape, PAGE, np.uint8)
    if not cells.seen.any():
        return Paper(np.full(cells.light.shape, 255, np.float32), cells.seen, zones, zones)
    ground = filled(closed(cells.light, STROKE_RADIUS).astype(np.float32), cells.seen)
    level = grey(ground)
    written = cells.dark < 0.75 * level
    walls = _walls(ground)
    dark = level < DARKEST_PAPER * np.quantile(level[cells.seen], 0.9)
    areas = components(cells.seen & ~walls & ~dark)
    if not areas.any():
        return Paper(smoothed(ground), areas > 0, zones, zones)

    def total(values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(areas.ravel(), None if values is None else values.ravel())

    size = np.maximum(total(), 1)
    main = 1 + np.argmax(total(level**2 * (1 + 8 * written))[1:])
    beside = filled(ground, areas == main)
    tint = np.array([total(plane) / size for plane in (ground + 1) / (beside + 1)])
    writing = total(written) / size
    shade = level / np.maximum(grey(beside), 1)
    variance = total(shade**2) / size - (total(shade) / size) ** 2
    even = (variance < (0.15 * (1 - grey(tint))) ** 2) & (size >= SMALLEST_WASH)
    palest = np.full(size.shape, SOLID)
    if side == PROBE:  # The probes then show whether a wall is as crisp as print.
        shore = dilated(walls, 1)
        crisp = dilated(cells.step, 2) > 0.25 * (grey(beside) - level) + 0.03 * level
        printed = total(shore & crisp) > 0.8 * total(shore)
        grey_wash = even & (np.ptp(tint, axis=0) < 0.04)
        palest = np.where(printed, np.where(grey_wash, PALEST_WASH, SOLID), DARKEST_STAIN)
    solid = _unlike_paper(tint, np.where(writing > 0.1, DARKEST_STAIN, palest))
    lid = (_contact(areas) > sum(areas.shape)) & (grey(tint) > 1.05) & (writing < 0.002)
    solid[0] = lid[0] = False
    covered = solid[areas] | lid[areas] | dark & cells.seen
    if covered.any():
        clutter = (shade < SOLID) & (walls | (size[areas] < size[main] / 100))
        zones = _zones(covered, lid[areas] | (shade < 0.5) & _neutral(ground), clutter)
        known = ~dilated(covered, 3) & cells.seen
        ground = filled(ground, known if known.any() else areas == main)
    covered &= zones == PAGE
    blue = (tint[2] > tint[0] + WALL) & (size >= SMALLEST_WASH)  # No stain is, even or not.
    is_wash = solid & (grey(tint) > 0.55) & (writing < 0.25) & (even | blue)
    wash = (1 - tint.min(axis=0)) * is_wash
    return Paper(smoothed(_under_hatching(ground, cells)), covered, wash[areas] * covered, zones)


def _under_hatching(ground: np.ndarray, cells: Cells) -> np.ndarray:
    """Among close lines no block is bare, so the paper is lighter than the lightest of them."""
    if not cells.probed.any():
        return ground
    level = grey(ground)
    calm = cells.step < 2 * np.quantile(cells.step[cells.probed], 0.2) + 0.03 * level + 1
    bare = dilated(calm & (grey(cells.light) > 0.97 * level), 1)
    return filled(ground, bare).clip(ground, 1.15 * ground) if bare.any() else ground


def _walls(ground: np.ndarray) -> np.ndarray:
    """Cells at a step that is as high over three cells as over five, unlike a slope."""
    near, far = (dilated(ground, radius) - eroded(ground, radius) for radius in (1, 2))
    high = near > WALL * (dilated(ground, 1) + 32)
    return closed((high & (near > 0.68 * far)).any(axis=0), 1)


def _unlike_paper(tint: np.ndarray, darkest: np.ndarray) -> np.ndarray:
    """Stains, shadows and pasted slips run from grey to brown, down to `darkest`."""
    red, green, blue = tint
    earthy = (red > green - 0.04) & (green > blue - 0.04) & (red - green < green - blue + 0.08)
    stained = earthy & (grey(tint) > darkest) & (blue > 0.7 * darkest)
    return ~stained & (tint.min(axis=0) < 1 - WALL)


def _neutral(ground: np.ndarray) -> np.ndarray:
    return np.ptp(ground, axis=0) < 48


def _sides(grid: np.ndarray) -> list[np.ndarray]:
    return [grid[0], grid[-1], grid[:, 0], grid[:, -1]]


def _contact(parts: np.ndarray, counted: np.ndarray | bool = True) -> np.ndarray:
    """How many cells of the image's border each part holds."""
    return np.bincount(np.concatenate(_sides(parts * counted)), minlength=parts.max() + 1)


def _zones(covered: np.ndarray, surround_coloured: np.ndarray, clutter: np.ndarray) -> np.ndarray:
    """The bed runs along half the border, or along half a side if it has a bed's colour.

    It takes in the `clutter` that touches it, such as the edge of a book's cover.
    """
    parts = components(dilated(covered | clutter, 1))
    is_surround = _contact(parts, covered) > sum(parts.shape)
    for side in _sides(parts * (covered & surround_coloured)):
        if np.count_nonzero(side) > min(parts.shape) / 2:
            is_surround[side] = True
    surround = is_surround[parts] & (parts > 0)
    if surround.all() or not surround.any():
        return np.full(surround.shape, PAGE, np.uint8)
    islands = components(~surround)  # Rulers and colour targets lie on the bed beside the page.
    size = np.bincount(islands.ravel())
    surround |= (size < 0.03 * size[1:].max())[islands]
    return dilated(surround, 1).astype(np.uint8) + eroded(surround, 2)
