"""Cropping and deskewing: where the page lies in the scan, and any plane as seen from there."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from streamseg.engine.cache import Cached
from streamseg.engine.plan import MB, TILE, Demand, kernels
from streamseg.engine.tile_pass import Tile
from streamseg.geometry import Box, Grid, Shape
from streamseg.readers import Patch, Source
from streamseg.store.legend import nodata_label
from streamseg.writers.base import Made
from streamseg.writers.skew import skew_of

MOST_CELLS, MOST_SIDE = 1 << 20, 8192  # of the small copy of the labels
LEAST_SHIFT = 1.5  # pixels; a turn that moves the far side by less would only blur the page
REACH = 2  # of the cubic kernel
CACHE_BYTES = 16 * 3 * TILE**2  # so that tiles which lie askew decode few stored ones twice
DEMAND = Demand(
    pixel_bytes=16,
    worker_bytes=3 * MB,
    shared_bytes=CACHE_BYTES,
    idle_bytes=32 * MOST_CELLS,
    passes=0,
    whole_tiles=True,
    libraries=kernels("framing", 1),
)
PAPER, MARKED, INKED = range(1, 4)  # what a label stands for; 0 is the outside


@dataclass(frozen=True, eq=False)
class Frame:
    """A rectangle in the scan. It may be turned, and may reach beyond the scan's edges."""

    shape: Shape
    matrix: np.ndarray  # 3 × 3, from its own (x, y, 1) to the scan's; a pixel's corner is whole
    degrees: float  # by which the page lies anticlockwise in the scan
    scan: Shape

    @classmethod
    def whole(cls, scan: Shape) -> Frame:
        return cls(scan, np.eye(3), 0.0, scan)

    @property
    def is_whole(self) -> bool:
        return not self.degrees and self.shape == self.scan

    @property
    def inverse(self) -> np.ndarray:
        return np.linalg.inv(self.matrix)

    def as_json(self) -> dict[str, Any]:
        size = {"height": self.shape[0], "width": self.shape[1]}
        return size | {"skew": self.degrees, "to_input": self.matrix[:2].round(9).tolist()}

    def view(self, source: Source, background: int = 255) -> Source:
        """8-bit pixels of the scan's size, as the frame shows them."""
        return source if self.is_whole else _Framed(self, source, background)


def find_frame(made: Made, crop: bool, deskew: bool) -> Frame:
    """The page without its surround, or with level lines, or both. It holds every mark."""
    scan = made.labels.header.shape
    if not crop and not deskew:
        return Frame.whole(scan)
    side, (sheet, marked, ink) = _shares(made)
    x_dots, y_dots = made.legend.metadata.resolution or (1, 1)
    degrees = _skew(ink, (marked, sheet), x_dots / y_dots) if deskew else 0.0
    if abs(np.radians(degrees)) * max(scan) < LEAST_SHIFT:
        degrees = 0.0
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn = np.array([[cosine, sine * x_dots / y_dots], [-sine * y_dots / x_dots, cosine]])
    size, level = np.array(scan[::-1]), np.linalg.inv(turn)
    if crop and sheet.any():
        points = level @ _outline(_page(sheet > 0, marked > 0), side, size)
    else:
        middle = level @ size / 2
        unturned = np.rint([middle - size / 2, middle - size / 2]) + np.array([0 * size, size])
        points = np.hstack([unturned.T, level @ _outline(marked > 0, side, size)])
    low, high = np.floor(points.min(axis=1)), np.ceil(points.max(axis=1))
    matrix = np.vstack([np.column_stack([turn, turn @ low]), [0, 0, 1]]) + 0.0
    width, height = (high - low).astype(int).tolist()
    return Frame((height, width), matrix, degrees, scan)


def _skew(ink: np.ndarray, outlines: Iterable[np.ndarray], aspect: float) -> float:
    """By the ink, or else by a picture's edges or the page's own."""
    found = (skew_of(grid, aspect) for grid in (ink, *outlines))
    return next((skew.degrees for skew in found if skew.is_sure), 0.0)


def _page(sheet: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """The sheet, without small, blank islands in the surround."""
    from scipy import ndimage

    parts = ndimage.label(sheet)[0]
    sizes = np.bincount(parts[sheet])
    kept = 4 * sizes > sizes.max()
    kept[parts[marked]] = True
    return kept[parts]


def _outline(cells: np.ndarray, side: int, size: np.ndarray) -> np.ndarray:
    """The x and y of the corners of each row's span of cells."""
    rows = np.flatnonzero(cells.any(axis=1))
    ends = cells[rows].argmax(axis=1), cells.shape[1] - cells[rows, ::-1].argmax(axis=1)
    corners = np.hstack([[end, rows + down] for end in ends for down in (0, 1)])
    return np.minimum(corners * side, size[:, None])


def _shares(made: Made) -> tuple[int, np.ndarray]:
    """The side of a cell, and each cell's count of pixels on the sheet, marked, and inked."""
    shape, side = made.labels.header.shape, 1
    while (grid := Grid(shape, (side, side))).size > MOST_CELLS or max(shape) > side * MOST_SIDE:
        side += 1
    meanings = np.zeros(nodata_label(made.labels.header.dtype) + 1, np.uint8)
    for label, swatch in made.legend.classes.items():
        meanings[label] = {"paper": PAPER, "ink": INKED}.get(swatch.kind or "", MARKED)
    counts = np.zeros((INKED, grid.rows, grid.columns), np.min_scalar_type(side**2))

    def add(parts: list[tuple[Box, np.ndarray]]) -> None:
        for cells, part in parts:
            counts[:, *cells.slices] += part

    with made.job.tile_pass("framing", made.labels, DEMAND) as tile_pass:
        tile_pass.map("framing", partial(_counted, meanings, side, counts.dtype), add, run=8)
    return side, counts


def _counted(
    meanings: np.ndarray, side: int, dtype: np.dtype, tiles: Iterable[Tile]
) -> list[tuple[Box, np.ndarray]]:
    from streamseg.writers.framing_kernels import count_meanings

    parts = []
    for box, _, labels, *_ in tiles:
        counts = np.zeros((INKED, *box.reduced(side).shape), np.uint32)
        count_meanings(meanings.take(labels[..., 0]), box.top % side, box.left % side, side, counts)
        parts.append((box.reduced(side), counts.astype(dtype)))
    return parts


class _Framed(Source):
    def __init__(self, frame: Frame, source: Source, background: int) -> None:
        self._frame, self._background, self.name = frame, background, source.name
        self._source = Cached(source, CACHE_BYTES)
        self.header = replace(source.header, shape=frame.shape, chunks=(TILE, TILE))

    def identity(self) -> str:
        return f"{self.name} {self._frame.as_json()}"

    def read(self, box: Box) -> Patch:
        matrix = self._frame.matrix
        if not self._frame.degrees:
            return self._source.read(box.moved(int(matrix[1, 2]), int(matrix[0, 2])))
        from streamseg.writers.framing_kernels import CUBIC, resample

        corners = [[box.left, box.right] * 2, [box.top] * 2 + [box.bottom] * 2, [1] * 4]
        x, y, _ = np.floor(matrix @ corners).astype(int).tolist()
        outer = Box(min(y) - REACH, min(x) - REACH, max(y) + 1 + REACH, max(x) + 1 + REACH)
        around = np.full((*outer.shape, self.header.channels), self._background, np.uint8)
        if (inside := outer & Box.of(self._frame.scan)).area:
            around[inside.within(outer)] = self._source.read(inside).pixels
        pixels = np.empty((*box.shape, self.header.channels), np.uint8)
        resample(around, outer.top, outer.left, matrix, CUBIC, box.top, box.left, pixels)
        return Patch(pixels)
