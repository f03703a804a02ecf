"""The resumable store of a plane's tiles, which lie in shards."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from isal.isal_zlib import crc32

from streamseg.errors import OutputError
from streamseg.geometry import Box, Grid
from streamseg.readers.base import Header, Patch, Source, assemble
from streamseg.store.overviews import reduced
from streamseg.store.shards import Shard, ShardWriter, intact_records


class TileStore(Source):
    """A plane that fills up shard by shard, and can be read like any other source."""

    def __init__(self, shard_writer: ShardWriter) -> None:
        self.shard_writer, self.grid = shard_writer, shard_writer.grid
        self.name, self.scale = shard_writer.folder.path, shard_writer.scale
        channels, dtype = shard_writer.channels, shard_writer.dtype
        self._tile_bytes = Box.of(self.grid.cell).area * channels * dtype.itemsize
        self.header = Header(
            self.grid.image, channels, dtype, self.grid.cell, decode_bytes=2 * self._tile_bytes
        )
        self.counts: Counter[int] = Counter()  # the pixels of each label
        self._shards: list[str] = []
        # For each tile, and then each small copy: its shard, start, stop and checksum.
        self._index = np.zeros((shard_writer.copies * self.grid.size, 4), np.uint32)
        folder = shard_writer.folder
        self.add(Shard(name, intact_records(folder.read(name))) for name in folder.names())

    def identity(self) -> str:
        return self.name

    def add(self, shards: Iterable[Shard]) -> None:
        for name, records in shards:
            for number, start, stop, checksum, labels, counts in records:
                if not self._index[number, 2]:
                    self._index[number] = len(self._shards), start, stop, checksum
                    self.counts.update(dict(zip(labels, counts, strict=True)))
            self._shards.append(name)

    def holds(self, box: Box) -> bool:
        """Whether all of this box of the image is stored."""
        stops = self._index[:, 2].reshape(-1, self.grid.size)
        return bool(stops[:, self.grid.covering(box.reduced(self.scale))].all())

    @property
    def stored_pixels(self) -> int:
        stored = np.flatnonzero(self._index[: self.grid.size, 2]).tolist()
        return self.scale**2 * sum(self.grid.box(number).area for number in stored)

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
        shard, start, stop, checksum = self._index[number].tolist()
        content = self.shard_writer.folder.read(self._shards[shard], start, stop) if stop else b""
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

        def decoded(number: int) -> tuple[Box, Patch]:
            content, part = self.encoded(first + number), grid.box(number)
            tile = np.frombuffer(self.shard_writer.codec.decode(content, self._tile_bytes), dtype)
            return part, Patch(tile.reshape(*grid.cell, -1)[Box.of(part.shape).slices])

        return assemble(box, self.header, map(decoded, grid.covering(box)))


class Reduced(Source):
    """The next overview of a plane, from the small copies of its tiles."""

    def __init__(self, store: TileStore) -> None:
        self._store, self.name = store, store.name
        self._grid = Grid(reduced(store.grid.image), reduced(store.grid.cell))
        self.header = replace(store.header, shape=self._grid.image, chunks=self._grid.cell)

    def identity(self) -> str:
        return self.name

    def read(self, box: Box) -> Patch:
        return self._store.assembled(box, self._grid, first=self._grid.size)
