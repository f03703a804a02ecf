"""How finely a page is coded, and in how many panels."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from streamseg.geometry import Box, Grid, Shape

USUAL_QUALITY, FINE_QUALITY = 50, 75  # From the second on, resolutions are doubled.
USUAL_DPI = 300
# Cameras and web images state 72 or 96 dpi whatever they show. Their size is a better guide.
LEAST_TRUSTED_DPI, LIKELY_INCHES = 100, 10
LEAST_PAPER_DPI, LEAST_PICTURE_DPI = 76, 201  # of the background
LARGEST_SCALE = 8
STROKE_COLOUR_SCALE = 4  # pixels of the background to one of an ink's colours
# Steps of the quantiser at the usual quality, for a background of STEP_DPI.
PAPER_STEP, SMOOTH_STEP, PICTURE_STEP, STROKE_STEP, STEP_DPI = 56, 14, 10, 40, 150
GRAINS = 9  # in a step, between those for smooth and for rough paper
MARK_STEP = 13  # for pale writing, whose lines stand out by both of these:
FAINTEST_LINE, LINE_GRAINS = 6, 1.3  # levels, and grains
GRAIN_DPI, GRAIN_QUANTILE, GRAIN_ROWS = 75, 0.8, 64
HALVING_QUALITY = 16  # So many points of quality halve the step.
FRINGE_INCHES = 1 / 150  # the blur around a stroke, which is lifted with it
# A viewer holds an image whole, and so does the coder.
MOST_PANEL_PIXELS, MOST_PANEL_SIDE = 1 << 24, 8192
MOST_BACKGROUND_PIXELS = 2_400_000  # A4 at 150 dpi
PANEL_SIDE, PANEL_BACKGROUND_SIDE = 4096, 1536  # of a sheet that needs several


class Recipe(NamedTuple):
    scale: int  # pixels of the scan to one of the background, each way
    dpi: float  # of the background
    coarseness: float  # 1 at the usual quality
    fringe: int  # pixels

    @classmethod
    def of(cls, shape: Shape, dpi: float, quality: int, has_pictures: bool) -> Recipe:
        if dpi < LEAST_TRUSTED_DPI:
            dpi = min(max(max(shape) / LIKELY_INCHES, LEAST_TRUSTED_DPI), USUAL_DPI)
        is_fine = quality >= FINE_QUALITY
        least, scale = (LEAST_PICTURE_DPI if has_pictures else LEAST_PAPER_DPI) * (1 + is_fine), 1
        while dpi / scale >= 2 * least and scale < LARGEST_SCALE:
            scale *= 2
        coarseness = 2 ** ((USUAL_QUALITY - quality) / HALVING_QUALITY)
        # A fine background can hold the strokes' soft edges.
        fringe = 0 if is_fine else min(round(dpi * FRINGE_INCHES), LARGEST_SCALE)
        return cls(scale, dpi / scale, coarseness, fringe)

    def step(self, usual: float) -> float:
        """A mark of one size has larger coefficients in a finer image."""
        return usual * self.coarseness * self.dpi / STEP_DPI

    @property
    def reach(self) -> int:
        """The pixels of the background that a grain of paper, or a fine line, is wide."""
        return max(1, round(self.dpi / GRAIN_DPI))

    def grain(self, levels: np.ndarray) -> float:
        """How rough the paper is, in levels."""
        side, signs = 2 * self.reach, np.repeat([1, -1], self.reach)
        rows, columns = (size // side for size in levels.shape)
        if not rows or not columns:
            return 0.0
        squares = levels[: rows * side, : columns * side].reshape(rows, side, columns, side)
        # A chequer is blind to ruling and to shading. Every few rows of them are enough.
        chequers = signs @ (squares[:: rows // GRAIN_ROWS + 1] @ signs) / side
        return float(np.quantile(abs(chequers), GRAIN_QUANTILE)) * STEP_DPI / self.dpi

    def paper_step(self, grain: float) -> float:
        """What stands out from the paper's grain is kept, so smooth paper keeps fainter marks."""
        return self.step(min(max(GRAINS * grain, SMOOTH_STEP), PAPER_STEP))

    def mark_step(self, paper_step: float) -> float:
        """For pale writing. It differs from the paper's by whole bit planes, which wastes none."""
        return paper_step / 2 ** round(math.log2(paper_step / self.step(MARK_STEP)))

    def faintest(self, grain: float) -> float:
        """The levels by which a line must stand out to be a mark."""
        return max(FAINTEST_LINE, LINE_GRAINS * grain)

    @property
    def colour_scale(self) -> int:
        return STROKE_COLOUR_SCALE * self.scale

    def panels(self, shape: Shape) -> Grid:
        """They follow from the page alone, so that no budget or worker changes a byte."""
        most = min(MOST_PANEL_PIXELS, MOST_BACKGROUND_PIXELS * self.scale**2)
        if Box.of(shape).area <= most and max(shape) <= MOST_PANEL_SIDE:
            return Grid(shape, shape)
        side = min(PANEL_SIDE, PANEL_BACKGROUND_SIDE * self.scale)
        return Grid(shape, (side, side))
