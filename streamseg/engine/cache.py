"""Keeps decoded chunks, so that halos and tiles cut across chunks decode nothing twice."""

from __future__ import annotations

import threading
from collections import OrderedDict
from typing import Any

from streamseg.geometry import Box, Grid
from streamseg.readers.base import Patch, Pieces, Source, assemble
from streamseg.store.paths import overlapped


class _Slot:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.patch: Patch | None = None


class Cached(Source):
    """A source read by whole chunks, of which the most recently used are kept."""

    def __init__(self, source: Source, capacity: int, fetches: int = 1) -> None:
        """A read fetches up to `fetches` of the chunks that it lacks at once."""
        self.name, self.header = source.name, source.header
        self._source, self._capacity, self._fetches = source, capacity, fetches
        self._grid = Grid(self.header.shape, self.header.chunks)
        self._slots: OrderedDict[int, _Slot] = OrderedDict()
        self._held = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> Any:
        return Cached, (self._source, self._capacity, self._fetches)

    def read(self, box: Box) -> Patch:
        if self._fetches > 1:
            slots = ((number, self._slot(number)) for number in self._grid.covering(box))
            lacking = [(number, slot) for number, slot in slots if slot.patch is None]
            overlapped(lambda pair: self._decoded(*pair), lacking, self._fetches)
        return assemble(box, self.header, self._chunks(box))

    def close(self) -> None:
        self._slots.clear()
        self._held = 0

    def _chunks(self, box: Box) -> Pieces:
        # A chunk that another thread is decoding is left for last, so threads share the work.
        busy = []
        for number in self._grid.covering(box):
            slot = self._slot(number)
            if slot.patch is None and slot.lock.locked():
                busy.append((number, slot))
            else:
                yield self._decoded(number, slot)
        for number, slot in busy:
            yield self._decoded(number, slot)

    def _decoded(self, number: int, slot: _Slot) -> tuple[Box, Patch]:
        box = self._grid.box(number)
        with slot.lock:
            if slot.patch is None:
                slot.patch = self._source.read(box)
        return box, slot.patch

    def _slot(self, number: int) -> _Slot:
        with self._lock:
            if number not in self._slots:
                self._held += self._bytes(number)
                while self._held > self._capacity and self._slots:
                    self._held -= self._bytes(self._slots.popitem(last=False)[0])
                self._slots[number] = _Slot()
            self._slots.move_to_end(number)
            return self._slots[number]

    def _bytes(self, number: int) -> int:
        return self._grid.box(number).area * self.header.pixel_bytes
