"""The resumable store of label tiles.

Each task writes packs: files of its own that hold compressed tiles and then their index, all
under checksums. So workers never share a file, a task may safely run twice, and a resumed run
trusts exactly the packs that are whole.
"""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from isal.isal_zlib import crc32

from streamseg.errors import OutputError
from streamseg.geometry import Box, Grid
from streamseg.outputs.codecs import Codec
from streamseg.outputs.folder import Folder
from streamseg.outputs.sealing import sealed, unsealed
from streamseg.sources.base import Header, Patch, Source, assemble

PACK_BYTES = 2_000_000  # A pack is closed once it is larger.


class PackedTile(NamedTuple):
    number: int  # of the tile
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

    def pack(self, blocks: Iterable[tuple[Box, np.ndarray]]) -> list[Pack]:
        """Store blocks of labels, each made of whole tiles."""
        packs, content = [], bytearray()
        records: list[PackedTile] = []
        for block_box, block in blocks:
            for number in self.grid.covering(block_box):
                labels = block[self.grid.box(number).within(block_box)]
                labels = np.ascontiguousarray(labels, self.dtype)
                encoded, start = self.codec.encode(self._padded(labels)), len(content)
                content += encoded
                records.append(
                    PackedTile(number, start, len(content), crc32(encoded), *_tally(labels))
                )
                if len(content) > PACK_BYTES:
                    packs.append(self._write(content, records))
                    content, records = bytearray(), []
        return [*packs, self._write(content, records)] if records else packs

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
        return tile


def _tally(labels: np.ndarray) -> tuple[list[int], list[int]]:
    if labels.itemsize > 2:  # These are ids, not classes.
        return [], []
    from streamseg.outputs.tally_kernel import tally

    counts = np.zeros(256**labels.itemsize, np.int64)
    flat = labels.reshape(-1)
    flat.flags.writeable = False
    tally(flat, counts)
    present = np.flatnonzero(counts)
    return present.tolist(), counts[present].tolist()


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
        self.stored_pixels = 0
        self._packs: list[str] = []
        self._index = np.zeros((self.grid.size, 4), np.uint32)  # pack, start, stop, checksum
        folder = packer.folder
        self.add(Pack(name, _intact_records(folder.read(name))) for name in folder.names())

    def identity(self) -> str:
        return self.name

    def add(self, packs: Iterable[Pack]) -> None:
        for name, records in packs:
            for number, start, stop, checksum, labels, counts in records:
                if not self._index[number, 2]:
                    self._index[number] = len(self._packs), start, stop, checksum
                    self.counts.update(dict(zip(labels, counts, strict=True)))
                    self.stored_pixels += self.grid.box(number).area
            self._packs.append(name)

    def holds(self, box: Box) -> bool:
        return bool(self._index[self.grid.covering(box), 2].all())

    def band_rows(self, most_pixels: int) -> int:
        """A power of two no higher than a stored tile, so that bands do not straddle them."""
        rows = max(most_pixels // self.grid.image[1], 1)
        return min(1 << rows.bit_length() - 1, self.grid.cell[0])

    @property
    def encoded_bytes(self) -> int:
        return int((self._index[:, 2] - self._index[:, 1]).sum(dtype=np.int64))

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
        return assemble(box, self.header, map(self._decoded, self.grid.covering(box)))

    def _decoded(self, number: int) -> tuple[Box, Patch]:
        box, dtype = self.grid.box(number), self.header.dtype
        size = Box.of(self.grid.cell).area * dtype.itemsize
        tile = np.frombuffer(self.packer.codec.decode(self.encoded(number), size), dtype)
        return box, Patch(tile.reshape(*self.grid.cell, 1)[Box.of(box.shape).slices])


def _intact_records(content: bytes) -> list[PackedTile]:
    index = unsealed(content[-4 - int.from_bytes(content[-4:]) : -4]) or []
    records = (PackedTile(*fields) for fields in index)
    return [r for r in records if crc32(content[r.start : r.stop]) == r.checksum]
