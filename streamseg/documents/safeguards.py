"""Measurements that stand between a mistake of the networks and a lost mark."""

from __future__ import annotations

import numpy as np

from streamseg.documents.ground import FAINTEST_STEP, Style, grey
from streamseg.documents.morphology import components, dilated, eroded, on_border, opened, smoothed
from streamseg.documents.survey import Cells

LEAN_RADIUS = 3  # cells
LEAST_RANGE = 40  # levels between the ground and its marks
POSITIVE_LEAN = -0.1  # of that range
TINTED, SPILLED, SHADED, SOLID = 0.88, 0.75, 0.6, 0.42  # of the paper's light
LETTERED_DEPTH, LETTERED_STEP = 0.35, 20  # A mark on a dark ground takes this share, and levels.
BROAD, BROAD_RADIUS = 0.3, 2  # of the ground's light; blocks
FLANK, FLANK_RADIUS = 0.55, 3  # of the darkest pixel within so many
KEPT_SHARE = 0.5
SURE_MARK, FAVOUR = 4, 2.5  # logits
SHARP = 0.16  # of the light: the step in darkness within a block
SOFT, SOFT_DOUBT = 0.1, 1.5  # of the page's contrast, within a block; a logit
REDDER, LIGHT_IN_RED = 1.12, 0.8
EVEN, EVEN_SHARE, FEW_CELLS = 0.025, 0.8, 12  # of the paper's light; of a patch's cells
LETTERED_SHARE = 0.02
LETTERING_RADIUS = 3  # cells
LIKE_PAPER, UNLIKE_PAPER = 0.08, 0.5  # in the logarithm of the light
LIKE_SHARE, UNLIKE_SHARE = 0.25, 0.1


def false_surround(surround: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """The cells of `surround` that are the sheet itself, as beyond a ruled margin or a frame."""
    sheet = eroded(~surround, 2)
    if not surround.any() or not sheet.any():
        return np.zeros_like(surround)

    def share(parts: np.ndarray, mask: np.ndarray) -> np.ndarray:
        sizes = np.maximum(np.bincount(parts.ravel()), 1)
        return (np.bincount(parts.ravel(), mask.ravel()) / sizes)[parts] * (parts > 0)

    step = np.abs(ground - np.median(ground[:, sheet], axis=1)[:, None, None]).max(axis=0)
    like, parts = step < LIKE_PAPER, components(surround)
    goes_on = share(components(opened(like, 1)), sheet) > 0.5  # The paper does, with no edge.
    is_pale = (share(parts, like) > LIKE_SHARE) & (share(parts, step > UNLIKE_PAPER) < UNLIKE_SHARE)
    return surround & (goes_on | is_pale)


def without_false_negatives(negative: np.ndarray, cells: Cells, means: np.ndarray) -> np.ndarray:
    """The regions of `negative` in which the light part is not plainly the ground.

    Marks cover less than their ground does, so among them the mean lies nearer to the ground.
    """
    high, low = dilated(grey(cells.light), LEAN_RADIUS), eroded(grey(cells.dark), LEAN_RADIUS)
    parts = components(negative)
    marked = eroded(negative, LEAN_RADIUS) & (high - low > LEAST_RANGE)
    lean = high + low - 2 * smoothed(means, LEAN_RADIUS) - POSITIVE_LEAN * (high - low)
    return negative & (np.bincount(parts[marked], lean[marked], parts.max() + 1) >= 0)[parts]


def lettered_panels(panels: np.ndarray, cells: Cells) -> np.ndarray:
    """Those panels of the other polarity that have light marks, less the ground they spill onto."""
    if panels.all() or not panels.any():
        return panels
    light = _levels(cells, ~panels)
    bright = components(light > SPILLED)
    enclosed = 2 * np.bincount(bright.ravel(), panels.ravel()) > np.bincount(bright.ravel())
    parts = components(panels & (enclosed[bright] | (bright == 0)))
    marks = eroded(parts > 0, 2) & (grey(cells.light) - grey(cells.dark) > LEAST_RANGE)
    size = np.bincount(parts.ravel())
    return (np.bincount(parts[marks], minlength=len(size)) > LETTERED_SHARE * size)[parts]


def _levels(cells: Cells, sheet: np.ndarray) -> np.ndarray:
    """Each cell's lightest block, as a share of the paper's light."""
    light = grey(cells.light)
    return light / max(np.quantile(light[sheet][::7], 0.75), 1)


def solids_of(likely: np.ndarray, cells: Cells, sheet: np.ndarray) -> np.ndarray:
    """The cells of the `sheet` that are all ink: the `likely` ones, and any bare, dark patch.

    Whatever has darker marks on it is no solid, or they would be blackened with it.
    """
    if not sheet.any():
        return sheet
    light, dark = grey(cells.light), grey(cells.dark)
    level = _levels(cells, sheet)
    lettered = light - dark > np.maximum(LETTERED_DEPTH * light, LETTERED_STEP)
    parts = components(level < SHADED)
    inner = eroded(parts > 0, 1)

    def count(numbers: np.ndarray) -> np.ndarray:
        return np.bincount(numbers, minlength=parts.max() + 1)

    size = count(parts[parts > 0])
    solid = count(parts[inner & lettered]) < LETTERED_SHARE * size
    mean = np.bincount(parts.ravel(), level.ravel())[parts] / np.maximum(size, 1)[parts]
    # A paler patch may be a stain or a shadow, unless it is as even as only print is.
    is_even = count(parts[np.abs(level - mean) < EVEN]) > np.maximum(EVEN_SHARE * size, FEW_CELLS)
    solid &= (2 * count(parts[level < SOLID]) > size) | is_even & (count(on_border(parts)) == 0)
    solid[0] = False
    # What runs along the border, or into the surround, is more likely a gutter or a bed.
    solid &= (count(on_border(parts)) < min(parts.shape) / 2) & (count(parts[~sheet]) == 0)
    likely = likely & sheet & ~dilated(lettered & eroded(level < TINTED, 1), LETTERING_RADIUS)
    return likely | solid[parts] & ~dilated(lettered & inner, LETTERING_RADIUS)


def broad_strokes(means: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """The blocks of a window in nearly black strokes that are too broad to judge from close by.

    The survey misses such a stroke where it fills no cell.
    """
    black = grey(means[np.arange(3) % len(means)]) < BROAD * grey(ground)
    return dilated(eroded(black, BROAD_RADIUS), BROAD_RADIUS + 1)


def doubt_soft_marks(logits: np.ndarray, steps: np.ndarray, style: Style) -> None:
    """Lower the `logits` of blocks whose darkness `steps` far less than a stroke's edge does.

    Training favours a doubtful mark over paper. So soft a mark is more likely show-through.
    """
    logits -= SOFT_DOUBT * (2 - steps / (SOFT * style.contrast)).clip(0, 1)


def favour_rubrics(logits: np.ndarray, steps: np.ndarray, tint: np.ndarray) -> None:
    """Raise the `logits` of doubted blocks that are sharper and redder than stains are.

    JPEG spreads the colour of small red type over its ground, and the network then takes it for
    show-through. So `tint` is each block's red and green against those of the whole page's paper.
    """
    red = (tint[0] > REDDER * tint[1]) & (tint[0] > LIGHT_IN_RED)
    if (favour := (2 * (steps / SHARP - 1)).clip(0, 1) * red).any():
        logits += favour * (FAVOUR - logits.max(axis=0)).clip(0, FAVOUR)


def judged_together(logits: np.ndarray, darkness: np.ndarray, style: Style) -> np.ndarray:
    """Soft marks share one fate, where the network takes most of them for show-through.

    On a page with some print they are all ink, by a local threshold. Otherwise only sure ones are.
    """
    darkness = smoothed(darkness)
    least = np.maximum(FLANK * dilated(darkness, FLANK_RADIUS), FAINTEST_STEP + style.grain)
    plain = (4 * (darkness / least - 1)).clip(max=1)
    if np.count_nonzero(logits > 0) >= KEPT_SHARE * np.count_nonzero(plain > 0):
        return logits
    return np.maximum(logits, plain) if style.is_faint else logits - SURE_MARK
