"""Random access to any source. One that lacks it is copied to disk, and read as it arrives."""

from __future__ import annotations

import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from streamseg.engine.cache import Cached
from streamseg.engine.plan import MB
from streamseg.engine.spool import DiskSpool, copy
from streamseg.geometry import Box, Grid
from streamseg.readers import Header, Patch, Source
from streamseg.store.destination import writing
from streamseg.viewer.pyramid import TILE, Builders, Closed

LARGEST_CHUNK = 2 * TILE  # along either side, for a source that is read in place
CACHED_CHUNKS = 12  # those of a tile with a halo, and of the next
COPYING_BYTES = 4 * MB


class Access(Source):
    """A source whose `read` is cheap wherever it `has` the pixels."""

    def __init__(self, source: Source, has_halo: bool = False) -> None:
        self.name, self.header = source.name, source.header
        self._source, self._cached = source, Cached(source, _cache_bytes(source.header, has_halo))

    def has(self, box: Box) -> bool:
        return True

    def has_all(self, seconds: float) -> bool:
        """Whether it has all its pixels, within this time."""
        return True

    def read(self, box: Box) -> Patch:
        return self._cached.read(box)

    def identity(self) -> str | None:
        return self._source.identity()

    def close(self) -> None:
        self._cached.close()


class Arriving(DiskSpool, Access):
    def __init__(self, source: Source, strands: int, on_arrival: Callable[[], None]) -> None:
        with writing(tempfile.gettempdir()):
            descriptor, path = tempfile.mkstemp(prefix="streamseg-")
            os.close(descriptor)
            super().__init__(source.name, source.header, path)
            self._remove_file()  # Except on Windows, it lasts while it is open, and no longer.
            self.reserve()
        self._source = source
        self._grid, self._on_arrival = Grid(source.header.shape, (TILE, TILE)), on_arrival
        heights, widths = (np.diff([*range(0, side, TILE), side]) for side in self._grid.image)
        self._lacking = np.outer(heights, widths)  # pixels, for each tile
        self._changed = threading.Condition()
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._copy, args=(source, strands), daemon=True)
        self._thread.start()

    def has(self, box: Box) -> bool:
        """After a failure too, so that it is met."""
        return bool(self._failure) or self._is_whole(box)

    def has_all(self, seconds: float) -> bool:
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def read(self, box: Box) -> Patch:
        with self._changed:
            self._changed.wait_for(lambda: self.has(box))
        if self._failure and not self._is_whole(box):
            raise self._failure.with_traceback(None)
        return super().read(box)

    def write(self, box: Box, patch: Patch) -> None:
        if self._failure:
            raise self._failure
        with writing(tempfile.gettempdir()):
            super().write(box, patch)
        numbers = self._grid.covering(box)
        with self._changed:
            self._lacking.flat[numbers] -= [(self._grid.box(n) & box).area for n in numbers]
        if not self._lacking.flat[numbers].all():
            self._announce()

    def close(self) -> None:
        self._failure = Closed(f"{self.name} has been closed")
        self._thread.join()
        super().close()
        self._remove_file()

    def _is_whole(self, box: Box) -> bool:
        return not self._lacking[box.reduced(TILE).slices].any()

    def _copy(self, source: Source, strands: int) -> None:
        try:
            copy(source, self, strands, lambda *_: None)
        except Exception as error:
            self._failure = self._failure or error
        self._announce()

    def _announce(self) -> None:
        with self._changed:
            self._changed.notify_all()
        self._on_arrival()

    def _remove_file(self) -> None:
        with suppress(OSError):
            os.remove(self._path)


def open_access(source: Source, has_halo: bool, builders: Builders) -> Access:
    """`has_halo` says whether its tiles will be read with a margin."""
    if _is_read_in_place(source.header):
        return Access(source, has_halo)
    return Arriving(source, _strands(source.header, builders.workers), builders.wake)


def reading_bytes(header: Header) -> int:
    """For each thread that reads it."""
    return header.reading_bytes if _is_read_in_place(header) else 0


def held_bytes(header: Header, has_halo: bool) -> int:
    return header.resident_bytes + _cache_bytes(header, has_halo) * _is_read_in_place(header)


def copying_bytes(header: Header, workers: int) -> int:
    """Until it has all its pixels."""
    if _is_read_in_place(header):
        return 0
    return _strands(header, workers) * header.reading_bytes + COPYING_BYTES


def _is_read_in_place(header: Header) -> bool:
    return not header.forward_only and max(header.chunks) <= LARGEST_CHUNK


def _cache_bytes(header: Header, has_halo: bool) -> int:
    if not (has_halo or any(TILE % side for side in header.chunks)):
        return 0  # No two tiles share a chunk.
    return (
        min(CACHED_CHUNKS * max(header.chunk_area, TILE * TILE), header.area) * header.pixel_bytes
    )


def _strands(header: Header, workers: int) -> int:
    return min(workers, header.most_strands) if header.forward_only else workers
