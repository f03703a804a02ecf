"""Shards: files that hold compressed tiles of a plane and then their index, under checksums.

Each task writes shards of its own. So workers never share a file, a task may safely run twice, and
a resumed run trusts exactly the tiles that are whole.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from isal.isal_zlib import crc32

from streamseg.geometry import Box, Grid, Shape
from streamseg.store.codecs import Codec
from streamseg.store.overviews import reduced
from streamseg.store.paths import StorePath
from streamseg.store.sealing import sealed, unsealed

SHARD_BYTES = 2_000_000  # A shard is closed once it is larger.
Tally = tuple[list[int], list[int]]


class StoredTile(NamedTuple):
    number: int  # of the tile; small copies are numbered on from the last
    start: int
    stop: int
    checksum: int
    labels: list[int]  # those that occur, where they are counted
    counts: list[int]


class Shard(NamedTuple):
    name: str
    records: list[StoredTile]


@dataclass(frozen=True)
class ShardWriter:
    """The part of a tile store that goes to workers."""

    folder: StorePath
    grid: Grid  # of the plane, which has one pixel for `scale` × `scale` of the image's
    dtype: np.dtype
    codec: Codec
    has_overview: bool  # whether each tile has a small copy, so that none need be decoded again
    is_counted: bool = True
    channels: int = 1
    scale: int = 1

    @property
    def copies(self) -> int:
        return 1 + self.has_overview

    def store(self, blocks: Iterable[tuple[Box, np.ndarray]]) -> list[Shard]:
        batch = Batch(self)
        for box, block in blocks:
            batch.add(box, block)
        return batch.finish()

    def reopened(self, name: str) -> Shard:
        """A shard that an earlier run wrote, with those of its tiles that are whole."""
        content = self.folder.read(name)
        index = unsealed(content[-4 - int.from_bytes(content[-4:]) : -4]) or []
        records = (StoredTile(*fields) for fields in index)
        return Shard(name, [r for r in records if crc32(content[r.start : r.stop]) == r.checksum])


class Batch:
    """The shards that one task writes of one plane."""

    def __init__(self, writer: ShardWriter) -> None:
        self._writer, self._content = writer, bytearray()
        self._records: list[StoredTile] = []
        self._shards: list[Shard] = []

    def add(self, box: Box, block: np.ndarray) -> None:
        """`block` is the plane's values for a box of the image that is made of whole tiles."""
        writer, grid = self._writer, self._writer.grid
        for number in grid.covering(box := box.reduced(writer.scale)):
            values = np.ascontiguousarray(block[grid.box(number).within(box)], writer.dtype)
            values.flags.writeable = False  # numba compiles again for each other kind of array.
            tile = _padded(values, grid.cell)
            self._append(number, tile, _tally(values) if writer.is_counted else ([], []))
            if writer.has_overview:
                self._append(grid.size + number, _small_copy(tile), ([], []))

    def finish(self) -> list[Shard]:
        self._close_shard()
        return self._shards

    def _append(self, number: int, tile: np.ndarray, tally: Tally) -> None:
        encoded, start = self._writer.codec.encode(tile), len(self._content)
        self._content += encoded
        self._records.append(StoredTile(number, start, len(self._content), crc32(encoded), *tally))
        if len(self._content) > SHARD_BYTES:
            self._close_shard()

    def _close_shard(self) -> None:
        if self._records:
            name, index = uuid.uuid4().hex[-15:], sealed(self._records)
            self._content += index + len(index).to_bytes(4)
            self._writer.folder.write(name, self._content)
            self._shards.append(Shard(name, self._records))
            self._content, self._records = bytearray(), []


def _padded(values: np.ndarray, shape: Shape) -> np.ndarray:
    if values.shape[:2] == shape:
        return values
    tile = np.zeros((*shape, *values.shape[2:]), values.dtype)
    tile[: values.shape[0], : values.shape[1]] = values
    tile.flags.writeable = False
    return tile


def _tally(labels: np.ndarray) -> Tally:
    if labels.itemsize > 2:  # These are ids, not classes.
        return [], []
    from streamseg.store.shard_kernel import tally

    present, counts = np.empty((2, 256**labels.itemsize), np.int64)
    listed = tally(labels.reshape(-1), present, counts)
    return present[:listed].tolist(), counts[:listed].tolist()


def _small_copy(tile: np.ndarray) -> np.ndarray:
    from streamseg.store.shard_kernel import reduce

    small = np.empty(reduced(tile.shape), tile.dtype)
    reduce(tile, small)
    return small
