"""The connected parts of one tile."""

from __future__ import annotations

import numpy as np

from streamseg.geometry import Box
from streamseg.readers import Patch
from streamseg.readers.labels import labels_at, run_starts

PIXEL_BYTES = 36  # where every pixel is a run


class Parts:
    """The first `pieces` of the `count` parts touch the tile's border."""

    def __init__(self, labels: Patch, box: Box, image_width: int, connectivity: int) -> None:
        from streamseg.components import kernel

        self._kernel, self._image_width = kernel, image_width
        self.box, self._width = box, box.shape[1]
        self._starts = run_starts(labels)
        self._classes = labels_at(labels, self._starts[:-1])
        self._parts = np.empty(len(self._classes), np.int32)
        self.pieces, self.count = kernel.connect(
            self._starts, self._classes, self._width, int(connectivity == 8), self._parts
        )

    def measure(self, columns: int, colours: np.ndarray | None = None) -> np.ndarray:
        """A row for each part, in the image's coordinates."""
        rows, corner = np.zeros((self.count, columns), np.int64), (self.box.top, self.box.left)
        self._kernel.measure(
            self._starts, self._classes, self._parts, self._width, corner, self._image_width, rows
        )
        if colours is not None:
            pixels = colours.reshape(self.box.area, -1)
            self._kernel.add_colours(self._starts, self._parts, pixels, rows)
        return rows

    def outline(self) -> tuple[np.ndarray, np.ndarray]:
        """The pieces along the top and bottom, and along the left and right."""
        down, across = (np.empty((2, size), np.int32) for size in self.box.shape)
        self._kernel.outline(self._starts, self._parts, across, down)
        return across, down

    def best_neighbours(self, ranks: np.ndarray) -> np.ndarray:
        return self._kernel.best_neighbours(self._starts, self._parts, self._width, ranks)

    def paint(self, values: np.ndarray) -> np.ndarray:
        """The tile with each part in its value, and nodata in the last value."""
        pixels = np.empty(self.box.shape, values.dtype)
        self._kernel.paint(self._starts, self._parts, values, pixels.reshape(-1))
        return pixels
