"""The table of a TIFF page's strips or tiles, checked against the file before any is decoded."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import tifffile

from streamseg.geometry import Grid, ceil_div
from streamseg.readers.files import MIB, File
from streamseg.readers.stored import check_size, describe
from streamseg.readers.tiff.tags import shape_of


class Segments:
    """Segments are numbered plane by plane, and within a plane as the cells of `grid`."""

    def __init__(self, file: File, page: tifffile.TiffPage) -> None:
        shape = shape_of(page)
        check_size(shape, page.samplesperpixel)
        if page.imagedepth != 1:
            raise ValueError("a TIFF volume, with an ImageDepth, is not supported")
        self.tiled = page.is_tiled
        self.kind = "tile" if self.tiled else "strip"
        strip = page.rowsperstrip or shape[0], shape[1]
        cell = (page.tilelength, page.tilewidth) if self.tiled else strip
        check_size(cell, 1)
        self._file, self.grid = file, Grid(shape, cell)
        self.planes = 1 if page.planarconfig == 1 else page.samplesperpixel
        needed = self.planes * self.grid.size
        offsets, counts = page.dataoffsets, page.databytecounts
        if needed == 1 and offsets and not np.any(page.tags.valueof(279) or page.tags.valueof(325)):
            counts = (max(0, file.size - offsets[0]),)  # Early writers left a lone count out.
        if (listed := min(len(offsets), len(counts))) < needed:
            raise ValueError(
                f"the table lists {listed:,} of the {needed:,} {self.kind}s that "
                f"{shape[1]} × {shape[0]} pixels need"
            )
        self.offsets = np.array(offsets[:needed], np.uint64).clip(0, 1 << 61).astype(np.int64)
        self.counts = np.array(counts[:needed], np.uint64).clip(0, 1 << 61).astype(np.int64)
        self.absent = (self.offsets == 0) | (self.counts == 0)
        self.offsets[self.absent] = self.counts[self.absent] = 0
        # Writers that know of nodata, and slide scanners, leave out tiles that hold nothing.
        sparse = 42113 in page.tags or page.is_geotiff or page.is_mask
        sparse = sparse or page.parent.is_svs or page.parent.is_philips
        if not sparse:
            self.refuse(self.absent, "was never written")

    def check_ends(self) -> None:
        size = self._file.size
        self.refuse(self.offsets + self.counts > size, f"is truncated: the file has {size:,} bytes")

    def refuse(self, faulty: np.ndarray, fault: str) -> None:
        if faulty.any():
            raise ValueError(f"{self.place(int(faulty.argmax()))} {fault}")

    def place(self, number: int) -> str:
        return f"{self.kind} {number} ({describe(self.grid.box(number % self.grid.size))})"

    def extent(self, number: int) -> tuple[int, int]:
        return int(self.offsets[number]), int(self.counts[number])

    def trim_raw(self, sizes: np.ndarray) -> None:
        """Hold uncompressed segments to the bytes that their pixels take."""
        self.refuse(~self.absent & (self.counts < sizes), "is too short for its pixels")
        self.counts = np.minimum(self.counts, sizes)

    def cut_raw_strips(self, row_bytes: int) -> None:
        """Describe large uncompressed strips as the small ones that they also are."""
        (height, width), rows = self.grid.image, self.grid.cell[0]
        step = max(1, MIB // 2 // row_bytes)
        if step >= rows or self.absent.any():
            return
        while rows % step and rows < height:
            step -= 1
        tops = np.arange(ceil_div(height, step)) * step
        starts = self.offsets.reshape(self.planes, -1)[:, tops // rows]
        self.offsets = (starts + tops % rows * row_bytes).ravel()
        self.counts = np.tile(np.minimum(step, height - tops) * row_bytes, self.planes)
        self.absent = np.zeros(len(self.counts), bool)
        self.grid, self.kind = Grid(self.grid.image, (step, width)), "band"

    def fetch(self, numbers: list[int]) -> Iterator[bytes]:
        """The stored bytes of each. Neighbours in the file come in one read, or one request."""
        offsets, counts = self.offsets[numbers].tolist(), self.counts[numbers].tolist()
        block, start = b"", 0
        for first, (offset, count) in enumerate(zip(offsets, counts, strict=True)):
            if not start <= offset <= offset + count <= start + len(block):
                start, end = offset, offset + count
                for later in range(first + 1, len(offsets)):
                    if not 0 <= offsets[later] - end <= 64 or end + counts[later] - start > MIB:
                        break
                    end = offsets[later] + counts[later]
                block = self._file.read(start, end - start)
            yield block[offset - start : offset - start + count]
