"""What is learned from a page before it is labelled: one read of it all, and a sample of inks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from math import isqrt

import numpy as np

from streamseg.documents import inks
from streamseg.documents.flatten import WHITE
from streamseg.documents.inference import Weights
from streamseg.documents.page import Page, Survey, describe
from streamseg.documents.planes import planes_of
from streamseg.documents.strokes import STRIDE, find_strokes, flattened_window
from streamseg.documents.survey import WORDS, Cells, cell_grid, survey_tile
from streamseg.documents.thumbnail import sum_tile, thumbnail_grid
from streamseg.engine.plan import MB, Demand
from streamseg.engine.tile_pass import Tile, TilePass
from streamseg.errors import InputError
from streamseg.geometry import Box, ceil_div
from streamseg.readers import Header
from streamseg.store.checkpoints import Entry, Totals

CELL_BYTES = 120  # while the page is being described
KEPT_BYTES = 32  # of those, while tiles are read: the survey and its successor, or the page
THUMBNAIL_BYTES = 150  # for each of its pixels, in the layout network
LEARNING_BYTES = 12 * MB  # while inks are found among the sample's marks
TILE_BYTES = 3 * MB  # copies of a tile, while it is surveyed
SAMPLE = "sampling the inks"
SAMPLE_SIDE = 192  # pixels at the page's scale
LEAST_SAMPLES, MOST_SAMPLES, GREY_SAMPLES = 16, 64, 6
SHEET_SPACING = 128  # A large sheet has one for so many pixels of its side.
MOST_SHEET_SAMPLES = 256
RARE_SHARE = 0.02
LARGEST_SHEET = 2 * 10**12  # pixels; the sums of a larger one's thumbnail would pass 32 bits
SAMPLED_SHARE = 0.12


def demand(header: Header) -> Demand:
    cells, pixels = cell_grid(header.shape).size, thumbnail_grid(header.shape).size
    # A task's part of the survey can span the grids, when its tiles go on in the next panel.
    return Demand(
        pixel_bytes=3,
        worker_bytes=4 * (WORDS * cells + 3 * pixels) + TILE_BYTES,
        shared_bytes=KEPT_BYTES * (cells + pixels),
        idle_bytes=max(
            (CELL_BYTES - KEPT_BYTES) * cells + THUMBNAIL_BYTES * pixels, LEARNING_BYTES
        ),
        libraries=frozenset({"onnxruntime"}),
    )


def survey_page(tile_pass: TilePass, negative: bool | None) -> tuple[Page, Survey]:
    survey = survey_of(tile_pass)
    return describe(survey, Weights.find(), negative), survey


def survey_of(tile_pass: TilePass) -> Survey:
    shape = tile_pass.header.shape
    if shape[0] * shape[1] > LARGEST_SHEET:
        raise InputError(f"{tile_pass.source.name} is too large: a sheet has at most 2 terapixels")
    sides = cell_grid(shape).cell[0], thumbnail_grid(shape).cell[0]
    _, words, _, sums, toned = tile_pass.reduce("surveying", partial(_survey, *sides), _joined)
    return Survey(shape, words, sums, bitonal=not toned.any())


def _survey(cell: int, pixel: int, tiles: Iterable[Tile]) -> Totals:
    def totals_of(tile: Tile) -> Totals:
        planes = planes_of(tile.pixels, tile.valid)
        cells, words = survey_tile(planes, tile.box, cell)
        pixels, sums = sum_tile(planes, tile.box, pixel)
        return np.array(cells), words, np.array(pixels), sums, np.array([_has_tones(planes)])

    parts = map(totals_of, tiles)
    return _joined(*parts)


def _has_tones(planes: np.ndarray) -> bool:
    """The first row settles it for nearly every tile of a scan."""
    parts = (planes[:, :1], planes)
    return any((part != (part[0] > 0) * np.uint8(255)).any() for part in parts)


def _joined(*parts: Totals) -> Totals:
    cells, words, pixels, sums, toned = zip(*parts, strict=True)
    return *_mosaic(cells, words, np.maximum), *_mosaic(pixels, sums, np.add), np.any(toned, axis=0)


def _mosaic(boxes: Totals, grids: Totals, join: np.ufunc) -> Totals:
    corners = np.array(boxes)
    union = Box(*corners[:, :2].min(axis=0).tolist(), *corners[:, 2:].max(axis=0).tolist())
    joined = np.zeros((len(grids[0]), *union.shape), np.uint32)
    for box, grid in zip(boxes, grids, strict=True):
        place = joined[:, *Box(*box.tolist()).within(union)]
        join(place, grid, out=place)
    return np.array(union), joined


def find_inks(tile_pass: TilePass, page: Page, survey: Survey) -> list[inks.Ink]:
    """The page's inks, the most used first, from the strokes in a few windows."""
    if page.bitonal:
        marked = Cells.of(survey.words, page.negative).dark < 255
        return [inks.Ink(inks.BLACK.hue, 1.0)] if marked.any() else []
    saved = tile_pass.checkpoints.load(SAMPLE)
    if saved is None or saved.route != tile_pass.scope:
        saved = Entry(tile_pass.scope, 0, (_sample(tile_pass, page, survey).view(np.uint8),))
        tile_pass.checkpoints.save(SAMPLE, saved)
    marks = saved.totals[0].view(inks.MARK)
    found = inks.learn(marks) if marks.size else []
    # A rare ink with no name of its own, such as "green 2", is its namesake over another ink.
    names = zip(found, inks.names_of(found, page.paper / 255), strict=True)
    return [ink for ink, name in names if ink.share > RARE_SHARE or name in inks.NAMES]


def _sample(tile_pass: TilePass, page: Page, survey: Survey) -> np.ndarray:
    side, image = SAMPLE_SIDE * page.scale, Box.of(survey.shape)
    most = np.clip(SAMPLED_SHARE * image.area // side**2, LEAST_SAMPLES, MOST_SAMPLES)
    most = max(most, min(isqrt(image.area) // SHEET_SPACING // page.scale, MOST_SHEET_SAMPLES))
    darkest = Cells.of(survey.words, page.negative).dark * np.float32(WHITE) / page.zones[0].ground
    darkest = np.where(page.written, darkest.clip(0, WHITE), WHITE).astype(np.uint8)
    cells = ceil_div(side, page.survey_side)
    places = inks.choose_windows(
        darkest, cells, int(most) if tile_pass.channels > 1 else GREY_SAMPLES
    )
    step = cells * page.survey_side
    boxes = [
        Box.of((side, side)).moved(row * step, column * step) & image for row, column in places
    ]
    marks: list[np.ndarray] = []
    unseen = replace(tile_pass, progress=lambda *_: None)
    unseen.map("", partial(_measure, page), marks.extend, STRIDE * page.scale, boxes, run=4)
    return np.concatenate([np.empty(0, inks.MARK), *marks])


def _measure(page: Page, tiles: Iterable[Tile]) -> list[np.ndarray]:
    windows = (find_strokes(page, planes_of(t.pixels, t.valid), t.outer) for t in tiles)
    return [inks.measure(flattened_window(strokes), strokes.logits > 0) for strokes in windows]
