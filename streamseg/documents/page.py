"""All that is particular to one page: its parts, its polarity, its ground and its marks' style."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamseg.documents import layout
from streamseg.documents.grids import nearest, shrunk
from streamseg.documents.ground import Style, ground_of, style_of
from streamseg.documents.inference import Weights
from streamseg.documents.layout import CELL, RIM, Layout, Region
from streamseg.documents.morphology import closed, eroded, smoothed
from streamseg.documents.survey import Cells, cell_grid
from streamseg.documents.thumbnail import thumbnail_grid, thumbnail_of
from streamseg.documents.tints import tints_of
from streamseg.geometry import Box, Shape

SCALES = (1, 2, 4)
SOFT_EDGES = (3.0, 4.4)  # A page with softer edges than these is judged at the next scale.
SHARPENING = 0.6  # Measured: an edge's width in steps goes with the resolution to this power.
CLEAR_MARK, NO_MARK = 2, 255  # logits
FAINT = 0.3  # A page of less contrast has soft edges because its marks are stains.


class Survey(NamedTuple):
    """What the first read of a page keeps."""

    shape: Shape
    words: np.ndarray
    sums: np.ndarray
    bitonal: bool


class Zone(NamedTuple):
    """The part of a page that has one polarity, described as a positive."""

    negative: bool
    cells: np.ndarray  # of the layout: which belong to it
    ground: np.ndarray  # 3 × the survey's cells, in levels
    style: Style


@dataclass(frozen=True, eq=False)
class Page:
    weights: Weights
    bitonal: bool
    survey_side: int  # of a cell, in pixels
    layout_side: int
    scale: int  # how many pixels are averaged, each way, before strokes are found
    zones: tuple[Zone, ...]  # that of the page's own polarity first
    written: np.ndarray  # by cell of the survey: where marks of that polarity may lie
    bare: np.ndarray  # by cell of the survey: where the ground is the paper itself
    hint: np.ndarray  # for the stroke network, by cell of the layout
    doubt: np.ndarray  # by cell of the layout: the logit that a mark must pass there
    surround: Region | None
    fill: Region | None
    picture: Region | None
    tints: np.ndarray  # by cell of the layout: the index in TINTS of the nearest fill
    paper: np.ndarray  # its usual RGB, as a positive
    fill_colours: dict[int, np.ndarray]  # the usual RGB of each tint that the page has
    picture_colour: np.ndarray | None

    @property
    def negative(self) -> bool:
        return self.zones[0].negative


def describe(survey: Survey, weights: Weights, negative: bool | None = None) -> Page:
    """The page that a survey shows. Its polarity is recognised unless it is given."""
    thumbnail, side = thumbnail_of(survey.sums), CELL * thumbnail_grid(survey.shape).cell[0]
    survey_side = cell_grid(survey.shape).cell[0]
    likely = layout.probabilities(thumbnail, weights)
    if survey.bitonal:
        likely, negative = Layout(*np.zeros_like(likely)), bool(negative)
    parts = layout.decide(likely, negative)
    if negative is None:
        negative = bool(parts.negative[~parts.surround].mean() > 0.5)

    def surveyed(mask: np.ndarray) -> np.ndarray:
        return nearest(mask, side, Box.of(survey.shape), survey_side)

    zones, sheet = [], ~parts.surround & ~parts.picture
    for polarity in (negative, not negative):
        if (own := parts.negative == polarity).any():
            cells = Cells.of(survey.words, polarity)
            ground = ground_of(cells, surveyed(parts.solid & own))
            style = style_of(cells, ground, surveyed(eroded(own & sheet, 1)))
            zones.append(Zone(polarity, own, ground.round().astype(np.uint8), style))
    scale = _scale(zones[0].style)
    zones = [zone._replace(style=_reduced(zone.style, scale)) for zone in zones]

    bare = surveyed(zones[0].cells & sheet & ~parts.fill)
    paper = _usual(zones[0].ground, bare if bare.any() else ~bare)
    colours = shrunk(thumbnail, CELL)
    unmarked = np.where(parts.negative, -closed(-colours, 1), closed(colours, 1))
    tints = tints_of(unmarked, parts.fill, 255 - paper if negative else paper)
    levels = colours.mean(axis=0)
    return Page(
        weights=weights,
        bitonal=survey.bitonal,
        survey_side=survey_side,
        layout_side=side,
        scale=scale,
        zones=tuple(zones),
        written=surveyed(eroded(zones[0].cells & sheet, 1)),
        bare=bare,
        doubt=_doubt(parts),
        hint=smoothed(parts.solid - parts.picture.astype(np.float32)).astype(np.float16),
        surround=Region.of(parts.surround, levels, side),
        fill=Region.of(parts.fill, levels, side),
        picture=Region.of(parts.picture, levels, side),
        tints=tints,
        paper=paper,
        fill_colours={
            int(tint): _usual(unmarked, parts.fill & (tints == tint))
            for tint in np.unique(tints[parts.fill])
        },
        picture_colour=_usual(colours, parts.picture) if parts.picture.any() else None,
    )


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
