"""Copies of a source that can be read at random, for sources that cannot."""

from __future__ import annotations

import importlib
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from isal.isal_zlib import crc32

from streamseg.engine.runners import Threads, stop_if_cancelled
from streamseg.engine.tile_pass import Progress
from streamseg.errors import OutputError
from streamseg.geometry import Box, Grid
from streamseg.portable import Handle
from streamseg.readers.base import Header, Patch, Pieces, Source, assemble

STRIPE = 512
SLAB_ROWS = 512


def _copy_header(header: Header) -> Header:
    chunks = (min(SLAB_ROWS, header.shape[0]), min(STRIPE, header.shape[1]))
    return replace(header, chunks=chunks, forward_only=False, decode_bytes=0)


class MemorySpool(Source):
    def __init__(self, source: Source) -> None:
        self.name, self.header = source.name, _copy_header(source.header)
        shape, masked = self.header.shape, self.header.masked
        pixels = np.empty((*shape, self.header.channels), self.header.dtype)
        self._image = Patch(pixels, np.empty(shape, bool) if masked else None)

    def write(self, box: Box, patch: Patch) -> None:
        self._image.pixels[box.slices] = patch.pixels
        if self._image.valid is not None:
            self._image.valid[box.slices] = True if patch.valid is None else patch.valid

    def read(self, box: Box) -> Patch:
        pixels, valid = self._image.cut(box.slices)
        return Patch(pixels, None if valid is None or valid.all() else valid)

    def close(self) -> None:
        del self._image


class DiskSpool(Source):
    """Raw pixels in upright stripes, so that a box is one read in each stripe that it touches."""

    def __init__(self, name: str, header: Header, path: str) -> None:
        self.name, self.header, self._path = name, _copy_header(header), path
        self._slabs = Grid(header.shape, self.header.chunks)
        self._record = np.dtype(
            [("pixels", header.dtype, (header.channels,)), ("valid", bool, (int(header.masked),))]
        )
        self._lock = threading.Lock()
        self._file = Handle(path, writable=True)

    def __reduce__(self) -> Any:
        return DiskSpool, (self.name, self.header, self._path)

    def reserve(self) -> None:
        self._file.resize(self.header.area * self._record.itemsize)

    def write(self, box: Box, patch: Patch) -> None:
        for rows in self._rows_of_stripes(box):
            overlap = rows & box
            part = patch.cut(overlap.within(box))
            with self._lock:  # Two pieces may share a stripe.
                blank = overlap == rows
                records = np.empty(rows.shape, self._record) if blank else self._load(rows).copy()
                inside = overlap.within(rows)
                records["pixels"][inside] = part.pixels
                records["valid"][inside] = True if part.valid is None else part.valid[..., None]
                if self._file.write(self._offset(rows), records.data) < records.nbytes:
                    raise OutputError(f"{self._path}: no space left on the disk")

    def read(self, box: Box) -> Patch:
        parts = ((rows, self._patch(self._load(rows))) for rows in self._rows_of_stripes(box))
        return assemble(box, self.header, parts)

    def checksum(self) -> int:
        total = 0
        for slab in self._slabs.boxes():
            total = crc32(self._load(slab).view(np.uint8), total)
        return total

    def close(self) -> None:
        self._file.close()

    __del__ = close

    def _rows_of_stripes(self, box: Box) -> Iterator[Box]:
        for slab in map(self._slabs.box, self._slabs.covering(box)):
            yield slab._replace(top=max(slab.top, box.top), bottom=min(slab.bottom, box.bottom))

    def _offset(self, rows: Box) -> int:
        pixels_before = rows.left * self.header.shape[0] + rows.top * rows.shape[1]
        return pixels_before * self._record.itemsize

    def _load(self, rows: Box) -> np.ndarray:
        content = self._file.read(self._offset(rows), size := rows.area * self._record.itemsize)
        if len(content) < size:
            raise OutputError(f"{self._path}: the scratch file was cut short; run again")
        return np.frombuffer(content, self._record).reshape(rows.shape)

    def _patch(self, records: np.ndarray) -> Patch:
        valid = records["valid"]
        return Patch(records["pixels"], None if valid.all() else valid[..., 0])


def copy(source: Source, spool: MemorySpool | DiskSpool, workers: int, progress: Progress) -> None:
    done, counting = 0, threading.Lock()

    def drain(strand: Pieces) -> None:
        nonlocal done
        for box, patch in strand:
            stop_if_cancelled()
            spool.write(box, patch)
            with counting:
                done += box.area
                progress("decoding", done, source.header.area)

    tasks: list[Callable[[], Any]] = [partial(drain, s) for s in source.strands(workers)]
    if "numba" not in sys.modules:  # The next pass needs it, and decoders leave the GIL free.
        tasks.append(partial(importlib.import_module, "streamseg.jit"))
    Threads(len(tasks)).run(tasks, lambda _: None)
