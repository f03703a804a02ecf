"""The pages that are open, as many as the budget has room for."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from streamseg.engine import machine
from streamseg.engine.plan import MB, kernels, refusal
from streamseg.engine.resources import Resources
from streamseg.errors import BudgetError
from streamseg.viewer.correcting import Trial
from streamseg.viewer.iiif import PICTURE_BYTES
from streamseg.viewer.page import OpenPage, PageFiles
from streamseg.viewer.pyramid import Builders, Closed

MOST_OPEN = 3  # the one in view, the next, and the last
FEW_WORKERS, MOST_WORKERS = 2, 4  # A browser asks for only six tiles at once.
AMPLE_BYTES = 1000 * MB  # the least budget for the most
THREAD_BYTES = 8 * MB  # its tiles; a worker is one that serves and one in the background


class Shelf:
    def __init__(self, resources: Resources) -> None:
        resources.libraries.update(kernels("the viewer", 1))
        most = MOST_WORKERS if resources.budget >= AMPLE_BYTES else FEW_WORKERS
        self.builders = Builders(workers := min(resources.workers, most))
        self.resources = resources.less(PICTURE_BYTES + 2 * workers * THREAD_BYTES)
        self._pages: dict[str, OpenPage] = {}  # the latest last
        self._lock = threading.RLock()
        self._why_closed = ""
        self._large_picture = threading.Lock()
        self.trial: Trial | None = None

    def open(self, id: str, files: PageFiles, afresh: bool = False) -> OpenPage:
        """With `afresh`, it is opened again if its files have changed."""
        with self._lock:
            if self._why_closed:
                raise Closed(self._why_closed)
            if afresh and id in self._pages and not self._pages[id].is_current:
                self._end_trial()
                self._pages.pop(id).close()
            page = self._pages.pop(id) if id in self._pages else self._opened(files)
            self._pages[id] = page
            return page

    @property
    def has_room(self) -> bool:
        """Whether another page like the latest could be opened beside it."""
        with self._lock:
            latest = list(self._pages.values())[-1:]
            needed = 2 * sum(page.bytes_with(self.builders.workers) for page in latest)
            return needed < self.resources.spare_bytes

    def trial_on(self, page: OpenPage) -> Trial:
        """It has all the memory that the page leaves, until something else needs that."""
        with self._large_picture, self._lock:
            if page not in self._pages.values():
                raise Closed(f"{page.name} has been closed")
            if not self.trial or self.trial.page is not page:
                self._end_trial()
                for id in [id for id, other in self._pages.items() if other is not page]:
                    self._pages.pop(id).close()
                workers = self.builders.workers  # It labels in the background threads.
                lent = PICTURE_BYTES + workers * (THREAD_BYTES + page.reading_bytes)
                lent += page.copying_bytes(workers)  # It waits for the end of that.
                lent += page.scan.header.resident_bytes  # Its plan counts these again.
                resources = self.resources.less(self._held_bytes - lent)
                self.trial = Trial(page, replace(resources, workers=workers))
            return self.trial

    @contextmanager
    def room_for_a_large_picture(self) -> Iterator[None]:
        with self._large_picture:
            self._end_trial()
            yield

    @contextmanager
    def emptied(self, why: str) -> Iterator[None]:
        """No page is open meanwhile, so their memory is free and their files can be replaced."""
        self._empty(why)
        try:
            yield
        finally:
            self._why_closed = ""

    def close(self) -> None:
        self._empty("the viewer has been closed")
        self.builders.close()

    @property
    def _held_bytes(self) -> int:
        return sum(page.bytes_with(self.builders.workers) for page in self._pages.values())

    def _end_trial(self) -> None:
        with self._lock:
            if trial := self.trial:
                self.trial = None
                trial.close()

    def _empty(self, why: str) -> None:
        with self._lock:
            self._why_closed = why
            self._end_trial()
            while self._pages:
                self._pages.popitem()[1].close()
        machine.release_freed_memory()

    def _opened(self, files: PageFiles) -> OpenPage:
        self._end_trial()
        page, resources = OpenPage(files), self.resources
        try:
            resources.libraries.update(*(source.header.libraries for source in page.sources))
            needed = resources.taken_bytes + page.bytes_with(self.builders.workers)
            if needed > resources.budget:
                raise BudgetError(f"{page.name}: {refusal(resources.budget, needed)}")
            while len(self._pages) >= MOST_OPEN or needed + self._held_bytes > resources.budget:
                self._pages.pop(next(iter(self._pages))).close()
            machine.release_freed_memory()
            page.start(self.builders)
        except BaseException:
            page.close()
            raise
        return page
