"""Checkpoints of the reductions of a job."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

import numpy as np

from streamseg.store.paths import StorePath

Totals = tuple[Any, ...]  # arrays, or tuples of them
INTERVAL = 0.25  # seconds between checkpoints, at the least
PATIENCE = 50  # and this many times what the last one took
MOST_WAITING = 1 << 20  # bytes of earlier reductions that are held only to be written


def added(first: Totals, second: Totals) -> Totals:
    return tuple(map(np.add, first, second))


def _bytes_of(totals: Any) -> int:
    return sum(map(_bytes_of, totals)) if isinstance(totals, tuple | list) else totals.nbytes


class Entry(NamedTuple):
    route: str  # how the work was cut up; `done` means nothing on another route
    done: int
    totals: Totals


class Checkpoints:
    """The latest entry of each name. Entries reach the disk a few times a second."""

    def __init__(self, folder: StorePath) -> None:
        self._folder = folder
        self._stored = {name.rpartition(".")[0] for name in folder.names()}
        self._serials: dict[str, int] = {}
        self._unwritten: dict[str, Entry] = {}
        self._due = time.monotonic() + INTERVAL

    def load(self, name: str) -> Entry | None:
        if name in self._unwritten or name not in self._stored:
            return self._unwritten.get(name)
        copies = [record for slot in (0, 1) if (record := self._folder.load(f"{name}.{slot}"))]
        if not copies:
            return None
        self._serials[name], route, done, totals = max(copies, key=lambda record: record[0])
        return Entry(route, done, tuple(totals))

    def save(self, name: str, entry: Entry) -> None:
        """Remember `entry`, whose arrays must not change afterwards."""
        self._unwritten.pop(name, None)
        waiting = sum(_bytes_of(other.totals) for other in self._unwritten.values())
        self._unwritten[name] = entry
        if time.monotonic() > self._due or waiting > MOST_WAITING:
            self.flush()

    def flush(self) -> None:
        start = time.monotonic()
        while self._unwritten:
            name, entry = self._unwritten.popitem()
            # Two files take turns, so that a torn write leaves the one before.
            serial = self._serials[name] = self._serials.get(name, 0) + 1
            self._folder.save(f"{name}.{serial % 2}", (serial, *entry))
            self._stored.add(name)
        now = time.monotonic()
        self._due = now + max(INTERVAL, PATIENCE * (now - start))
