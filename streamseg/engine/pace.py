"""Cuts work into runs, one for each task. No result depends on where the cuts fall."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from streamseg.geometry import ceil_div

T = TypeVar("T")
LEAST_EVEN_RUN = 16  # Short runs end together, but each has a fixed cost.
CLIENT_SHARE = 0.2  # of its time that a cluster's client should be busy, at most
LEAST_SECONDS, MOST_SECONDS = 0.25, 60  # for a task. A killed worker loses no more than the most.


class Work(NamedTuple):
    """How much there is of it, and how it may be cut."""

    items: int  # about
    run: int  # the items in a usual task
    may_grow: bool = False  # whether a task may have more, as its result then takes no more memory


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


def even_runs(items: Iterable[T], work: Work, workers: int) -> Iterator[list[T]]:
    """For local threads. Runs shorten towards the end, so that the workers finish together."""
    remaining, left = iter(items), work.items
    least = work.run if workers == 1 else LEAST_EVEN_RUN
    while run := list(itertools.islice(remaining, min(work.run, max(left // workers // 2, least)))):
        left -= len(run)
        yield run


class Pace:
    """The runs for a cluster, in rounds of one for each worker.

    A round takes at most half of what is left, so that the workers finish together. But each task
    costs the one client some time, so runs stay long enough for it to keep up.
    """

    def __init__(self, work: Work) -> None:
        self._work, self._left, self._started = work, work.items, time.process_time()
        self._tasks = self._items = 0
        self._seconds = 0.0

    def note(self, items: int, seconds: float) -> None:
        """A task has ended, which took its worker so long."""
        self._tasks += 1
        self._items += items
        self._seconds += seconds

    def next_round(self, items: Iterator[T], workers: int) -> Iterator[list[T]]:
        size = max(min(self._work.run, self._left // workers // 2), self._least(workers))
        size = min(size, ceil_div(self._left, workers))
        size = max(1, size if self._work.may_grow else min(size, self._work.run))
        self._left -= size * workers
        return itertools.islice(batched(items, size), workers)

    def _least(self, workers: int) -> int:
        if not self._seconds:
            return 1
        client_seconds = (time.process_time() - self._started) / self._tasks
        wanted = min(max(workers * client_seconds / CLIENT_SHARE, LEAST_SECONDS), MOST_SECONDS)
        return round(wanted * self._items / self._seconds)
