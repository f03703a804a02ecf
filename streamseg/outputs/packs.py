"""Packs: files that hold compressed tiles of labels and then their index, all under checksums.

Each task writes packs of its own. So workers never share a file, a task may safely run twice, and
a resumed run trusts exactly the tiles that are whole.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from isal.isal_zlib import crc32

from streamseg.geometry import Box, Grid
from streamseg.outputs.codecs import Codec
from streamseg.outputs.folder import Folder
from streamseg.outputs.overviews import reduced
from streamseg.outputs.sealing import sealed, unsealed

PACK_BYTES = 2_000_000  # A pack is closed once it is larger.
Tally = tuple[list[int], list[int]]


class PackedTile(NamedTuple):
    number: int  # of the tile; small copies are numbered on from the last
    start: int
    stop: int
    checksum: int
    labels: list[int]  # those that occur, where they are counted
    counts: list[int]


class Pack(NamedTuple):
    name: str
    records: list[PackedTile]


@dataclass(frozen=True)
class Packer:
    """The part of a canvas that goes to workers."""

    folder: Folder
    grid: Grid
    dtype: np.dtype
    codec: Codec
    has_overview: bool  # whether each tile has a small copy, so that none need be decoded again

    @property
    def copies(self) -> int:
        return 1 + self.has_overview

    def pack(self, blocks: Iterable[tuple[Box, np.ndarray]]) -> list[Pack]:
        """Store blocks of labels, each made of whole tiles."""
        packs, content = [], bytearray()
        records: list[PackedTile] = []
        for block_box, block in blocks:
            for number, tile, tally in self._tiles(block_box, block):
                encoded, start = self.codec.encode(tile), len(content)
                content += encoded
                records.append(PackedTile(number, start, len(content), crc32(encoded), *tally))
                if len(content) > PACK_BYTES:
                    packs.append(self._write(content, records))
                    content, records = bytearray(), []
        return [*packs, self._write(content, records)] if records else packs

    def _tiles(self, box: Box, block: np.ndarray) -> Iterator[tuple[int, np.ndarray, Tally]]:
        for number in self.grid.covering(box):
            labels = np.ascontiguousarray(block[self.grid.box(number).within(box)], self.dtype)
            labels.flags.writeable = False  # numba compiles again for each other kind of array.
            tile = self._padded(labels)
            yield number, tile, _tally(labels)
            if self.has_overview:
                yield self.grid.size + number, _small_copy(tile), ([], [])

    def _write(self, content: bytearray, records: list[PackedTile]) -> Pack:
        name, index = uuid.uuid4().hex, sealed(records)
        content += index + len(index).to_bytes(4)
        self.folder.write(name, content)
        return Pack(name, records)

    def _padded(self, labels: np.ndarray) -> np.ndarray:
        if labels.shape == self.grid.cell:
            return labels
        tile = np.zeros(self.grid.cell, self.dtype)
        tile[: labels.shape[0], : labels.shape[1]] = labels
        tile.flags.writeable = False
        return tile


def _tally(labels: np.ndarray) -> Tally:
    if labels.itemsize > 2:  # These are ids, not classes.
        return [], []
    from streamseg.outputs.pack_kernel import tally

    present, counts = np.empty((2, 256**labels.itemsize), np.int64)
    listed = tally(labels.reshape(-1), present, counts)
    return present[:listed].tolist(), counts[:listed].tolist()


def _small_copy(tile: np.ndarray) -> np.ndarray:
    from streamseg.outputs.pack_kernel import reduce

    small = np.empty(reduced(tile.shape), tile.dtype)
    reduce(tile, small)
    return small


def intact_records(content: bytes) -> list[PackedTile]:
    index = unsealed(content[-4 - int.from_bytes(content[-4:]) : -4]) or []
    records = (PackedTile(*fields) for fields in index)
    return [r for r in records if crc32(content[r.start : r.stop]) == r.checksum]
