"""Two measurements that stand between a mistake of the layout network and a lost mark."""

from __future__ import annotations

import numpy as np

from streamseg.documents.ground import grey
from streamseg.documents.morphology import components, dilated, eroded, on_border, smoothed
from streamseg.documents.survey import Cells

LEAN_RADIUS = 3  # cells
LEAST_RANGE = 40  # levels between the ground and its marks
POSITIVE_LEAN = -0.1  # of that range
SOLID_LEVEL = 0.42  # of the paper's
LETTERED_DEPTH, LETTERED_STEP = 0.35, 20  # A mark on a dark ground takes this share, and levels.
LETTERED_SHARE = 0.08


def without_false_negatives(negative: np.ndarray, cells: Cells, means: np.ndarray) -> np.ndarray:
    """The regions of `negative` in which the light part is not plainly the ground.

    Marks cover less than their ground does, so among them the mean lies nearer to the ground.
    """
    high, low = dilated(grey(cells.light), LEAN_RADIUS), eroded(grey(cells.dark), LEAN_RADIUS)
    parts = components(negative)
    marked = eroded(negative, LEAN_RADIUS) & (high - low > LEAST_RANGE)
    lean = high + low - 2 * smoothed(means, LEAN_RADIUS) - POSITIVE_LEAN * (high - low)
    return negative & (np.bincount(parts[marked], lean[marked], parts.max() + 1) >= 0)[parts]


def dark_solids(cells: Cells, sheet: np.ndarray) -> np.ndarray:
    """Patches inside the `sheet` that are as dark as ink and have nothing written on them."""
    light, dark = grey(cells.light), grey(cells.dark)
    if not sheet.any():
        return sheet
    parts = components(light < SOLID_LEVEL * np.quantile(light[sheet][::7], 0.75))
    size = np.bincount(parts.ravel())
    lettered = light - dark > np.maximum(LETTERED_DEPTH * light, LETTERED_STEP)
    solid = (
        np.bincount(parts[lettered & eroded(parts > 0, 1)], None, len(size)) < LETTERED_SHARE * size
    )
    solid[0] = solid[parts[~sheet]] = solid[on_border(parts)] = False
    return solid[parts]
