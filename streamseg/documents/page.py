"""All that is particular to one page: its polarity, its paper, and the strength of its marks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamseg.documents.flatten import WHITE
from streamseg.documents.morphology import dilated, eroded
from streamseg.documents.paper import PAGE, find_paper, grey, is_negative
from streamseg.documents.strokes import Style
from streamseg.documents.survey import PROBE, Cells
from streamseg.geometry import Box

FAINTEST_PAGE = 0.2  # A page's contrast is taken as at least this, so that grain is not magnified.
FAINT = 0.35
FOXED_EDGE, FOXED_SHARE = 1.9, 0.05  # A few faint, soft marks and no others are foxing.
FAINTEST_STEP = 0.05
SCALES = (1, 2, 4)
USUAL_EDGE = 1.6
SHARPENING = 0.6  # Measured: an edge's width in steps goes with the resolution to this power.
SOFT_EDGES = (2.35, 3.6)  # A page with softer edges than these is judged at the next scale.


@dataclass(frozen=True, eq=False)
class Page:
    negative: bool
    side: int  # of a cell, in pixels
    gains: np.ndarray  # 3 × rows × columns: what makes the paper WHITE, once it is a positive
    zones: np.ndarray  # rows × columns
    solid: np.ndarray  # rows × columns: whether the cell is in or beside a solid
    wash: np.ndarray  # rows × columns: in a pale solid, the flattened level that bounds it; else 0
    paper: np.ndarray  # its usual RGB
    scale: int  # how many pixels are averaged, each way, before strokes are found
    style: Style

    def sampled(self, grid: np.ndarray, box: Box, block: int) -> np.ndarray:
        """A grid's values for the blocks of a box, which may reach beyond the image."""
        rows = np.arange(box.top + block // 2, box.bottom, block) // self.side
        columns = np.arange(box.left + block // 2, box.right, block) // self.side
        return grid.take(rows, 0, mode="clip").take(columns, 1, mode="clip")


class Marks(NamedTuple):
    """The probes that hold the core of something darker than paper, which may not be ink."""

    corners: np.ndarray  # n × 2, in pixels
    darkness: np.ndarray  # n × 3, of the darker part of the probe
    depth: np.ndarray  # the darkness of the core, in grey
    step: np.ndarray


def describe(words: np.ndarray, side: int, negative: bool | None = None) -> tuple[Page, Marks]:
    """The page that a survey shows. Its polarity is recognised unless it is given."""
    if negative is None:
        negative = is_negative(Cells.of(words, negative=False))
    cells = Cells.of(words, negative)
    paper, solid, wash, zones = find_paper(cells, side)
    paper = np.maximum(paper, 16)
    inside = cells.probed & (dilated(zones, 1) == PAGE)
    level = grey(paper)
    depth, step = 1 - cells.low / level, cells.step / level
    grain = float(np.quantile(step[inside], 0.2)) if inside.any() else 0.0
    floor = FAINTEST_STEP + 2 * min(grain, 0.06)
    marked = inside & (step > floor) & (depth > floor)
    contrast, edge = FAINTEST_PAGE, USUAL_EDGE
    if marked.any():
        weights = (step[marked] - floor) ** 2
        darkness, steepness = (_upper_quartile(of[marked], weights) for of in (depth, step))
        contrast = max(darkness, FAINTEST_PAGE)
        edge = darkness / steepness
    scale = SCALES[sum(edge > soft for soft in SOFT_EDGES)]
    if contrast < FAINT and side == PROBE:  # On so small a page, faint and soft means stained.
        scale = 1
        if edge > FOXED_EDGE and marked.sum() < FOXED_SHARE * inside.sum():
            marked[:] = False
    usual = np.median(paper[:, ::4, ::4], axis=(1, 2))
    style = Style(contrast, grain, edge / scale**SHARPENING)
    wash = dilated(wash, 2)
    wash = (WHITE * (1 - 0.6 * wash) * (wash > 0)).astype(np.uint8)
    page = Page(negative, side, WHITE / paper, zones, dilated(solid, 2), wash, usual, scale, style)
    marked = marked & cells.centred | inside & eroded(solid, 1)
    colours = 1 - cells.mark[:, marked] / paper[:, marked]
    return page, Marks(side * np.argwhere(marked), colours.T, depth[marked], step[marked])


def _upper_quartile(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.75, weights=weights, method="inverted_cdf"))
