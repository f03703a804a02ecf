"""The resumable store of label tiles, which lie in packs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from isal.isal_zlib import crc32

from streamseg.errors import OutputError
from streamseg.geometry import Box, Grid
from streamseg.outputs.overviews import reduced
from streamseg.outputs.packs import Pack, Packer, intact_records
from streamseg.sources.base import Header, Patch, Source, assemble


class Canvas(Source):
    """A label image that fills up pack by pack, and can be read like any other source."""

    def __init__(self, packer: Packer) -> None:
        self.packer, self.grid = packer, packer.grid
        self.name = packer.folder.path
        tile_bytes = Box.of(self.grid.cell).area * packer.dtype.itemsize
        self.header = Header(
            self.grid.image, 1, packer.dtype, self.grid.cell, "labels", decode_bytes=2 * tile_bytes
        )
        self.counts: Counter[int] = Counter()  # the pixels of each label
        self._packs: list[str] = []
        # For each tile, and then each small copy: its pack, start, stop and checksum.
        self._index = np.zeros((packer.copies * self.grid.size, 4), np.uint32)
        folder = packer.folder
        self.add(Pack(name, intact_records(folder.read(name))) for name in folder.names())

    def identity(self) -> str:
        return self.name

    def add(self, packs: Iterable[Pack]) -> None:
        for name, records in packs:
            for number, start, stop, checksum, labels, counts in records:
                if not self._index[number, 2]:
                    self._index[number] = len(self._packs), start, stop, checksum
                    self.counts.update(dict(zip(labels, counts, strict=True)))
            self._packs.append(name)

    def holds(self, box: Box) -> bool:
        stops = self._index[:, 2].reshape(-1, self.grid.size)
        return bool(stops[:, self.grid.covering(box)].all())

    @property
    def stored_pixels(self) -> int:
        stored = np.flatnonzero(self._index[: self.grid.size, 2]).tolist()
        return sum(self.grid.box(number).area for number in stored)

    def band_rows(self, most_pixels: int) -> int:
        """A power of two no higher than a stored tile, so that bands do not straddle them."""
        rows = max(most_pixels // self.grid.image[1], 1)
        return min(1 << rows.bit_length() - 1, self.grid.cell[0])

    @property
    def encoded_bytes(self) -> int:
        _, starts, stops, _ = self._index[: self.grid.size].T
        return int((stops - starts).sum(dtype=np.int64))

    def encoded(self, number: int) -> bytes:
        """One tile as its codec wrote it, padded with zeros to the full size."""
        pack, start, stop, checksum = self._index[number].tolist()
        content = self.packer.folder.read(self._packs[pack], start, stop) if stop else b""
        if not content or crc32(content) != checksum:
            raise OutputError(f"{self.name}: a stored tile is damaged; run again to redo it")
        return content

    def encoded_tiles(self) -> Iterator[bytes]:
        return map(self.encoded, range(self.grid.size))

    def read(self, box: Box) -> Patch:
        return self.assembled(box, self.grid, first=0)

    def assembled(self, box: Box, grid: Grid, first: int) -> Patch:
        """A box of the image whose tiles are cut by `grid`, and are numbered on from `first`."""
        dtype = self.header.dtype
        size = Box.of(grid.cell).area * dtype.itemsize

        def decoded(number: int) -> tuple[Box, Patch]:
            content, part = self.encoded(first + number), grid.box(number)
            tile = np.frombuffer(self.packer.codec.decode(content, size), dtype)
            return part, Patch(tile.reshape(*grid.cell, 1)[Box.of(part.shape).slices])

        return assemble(box, self.header, map(decoded, grid.covering(box)))


class Reduced(Source):
    """The next overview of a canvas, from the small copies of its tiles."""

    def __init__(self, canvas: Canvas) -> None:
        self._canvas, self.name = canvas, canvas.name
        self._grid = Grid(reduced(canvas.grid.image), reduced(canvas.grid.cell))
        self.header = replace(canvas.header, shape=self._grid.image, chunks=self._grid.cell)

    def identity(self) -> str:
        return self.name

    def read(self, box: Box) -> Patch:
        return self._canvas.assembled(box, self._grid, first=self._grid.size)
