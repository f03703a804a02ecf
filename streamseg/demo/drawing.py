"""Draws the ledger as a scanner would see it, one tile at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import tifffile

from streamseg.demo.ledger import HEIGHT, WIDTH, Colour, Inked, Ledger
from streamseg.engine.plan import MB
from streamseg.engine.tile_pass import Progress
from streamseg.geometry import Box, Grid
from streamseg.locations import Location
from streamseg.readers import Header

TILE = 512
PAPER = (243, 232, 206)
STAIN = (0.04, 0.08, 0.15)  # the light that it takes from red, green and blue
SPREAD = 16  # light and stains change so slowly that they are computed this many pixels apart
INCHES = 16.5  # the book's height


def header_for(megapixels: float) -> Header:
    """The file that `draw` writes, with ample room for reading it."""
    unit = (megapixels * 1e6 / (HEIGHT * WIDTH)) ** 0.5
    shape = round(HEIGHT * unit), round(WIDTH * unit)
    return Header(shape, 3, np.dtype(np.uint8), (TILE, TILE), resident_bytes=12 * MB)


class Sheet:
    def __init__(self, megapixels: float, seed: int) -> None:
        self.grid = Grid(header_for(megapixels).shape, (TILE, TILE))
        self._unit = self.grid.image[1] / WIDTH
        self._marks: dict[int, list[tuple[Box, Inked]]] = defaultdict(list)
        for inked in Ledger(self._unit, seed).marks:
            cover, top, left = inked.mark
            box = Box(top, left, top + cover.shape[0], left + cover.shape[1])
            for number in self.grid.covering(box):
                self._marks[number].append((box, inked))
        self._random = np.random.default_rng(0)
        self._grain = self._random.normal(1, 0.012, (2 * TILE, 2 * TILE)).astype(np.float32)

    def tile(self, number: int) -> np.ndarray:
        box = self.grid.box(number)
        planes = self._paper(box)
        covers: dict[Colour, np.ndarray] = defaultdict(lambda: np.zeros(box.shape, np.float32))
        for place, (mark, colour, strength) in self._marks[number]:
            overlap = place & box
            cover = covers[colour][overlap.within(box)]
            np.maximum(cover, strength * mark.cover[overlap.within(place)], out=cover)
        for colour, cover in covers.items():
            for plane, ink, paper in zip(planes, colour, PAPER, strict=True):
                plane *= 1 - cover * (1 - ink / paper)
        top, left = self._random.integers(TILE, size=2)
        planes *= self._grain[top : top + box.shape[0], left : left + box.shape[1]]
        return np.stack(list(planes.clip(0, 255, out=planes).astype(np.uint8)), axis=2)

    def _paper(self, box: Box) -> np.ndarray:
        """Red, green and blue planes of blank paper under a lamp."""
        spread = SPREAD if self._unit > 8 else 2
        y, x = np.ogrid[box.top : box.bottom : spread, box.left : box.right : spread]
        y, x = y / self._unit, x / self._unit
        lamp = 1 - 0.26 * ((x / WIDTH - 0.25) ** 2 + (y / HEIGHT - 0.25) ** 2)
        gutter = 1 - 0.17 * np.exp(-(((x - WIDTH / 2) / 16) ** 2))
        ripples = 1 + 0.01 * np.sin(x / 23 + 2 * np.sin(y / 41)) * np.sin(y / 29)
        distance = np.hypot(x - 0.3 * WIDTH, y - 0.68 * HEIGHT) + 5 * np.sin(x / 17) * np.cos(
            y / 21
        )
        stain = np.exp(-((distance / 62) ** 4))
        planes = [
            lamp * gutter * ripples * paper * (1 - loss * stain)
            for paper, loss in zip(PAPER, STAIN, strict=True)
        ]
        coarse = np.array(planes, np.float32)
        return coarse.repeat(spread, 2).repeat(spread, 1)[:, : box.shape[0], : box.shape[1]]


def draw(
    path: Location, megapixels: float, progress: Progress | None = None, seed: int = 0
) -> None:
    """Write a tiled TIFF. Each `seed` gives other words."""
    sheet = Sheet(megapixels, seed)
    height, width = sheet.grid.image

    def tiles() -> Iterator[np.ndarray]:
        for number in range(sheet.grid.size):
            if progress:
                progress("drawing", height * width * number // sheet.grid.size, height * width)
            yield sheet.tile(number)

    tifffile.imwrite(
        path,
        tiles(),
        shape=(height, width, 3),
        dtype="uint8",
        tile=(TILE, TILE),
        photometric="rgb",
        compression="jpeg",
        compressionargs={"level": 90},
        subsampling=(1, 1),
        resolution=(round(height / INCHES),) * 2,
        resolutionunit="inch",
        metadata=None,
        maxworkers=1,
    )
