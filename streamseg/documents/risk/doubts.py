"""Counts of what is doubtful, for each cell of a coarse grid. They are a plane like any other."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamseg.documents.features import BLOCK
from streamseg.documents.layer import Layer
from streamseg.documents.page import SCALES, Page
from streamseg.documents.strokes import Strokes
from streamseg.engine.plan import TILE, Demand
from streamseg.engine.planes import Plane
from streamseg.engine.tile_pass import Tile
from streamseg.geometry import Box, Shape, ceil_div
from streamseg.jit import kernel
from streamseg.store.tiles import TileStore

NAME = "doubts"
MOST_CELLS = 128  # along the longer side, unless they would then be larger than tiles
UNSURE_LOGIT, NEARLY_LOGIT = 2.0, -2.0  # chances of 88% and 12% that a pixel is ink
PLAINLY_DARK = 0.7  # of the page's contrast, over a whole block
SPECK_PIXELS = 8
CELL_BYTES = 80


class Doubts(NamedTuple):
    """Each is rows × columns of numbers of pixels, unless it says otherwise."""

    ink: np.ndarray
    outside: np.ndarray
    sides: np.ndarray  # where ink starts or ends, along rows
    ends: np.ndarray  # and down columns
    cut: np.ndarray  # of ink that touches the edge of the page
    specks: np.ndarray  # tiny marks that stand alone, in the pixels of their blocks
    kept: np.ndarray  # by the stroke network
    unsure: np.ndarray  # that it only just kept
    nearly: np.ndarray  # of marks that it nearly kept
    dark: np.ndarray  # as dark as ink, but dropped

    @classmethod
    def read(cls, store: TileStore) -> Doubts:
        counts = store.read(Box.of(store.header.shape)).pixels
        return cls(*np.moveaxis(counts, -1, 0))


INK, OUTSIDE, SIDES, ENDS, CUT, SPECKS, KEPT, UNSURE, NEARLY, DARK = range(len(Doubts._fields))


def plane_for(shape: Shape) -> Plane:
    side = 1 << (ceil_div(max(shape), MOST_CELLS) - 1).bit_length()
    return Plane(NAME, np.uint32, len(Doubts._fields), min(max(side, BLOCK * SCALES[-1]), TILE))


def demand(shape: Shape) -> Demand:
    """For the whole grid, once the page is labelled."""
    return Demand(idle_bytes=CELL_BYTES * Box.of(shape).reduced(plane_for(shape).scale).area)


class Counter(NamedTuple):
    is_ink: np.ndarray  # a byte for each label

    @classmethod
    def of(cls, classes: Sequence[Layer]) -> Counter:
        inks = [layer.label for layer in classes if layer.swatch.kind == "ink"]
        return cls(np.isin(np.arange(256), inks).view(np.uint8))

    def cells(self, page: Page, strokes: Strokes | None, top: np.ndarray, tile: Tile) -> np.ndarray:
        """The plane's cells for a tile whose labels are `top`."""
        side, step = plane_for(tile.image).scale, BLOCK * page.scale
        counts = np.zeros((*tile.box.reduced(side).shape, len(Doubts._fields)), np.uint32)
        borders = np.equal(tile.box, Box.of(tile.image))
        _count_labels(top, self.is_ink, borders, step, side, counts)
        if strokes is not None and not page.bitonal:
            place = tuple(tile.box.moved(-strokes.box.top, -strokes.box.left).reduced(step))
            light = np.float32(1 - PLAINLY_DARK * page.zones[0].style.contrast)
            levels, limits = strokes.planes[len(strokes.planes) // 2], strokes.ground[1] * light
            _count_logits(strokes.logits, levels, limits, top, place, page.scale, side, counts)
        return counts


@kernel
def _count_labels(
    top: np.ndarray,
    is_ink: np.ndarray,
    borders: np.ndarray,
    step: int,
    side: int,
    counts: np.ndarray,
) -> None:
    """`step` is the side of a block, and `borders` says which of the tile's are the image's."""
    height, width = top.shape
    rows, columns = -(-height // step), -(-width // step)
    blocks = np.zeros((rows + 4, columns + 4), np.uint16)
    beyond = np.zeros((rows + 2, columns + 2), np.uint16)
    for k in range(columns + 2):
        beyond[0, k], beyond[rows + 1, k] = borders[0], borders[2]
    for k in range(rows + 2):
        beyond[k, 0], beyond[k, columns + 1] = borders[1], borders[3]
    inked, above = np.zeros(width + 1, np.uint8), np.zeros(width + 1, np.uint8)
    sums = np.empty((4, width), np.uint8)
    inks, outsides, sides, ends = sums[0], sums[1], sums[2], sums[3]
    for row in range(rows):
        sums[:] = 0
        for y in range(row * step, min(row * step + step, height)):
            line, inked, above = top[y], above, inked
            for x in range(width):
                inked[x] = is_ink[line[x]]
            inked[width] = inked[width - 1]
            for x in range(width):
                inks[x] += inked[x]
                outsides[x] += line[x] == 255
                sides[x] += inked[x] ^ inked[x + 1]
                ends[x] += (inked[x] ^ above[x]) & (y > 0)
        for column in range(columns):
            ink = outside = across = down = 0
            for x in range(column * step, min(column * step + step, width)):
                at = np.uint64(x)
                ink, outside = ink + inks[at], outside + outsides[at]
                across, down = across + sides[at], down + ends[at]
            blocks[row + 2, column + 2], beyond[row + 1, column + 1] = ink, outside
            if ink or outside or across or down:
                cell = counts[row * step // side, column * step // side]
                cell[INK] += ink
                cell[OUTSIDE] += outside
                cell[SIDES] += across
                cell[ENDS] += down
    most = SPECK_PIXELS * (step // BLOCK) ** 2
    for row in range(rows):
        for column in range(columns):
            own = blocks[row + 2, column + 2]
            if not own:
                continue
            beside = beyond[row + 1, column] | beyond[row + 1, column + 2]
            if beside | beyond[row, column + 1] | beyond[row + 2, column + 1]:
                counts[row * step // side, column * step // side, CUT] += own
            if own <= most:
                near = 0
                for k in range(25):
                    near += blocks[row + k // 5, column + k % 5]
                    if near > most:
                        break
                if near <= most:
                    counts[row * step // side, column * step // side, SPECKS] += step * step


@kernel
def _count_logits(
    logits: np.ndarray,
    levels: np.ndarray,
    limits: np.ndarray,
    top: np.ndarray,
    place: tuple[int, int, int, int],
    scale: int,
    side: int,
    counts: np.ndarray,
) -> None:
    """`place` counts blocks. A block is dark if its mean level is under its limit."""
    rows, columns = limits.shape
    width, step = logits.shape[1], BLOCK * scale
    peaks = np.full((rows + 2, columns + 2), -np.inf, np.float32)
    sums, totals = np.empty((3, width), np.uint16), np.empty((3, rows, columns), np.uint16)
    highest, kept, unsure, light = np.empty(width, np.float32), sums[0], sums[1], sums[2]
    for row in range(max(place[0] - 1, 0), min(place[2] + 1, rows)):
        sums[:], highest[:] = 0, -np.inf
        for y in range(BLOCK * row, BLOCK * row + BLOCK):
            line, shades = logits[y], levels[y]
            for x in range(width):
                highest[x] = line[x] if line[x] > highest[x] else highest[x]
                kept[x] += line[x] > 0
                unsure[x] += (line[x] > 0) & (line[x] < np.float32(UNSURE_LOGIT))
                light[x] += shades[x]
        for k in range(3):
            parts, out = sums[k], totals[k, row]
            for x in range(columns):
                out[x] = parts[4 * x] + parts[4 * x + 1] + parts[4 * x + 2] + parts[4 * x + 3]
        for x in range(columns):
            left = max(highest[4 * x], highest[4 * x + 1])
            peaks[row + 1, x + 1] = max(left, highest[4 * x + 2], highest[4 * x + 3])
    for row in range(place[0], place[2]):
        for column in range(place[1], place[3]):
            peak = peaks[row + 1, column + 1]
            is_dark = totals[2, row, column] < BLOCK * BLOCK * limits[row, column]
            y, x = (row - place[0]) * step, (column - place[1]) * step
            if (peak <= NEARLY_LOGIT and not is_dark) or top[y, x] == 255:
                continue
            cell = counts[y // side, x // side]
            cell[KEPT] += totals[0, row, column] * scale * scale
            cell[UNSURE] += totals[1, row, column] * scale * scale
            is_alone = peak <= 0
            for k in range(9 * is_alone):
                is_alone &= peaks[row + k // 3, column + k % 3] <= 0
            if is_alone and top[y, x] == 0:
                cell[NEARLY] += step * step * (peak > NEARLY_LOGIT)
                cell[DARK] += step * step * is_dark
