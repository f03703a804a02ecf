"""The ground under a page's marks, and what those marks are like, from the survey's cells."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamseg.documents.morphology import closed, dilated, filled, smoothed
from streamseg.documents.survey import Cells

STROKE_RADIUS = 4  # cells; anything dark and wider is ground, unless the layout calls it a solid
DARKEST_GROUND = 16  # Darker grounds would only magnify noise.
VEIL = 12  # levels added to each divisor, so that noise on a black ground stays small
FAINTEST_PAGE = 0.15  # A page's contrast is taken as at least this, so that grain stays small.
FAINTEST_STEP = 0.04
COARSEST_GRAIN = 0.06
USUAL_EDGE, SOFT_EDGE = 1.6, 1.9
PALE = 0.5
STAINED_STEP, PRINTED_STEP = 0.12, 0.14  # The steepest edge of a stain, and the softest of print.


class Style(NamedTuple):
    """What a page's marks are like. Darkness is a share of the light that the ground returns."""

    contrast: float  # the darkness of a strong stroke
    darkest: float  # that of the very strongest, which tells a sparse front from a heavy back
    grain: float  # the step in darkness from one 2 × 2 block to the next, on bare ground
    edge: float  # how many of its steepest steps a strong stroke's edge takes

    @property
    def is_faint(self) -> bool:
        """Whether even the strong marks are pale and soft, so the rest pass for show-through."""
        return self.contrast < PALE and SOFT_EDGE < self.edge < self.contrast / PRINTED_STEP

    @property
    def is_stained(self) -> bool:
        """Whether every mark is as soft as foxing or show-through, so that it may be blank."""
        return self.edge > max(SOFT_EDGE, self.contrast / STAINED_STEP)


def grey(rgb: np.ndarray) -> np.ndarray:
    return (rgb[0] + np.float32(2) * rgb[1] + rgb[2]) / 4


def ground_of(cells: Cells, solid: np.ndarray) -> np.ndarray:
    """3 × rows × columns: each cell's colour without its marks. `solid` cells are all ink."""
    ground, bare = closed(cells.light, STROKE_RADIUS).astype(np.float32), ~dilated(solid, 2)
    if bare.any():
        ground = np.maximum(ground, filled(ground, bare))
    return np.maximum(smoothed(ground), DARKEST_GROUND)


def style_of(cells: Cells, ground: np.ndarray, written: np.ndarray) -> Style:
    """The style of the marks in the `written` cells, which leave out surround and pictures."""
    level = grey(ground)[written]
    depth, step = 1 - cells.low[written] / level, cells.step[written] / level
    grain = float(np.quantile(step, 0.2)) if step.size else 0.0
    floor = FAINTEST_STEP + 2 * min(grain, COARSEST_GRAIN)
    marked = (step > floor) & (depth > floor)
    if not marked.any():
        # The probes may have met solids and none of their edges.
        deepest = float(depth.max(initial=FAINTEST_PAGE))
        return Style(deepest, deepest, grain, USUAL_EDGE)
    weights = (step[marked] - floor) ** 2
    contrast, darkest = _quantiles(depth[marked], weights, 0.75, 0.98)
    (steepness,) = _quantiles(step[marked], weights, 0.75)
    return Style(
        max(contrast, FAINTEST_PAGE), max(darkest, FAINTEST_PAGE), grain, contrast / steepness
    )


def _quantiles(values: np.ndarray, weights: np.ndarray, *shares: float) -> list[float]:
    return np.quantile(values, shares, weights=weights, method="inverted_cdf").tolist()
