"""The resumable store of a plane's tiles, which lie in shards."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from isal.isal_zlib import crc32

from streamseg.errors import OutputError
from streamseg.geometry import Box, Grid
from streamseg.readers.base import Header, Patch, Source, assemble
from streamseg.store.overviews import reduced
from streamseg.store.paths import overlapped
from streamseg.store.shards import SHARD_BYTES, Shard, ShardWriter

GAP_BYTES = 1 << 16  # Reading this much between two tiles is cheaper than another request.
PLACE_BYTES = 500  # what Python takes for each tile on its way


class _Place(NamedTuple):
    """A row of a store's index."""

    shard: int
    start: int
    stop: int  # 0 for a tile that is not stored
    checksum: int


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
        # For each tile, and then each small copy, its `_Place`.
        self._index = np.zeros((shard_writer.copies * self.grid.size, 4), np.uint32)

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

    def encoded_size(self, number: int) -> int:
        place = _Place(*self._index[number].tolist())
        return place.stop - place.start

    def encoded(self, numbers: Iterable[int]) -> Iterator[list[bytes]]:
        """Tiles as their codec wrote them, padded with zeros to the full size, a few at a time."""
        places: list[_Place] = []
        size = 0
        for number in numbers:
            places.append(place := _Place(*self._index[number].tolist()))
            if (size := size + place.stop - place.start + PLACE_BYTES) > SHARD_BYTES:
                yield self._fetched(places)
                places, size = [], 0
        if places:
            yield self._fetched(places)

    def encoded_tiles(self) -> Iterator[bytes]:
        return chain.from_iterable(self.encoded(range(self.grid.size)))

    def _fetched(self, places: Sequence[_Place]) -> list[bytes]:
        """Neighbours in a shard come in one read."""
        stretches: list[list[_Place]] = []
        for place in sorted(places):
            last = stretches[-1][-1] if stretches else None
            if not last or last.shard != place.shard or place.start - last.stop > GAP_BYTES:
                stretches.append([])
            stretches[-1].append(place)
        read = overlapped(self._read_stretch, stretches, self.shard_writer.folder.requests)
        contents = dict(chain.from_iterable(read))
        return [contents[place] for place in places]

    def _read_stretch(self, places: Sequence[_Place]) -> list[tuple[_Place, bytes]]:
        (shard, start, _, _), stop = places[0], places[-1].stop
        content = self.shard_writer.folder.read(self._shards[shard], start, stop) if stop else b""
        tiles = [(place, content[place.start - start : place.stop - start]) for place in places]
        if not all(tile and crc32(tile) == place.checksum for place, tile in tiles):
            raise OutputError(f"{self.name}: a stored tile is damaged; run again to redo it")
        return tiles

    def read(self, box: Box) -> Patch:
        return self.assembled(box, self.grid, first=0)

    def assembled(self, box: Box, grid: Grid, first: int) -> Patch:
        """A box of the image whose tiles are cut by `grid`, and are numbered on from `first`."""
        dtype, numbers = self.header.dtype, grid.covering(box)
        contents = chain.from_iterable(self.encoded(first + number for number in numbers))

        def decoded(number: int, content: bytes) -> tuple[Box, Patch]:
            part = grid.box(number)
            tile = np.frombuffer(self.shard_writer.codec.decode(content, self._tile_bytes), dtype)
            return part, Patch(tile.reshape(*grid.cell, -1)[Box.of(part.shape).slices])

        return assemble(box, self.header, map(decoded, numbers, contents))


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
