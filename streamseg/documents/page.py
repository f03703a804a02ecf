"""All that is particular to one page: its parts, its polarity, its ground and its marks' style."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamseg.documents import layout
from streamseg.documents.grids import nearest, shrunk
from streamseg.documents.ground import Style, grey, ground_of, style_of
from streamseg.documents.inference import Weights
from streamseg.documents.layout import CELL, RIM, Layout, Region
from streamseg.documents.morphology import closed, dilated, eroded, smoothed
from streamseg.documents.safeguards import (
    LEAST_RANGE,
    SHADED,
    false_surround,
    lettered_panels,
    solids_of,
    without_false_negatives,
)
from streamseg.documents.survey import Cells, cell_grid
from streamseg.documents.thumbnail import thumbnail_grid, thumbnail_of
from streamseg.documents.tints import tints_of
from streamseg.geometry import Box, Shape

SCALES = (1, 2, 4)
SOFT_EDGES = (3.0, 4.4)  # A page with softer edges than these is judged at the next scale.
SHARPENING = 0.6  # Measured: an edge's width in steps goes with the resolution to this power.
CLEAR_MARK, NO_MARK = 3, 255  # logits
FAINT = 0.3  # A page of less contrast has soft edges because its marks are stains.


class Survey(NamedTuple):
    """What the first read of a page keeps."""

    shape: Shape
    words: np.ndarray
    sums: np.ndarray
    bitonal: bool


class Zone(NamedTuple):
    """The part of a page that has one polarity, as a positive, by cell of the survey."""

    negative: bool
    cells: np.ndarray  # which belong to it
    ground: np.ndarray  # RGB
    hint: np.ndarray  # 1 in a solid of ink, and -1 in a picture
    style: Style


@dataclass(frozen=True, eq=False)
class Page:
    weights: Weights
    bitonal: bool
    negative_belief: float  # the layout's own, over the sheet, from 0 to 1
    survey_side: int  # of a cell, in pixels
    layout_side: int
    scale: int  # how many pixels are averaged, each way, before strokes are found
    zones: tuple[Zone, ...]  # that of the page's own polarity first
    written: np.ndarray  # by cell of the survey: where marks of that polarity may lie
    bare: np.ndarray  # by cell of the survey: where the ground is the paper itself
    doubt: np.ndarray  # by cell of the layout: the logit that a mark must pass there
    surround: Region | None
    fill: Region | None
    picture: Region | None
    tints: np.ndarray  # by cell of the layout: the index in TINTS of the nearest fill
    unmarked: np.ndarray  # by cell of the layout: its RGB in the scan, without the marks
    paper: np.ndarray  # its usual RGB, as a positive
    fill_colours: dict[int, np.ndarray]  # the usual RGB of each tint that the page has
    picture_colour: np.ndarray | None

    @property
    def negative(self) -> bool:
        return self.zones[0].negative


def describe(
    survey: Survey,
    weights: Weights,
    negative: bool | None = None,
    outside: Callable[[int], np.ndarray] | None = None,
) -> Page:
    """The page that a survey shows. Its polarity and its outline are recognised unless given.

    `outside` takes a cell's side, and says which cells of that grid lie beyond the page.
    """
    thumbnail, image = thumbnail_of(survey.sums, survey.shape), Box.of(survey.shape)
    side, survey_side = CELL * thumbnail_grid(survey.shape).cell[0], cell_grid(survey.shape).cell[0]
    colours, likely = shrunk(thumbnail, CELL), layout.probabilities(thumbnail, weights)
    likely = Layout(*np.zeros_like(likely)) if survey.bitonal else layout.pooled(likely, thumbnail)
    mistaken = false_surround(likely.surround > 0.5, layout.log_ground(thumbnail))
    surround = outside(side) if outside else layout.surround_of(likely.surround * ~mistaken)
    parts = layout.decide(likely, surround)
    surveyed = Layout(*nearest(np.array(parts), side, image, survey_side))
    sheet = ~surveyed.surround & ~surveyed.picture
    cells = Cells.of(survey.words, negative=False)
    if negative is not None:
        surveyed.negative[:] = negative
    elif surveyed.negative.any():
        means = nearest(grey(colours), side, image, survey_side)
        surveyed.negative[:] = without_false_negatives(surveyed.negative, cells, means)
    negative = layout.is_mostly(surveyed.negative, sheet if sheet.any() else ~sheet)
    panels = lettered_panels(surveyed.negative != negative, Cells.of(survey.words, negative))
    surveyed.negative[:] = panels ^ negative
    polarities = [negative, not negative][: 1 + panels.any()]
    zones = [_zone(survey, surveyed, polarity) for polarity in polarities]
    scale, bare = _scale(zones[0].style), zones[0].cells & sheet & ~surveyed.fill
    paper = _usual(zones[0].ground, bare if bare.any() else ~bare)

    # The lightest block of a cell is a fill's own colour, without the marks on it.
    unmarked = np.where(surveyed.negative, ~closed(~cells.dark, 1), closed(cells.light, 1))
    depth = grey(unmarked) - grey(cells.dark)
    plain = 255 - paper if negative else paper
    flat = (depth < LEAST_RANGE / 2) & (grey(unmarked) > SHADED * plain.mean())
    unmarked, flat = (nearest(grid, survey_side, image, side) for grid in (unmarked, flat))
    solid = nearest(dilated(zones[0].hint > 0, 1), survey_side, image, side)
    fill = layout.tinted(parts._replace(solid=solid), unmarked, plain, flat)
    tints = tints_of(unmarked, fill, plain)
    levels = colours.mean(axis=0)
    return Page(
        weights=weights,
        bitonal=survey.bitonal,
        negative_belief=float(np.average(likely.negative, weights=~surround + 1e-6)),
        survey_side=survey_side,
        layout_side=side,
        scale=scale,
        zones=tuple(zone._replace(style=_reduced(zone.style, scale)) for zone in zones),
        written=eroded(zones[0].cells & sheet, 1),
        bare=bare,
        doubt=_doubt(parts),
        surround=Region.of(parts.surround, levels, side),
        fill=Region.of(fill, levels, side),
        picture=Region.of(parts.picture, levels, side),
        tints=tints,
        unmarked=unmarked,
        paper=paper,
        fill_colours={
            int(tint): _usual(unmarked, fill & (tints == tint)) for tint in np.unique(tints[fill])
        },
        picture_colour=_usual(colours, parts.picture) if parts.picture.any() else None,
    )


def _zone(survey: Survey, parts: Layout, negative: bool) -> Zone:
    """`parts` are by cell of the survey."""
    cells, own = Cells.of(survey.words, negative), parts.negative == negative
    sheet = own & ~parts.surround & ~parts.picture
    solid = solids_of(parts.solid, cells, sheet)
    ground = ground_of(cells, solid)
    style = style_of(cells, ground, eroded(sheet, 1))
    hint = smoothed(solid - parts.picture.astype(np.float32)).astype(np.float16)
    return Zone(negative, own, ground.round().astype(np.uint8), hint, style)


def _doubt(parts: Layout) -> np.ndarray:
    """The layout may miss an outline, so a clear mark just beyond the page's edge is kept."""
    unlikely = np.where(parts.picture | parts.surround, CLEAR_MARK, 0)
    return np.where(eroded(parts.surround, RIM), NO_MARK, unlikely).astype(np.uint8)


def _scale(style: Style) -> int:
    return SCALES[sum(style.edge > soft for soft in SOFT_EDGES) * (style.contrast > FAINT)]


def _reduced(style: Style, scale: int) -> Style:
    return style._replace(edge=style.edge / scale**SHARPENING)


def _usual(colours: np.ndarray, where: np.ndarray) -> np.ndarray:
    chosen = colours[:, where]
    return np.median(chosen[:, :: chosen.shape[1] // 4096 + 1], axis=1)
