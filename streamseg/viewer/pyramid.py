"""Tiles of a raster at every power of two, made when they are asked for.

A fine tile is made from the raster at once. A coarse one covers more than can be read while a
person waits, so background threads build those from the bottom up, the ones in view first, and
keep them in a temporary file.
"""

from __future__ import annotations

import math
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import imagecodecs
import numpy as np

from streamseg.errors import StreamsegError
from streamseg.geometry import Box, Grid, Shape, ceil_div
from streamseg.store.destination import writing

TILE = 512
FIRST_STORED = 4  # A screenful at a finer step can be decoded in a quarter of a second.
WANTED_SECONDS = 2.0  # A tile that is not asked for again within this time has left the screen.


class Closed(StreamsegError):
    """What was asked for has been put away meanwhile."""


class Place(NamedTuple):
    """A tile, one pixel of which covers `step` × `step` of the raster's."""

    step: int
    row: int
    column: int

    def box(self, shape: Shape) -> Box:
        side = TILE * self.step
        return Box.of((side, side)).moved(self.row * side, self.column * side) & Box.of(shape)

    def parts(self, step: int, shape: Shape) -> list[Place]:
        """The tiles at a finer step that cover it."""
        return places_over(self.box(shape), step, shape)


def places_over(box: Box, step: int, shape: Shape) -> list[Place]:
    grid = Grid(shape, (TILE * step, TILE * step))
    return [Place(step, *divmod(number, grid.columns)) for number in grid.covering(box)]


def top_step(shape: Shape) -> int:
    """The step at which one tile holds the whole raster."""
    return 1 << (ceil_div(max(shape), TILE) - 1).bit_length()


class Raster(NamedTuple):
    shape: Shape
    read: Callable[[Box], np.ndarray]  # rows × columns × channels of uint8
    shrink: Callable[[np.ndarray, int], np.ndarray]  # of what `read` gives, or it gave itself
    has: Callable[[Box], bool]  # whether `read` would not have to wait


class Builders:
    """The threads that all pyramids share. They start nothing while a request is being served."""

    def __init__(self, workers: int) -> None:
        self.changed = threading.Condition()
        self.pyramids: list[Pyramid] = []
        self.workers, self._serving, self._is_closed = workers, 0, False
        self._turns = threading.Semaphore(workers)
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(workers)]
        for thread in self._threads:
            thread.start()

    @contextmanager
    def serving(self) -> Iterator[None]:
        """For the work of a request. No more than `workers` do it at once, to bound the memory."""
        with self.changed:
            self._serving += 1
        try:
            with self._turns:
                yield
        finally:
            with self.changed:
                self._serving -= 1
                self.changed.notify_all()

    def finish_serving(self) -> None:
        """Wait for the requests that are being served."""
        with self.changed:
            self.changed.wait_for(lambda: not self._serving)

    def wake(self) -> None:
        with self.changed:
            self.changed.notify_all()

    def close(self) -> None:
        self._is_closed = True
        self.wake()
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while claimed := self._wait_for_work():
            claimed[0].build(claimed[1])

    def _wait_for_work(self) -> tuple[Pyramid, Place] | None:
        with self.changed:
            while not self._is_closed:
                if not self._serving and (claimed := self._claim()):
                    return claimed
                self.changed.wait()
        return None

    def _claim(self) -> tuple[Pyramid, Place] | None:
        goals = [(pyramid, place) for pyramid in self.pyramids for place in pyramid.wanted()]
        goals += [(pyramid, pyramid.top) for pyramid in self.pyramids if pyramid.is_eager]
        for pyramid, goal in goals:
            if place := pyramid.claim(goal):
                return pyramid, place
        return None


class Pyramid:
    def __init__(self, raster: Raster, builders: Builders, first_stored: int = FIRST_STORED):
        self.is_eager = False  # whether to build what nobody has asked for yet
        self.top = Place(top_step(raster.shape), 0, 0)
        self._raster, self._builders, self._changed = raster, builders, builders.changed
        self._first = first_stored
        self._stored: dict[Place, tuple[int, int, tuple[int, ...]]] = {}  # offset, size and shape
        self._wanted: dict[Place, float] = {}  # until when
        self._claimed: set[Place] = set()
        self._built_pixels = 0
        self._failure: Exception | None = None
        self._file, self._file_lock = tempfile.TemporaryFile(prefix="streamseg-"), threading.Lock()  # noqa: SIM115
        with self._changed:
            builders.pyramids.append(self)

    @property
    def share_built(self) -> float:
        return self._built_pixels / math.prod(self._raster.shape)

    def has(self, place: Place) -> bool:
        if place.step >= self._first:
            return place in self._stored
        return self._raster.has(place.box(self._raster.shape))

    def wait_for(self, place: Place, seconds: float) -> bool:
        """Whether `tile` can now give it. If not, it is built before the tiles out of view."""
        is_stored, end = place.step >= self._first, time.monotonic() + seconds
        with self._changed:
            while not self.has(place):
                if self._failure:
                    raise self._failure.with_traceback(None)
                if is_stored:
                    if place not in self._wanted:
                        self._changed.notify_all()
                    self._wanted[place] = time.monotonic() + WANTED_SECONDS
                if (left := end - time.monotonic()) <= 0:
                    return False
                self._changed.wait(min(left, WANTED_SECONDS / 2))
        return True

    def tile(self, place: Place) -> np.ndarray:
        self.check_open()
        if place.step < self._first:
            return self._from_raster(place)
        offset, size, shape = self._stored[place]
        with self._file_lock:
            self._file.seek(offset)
            coded = self._file.read(size)
        content = imagecodecs.lz4_decode(coded, out=math.prod(shape))
        return np.frombuffer(content, np.uint8).reshape(shape)

    def close(self) -> None:
        """When this returns, no thread is reading the raster."""
        with self._changed:
            self._failure = Closed("this view of the page has been closed")
            self._builders.pyramids.remove(self)
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._claimed)
        self._builders.finish_serving()
        self._file.close()

    def check_open(self) -> None:
        if isinstance(self._failure, Closed):
            raise self._failure.with_traceback(None)

    # The builders call these. They hold their lock, except for `build`.

    def wanted(self) -> list[Place]:
        now = time.monotonic()
        self._wanted = {place: end for place, end in self._wanted.items() if end > now}
        return list(self._wanted)

    def claim(self, goal: Place) -> Place | None:
        """The next tile on the way to `goal` that can be built now."""
        if self._failure or goal.step < self._first or goal in self._stored:
            return None
        if goal.step == self._first:
            is_due = self._raster.has(goal.box(self._raster.shape))
        else:
            parts = goal.parts(goal.step // 2, self._raster.shape)
            if not (is_due := all(part in self._stored for part in parts)):
                return next(filter(None, map(self.claim, parts)), None)
        if not is_due or goal in self._claimed:
            return None
        self._claimed.add(goal)
        return goal

    def build(self, place: Place) -> None:
        try:
            is_first = place.step == self._first
            tile = self._from_raster(place) if is_first else self._from_parts(place)
            coded = imagecodecs.lz4_encode(np.ascontiguousarray(tile))  # type: ignore[arg-type]
            with self._file_lock, writing(tempfile.gettempdir()):
                offset = self._file.seek(0, 2)
                self._file.write(coded)
                self._stored[place] = offset, len(coded), tile.shape
                self._built_pixels += is_first * place.box(self._raster.shape).area
        except Exception as error:  # Whoever waits for a tile is told.
            self._failure = self._failure or error
        with self._changed:
            self._claimed.remove(place)
            self._changed.notify_all()

    def _from_raster(self, place: Place) -> np.ndarray:
        def read(part: Place) -> np.ndarray:
            self.check_open()
            return self._raster.read(part.box(self._raster.shape))

        return read(place) if place.step == 1 else self._joined(place, 1, read)

    def _from_parts(self, place: Place) -> np.ndarray:
        return self._joined(place, place.step // 2, self.tile)

    def _joined(self, place: Place, step: int, read: Callable[[Place], np.ndarray]) -> np.ndarray:
        shape = self._raster.shape
        whole, tile = place.box(shape).reduced(place.step), None
        for part in place.parts(step, shape):
            small = self._raster.shrink(read(part), place.step // step)
            if tile is None:
                tile = np.empty((*whole.shape, small.shape[2]), np.uint8)
            tile[part.box(shape).reduced(place.step).within(whole)] = small
        assert tile is not None
        return tile
