"""What is learned from a page before it is labelled: one read of it all, and a few glances."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from streamseg.documents import hues, labelling
from streamseg.documents.inks import Ink
from streamseg.documents.labelling import ALIGNMENT
from streamseg.documents.page import Marks, Page, describe
from streamseg.documents.palette import Palette
from streamseg.documents.planes import planes_of
from streamseg.documents.survey import PROBE, WORDS, cell_grid, survey_tile
from streamseg.engine.plan import Demand
from streamseg.engine.tile_pass import Tile, TilePass
from streamseg.geometry import Box
from streamseg.readers import Header
from streamseg.store.checkpoints import Totals

CELL_BYTES = 160  # while the paper is being found
KEPT_BYTES = 64  # of those, while tiles are read: the survey and its successor, or page and marks
DENSITY_BYTES = 4 << 20
SAMPLES = 6  # for each candidate ink
FAINTEST_MARK = 0.25  # against a strong one


def demand(header: Header) -> Demand:
    grid = cell_grid(header.shape)
    # A task's part of the survey can span the grid, when its tiles go on in the next panel.
    return Demand(
        pixel_bytes=3 * min(header.channels, 3),
        worker_bytes=4 * WORDS * grid.size,
        shared_bytes=KEPT_BYTES * grid.size,
        idle_bytes=(CELL_BYTES - KEPT_BYTES) * grid.size + DENSITY_BYTES,
    )


def survey_page(tile_pass: TilePass, negative: bool | None) -> tuple[Page, Marks]:
    side = cell_grid(tile_pass.header.shape).cell[0]
    _, words = tile_pass.reduce("surveying", partial(_survey, side), _joined)
    return describe(words, side, negative)


def _survey(side: int, tiles: Iterable[Tile]) -> Totals:
    parts = (survey_tile(planes_of(tile.pixels), tile.valid, tile.box, side) for tile in tiles)
    return _joined(*((np.array(cells), words) for cells, words in parts))


def _joined(*parts: Totals) -> Totals:
    """Each part is a box of cells, and their words."""
    boxes = np.array([box for box, _ in parts])
    union = Box(*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist())
    joined = np.zeros((WORDS, *union.shape), np.uint32)
    for box, words in parts:
        place = joined[:, *Box(*box.tolist()).within(union)]
        np.maximum(place, words, out=place)
    return np.array(union), joined


def find_inks(tile_pass: TilePass, page: Page, marks: Marks) -> list[Ink]:
    """The page's inks, the most used first. Stains and show-through have hues too, so a hue is
    an ink only if labelling finds strokes at its marks."""
    strengths = marks.darkness.max(axis=1) / (page.style.contrast / 1.5)
    clear = (strengths > FAINTEST_MARK) & (marks.darkness.mean(axis=1) > 0.03)
    if not clear.any():
        return []
    marks, strengths = Marks(*(part[clear] for part in marks)), strengths[clear]
    colours = hues.hue_of(marks.darkness)
    seeds = hues.seeds(colours, strengths)
    owners, weights = hues.nearest(colours, seeds), strengths.clip(0, 1) ** 2
    inks: list[tuple[float, Ink]] = []
    for number in np.unique(owners):
        own = np.flatnonzero(owners == number)
        distance = np.hypot(*(colours[own] - seeds[number]).T)
        core = own[distance <= max(hues.GAP, distance.min())]
        seen = core if inks else own
        if _is_inked(tile_pass, page, marks.corners[seen], marks.step[seen], alone=not inks):
            inks.append(
                (weights[own].sum(), Ink.of(colours[core], weights[core], marks.depth[core]))
            )
    return [ink for _, ink in sorted(inks, key=lambda pair: -pair[0])]


def _is_inked(
    tile_pass: TilePass, page: Page, corners: np.ndarray, steps: np.ndarray, alone: bool
) -> bool:
    """Glance at some of the sharper marks. For a page's first ink, the very sharpest will do."""
    ranks = (len(steps) - 1) * np.linspace(0, 1, SAMPLES) ** (6 if alone else 1) / 2
    chosen = corners[np.argsort(-steps, kind="stable")[np.unique(ranks.astype(int))]]
    image, found = Box.of(tile_pass.header.shape), list[bool]()
    starts = sorted((chosen // ALIGNMENT * ALIGNMENT).tolist())
    boxes = [Box(top, left, top + 2 * PROBE, left + 2 * PROBE) & image for top, left in starts]
    brief = replace(tile_pass, progress=lambda *_: None)
    brief.map(
        "", partial(_has_strokes, page), found.extend, labelling.halo_of(page), boxes, run=SAMPLES
    )
    return any(found) if alone else 2 * sum(found) > len(found)


def _has_strokes(page: Page, tiles: Iterable[Tile]) -> list[bool]:
    return [(labelling.label(page, Palette.single(1), tile) == 1).sum() > 3 for tile in tiles]
