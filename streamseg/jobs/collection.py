"""Many images seen as one, so that a method can learn a single model from them."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import msgspec

from streamseg.engine.job import Job
from streamseg.engine.pace import Work
from streamseg.engine.plan import LISTED_BYTES, PAGE_PIXELS, Demand
from streamseg.engine.resources import Need, Resources
from streamseg.engine.runners import Runner, Threads, stop_if_cancelled
from streamseg.engine.tile_pass import Combine, Progress, Step, Summarise, TilePass
from streamseg.errors import InputError
from streamseg.jobs.preparing import chosen_range, demand_of, flattened_if_asked, recorded_range
from streamseg.locations import absolute, is_path
from streamseg.options import Reading
from streamseg.pages import InputPage, pages_of
from streamseg.readers import Header, Metadata
from streamseg.segmenter import PixelRange, Segmenter
from streamseg.store.checkpoints import Entry, Totals
from streamseg.store.codecs import DEFLATE
from streamseg.store.paths import StorePath, temporary_folder

R = TypeVar("R")
Look = Callable[[TilePass], R]
LISTING_RUN = 64  # files in a task


class _Page(NamedTuple):
    input: InputPage
    identity: str | None
    header: Header


class _Seen(NamedTuple):
    """What a look at some pages in a row has found."""

    pages: int
    results: list[Any]
    ranges: set[PixelRange]


@dataclass(frozen=True)
class _Reader:
    """Opens the pages, on whichever worker it is given to."""

    start: Segmenter
    options: Reading
    granted_bytes: int = 0  # for the totals, where each page's plan must leave room for them

    def listed(self, files: list[Any]) -> list[tuple[str, _Page]]:
        """The pages of these files, with their names for messages."""
        options, found = self.options, []
        for page in (p for file in files for p in pages_of(file, options.page, options.select)):
            with options.open(*page) as source:
                self.start.check(source)
                self.start.method.check(source)
                header = replace(source.header, metadata=Metadata())
                found.append((source.name, _Page(page, source.identity(), header)))
        return found

    def demand(self, header: Header) -> Demand:
        """For one pass over one page, while the totals of others are held beside its own."""
        own = demand_of(self.options, self.start, header, learning=True)
        return own.but(
            shared_bytes=2 * own.shared_bytes + _held_bytes(self.granted_bytes),
            wanted_bytes=0,
            passes=min(own.passes, 1),
        )

    def seen(
        self, job: Job, number: int, page: _Page, look: Look[Any], progress: Progress
    ) -> _Seen:
        options, start, name = self.options, self.start, f"image {number}"
        job.expect(name, page.identity)
        with options.open(*page.input) as source:
            header, own_white = source.header, start.method.is_for_documents
            demand, value_range = self.demand(header), chosen_range(options, start, header)
            with job.normalised_pass(name, source, demand, value_range, own_white) as tile_pass:
                tile_pass = replace(tile_pass, progress=progress)
                result = look(flattened_if_asked(options, start, tile_pass))
        return _Seen(1, [result], {recorded_range(options, start, header, tile_pass)})


@dataclass(frozen=True)
class _PageTask:
    """Looks at a run of pages, one after another, within one worker's share of the budget."""

    reader: _Reader
    share: Resources
    scratch: StorePath | None  # None for a cluster's workers, which use their own
    look: Look[Any]
    combine: Combine | None

    def __call__(self, run: list[tuple[int, _Page]]) -> _Seen:
        return reduce(self._joined, itertools.starmap(self._seen, run))

    def _seen(self, number: int, page: _Page) -> _Seen:
        with ExitStack() as stack:
            scratch = self.scratch or StorePath.at(stack.enter_context(temporary_folder()))
            with Job(self.share, scratch / f"page {number}", DEFLATE, stop_if_cancelled) as job:
                seen = self.reader.seen(job, number, page, self.look, stop_if_cancelled)
            job.folder.remove()
        return seen

    def _joined(self, first: _Seen, second: _Seen) -> _Seen:
        results = first.results + second.results
        results = [reduce(self.combine, results)] if self.combine else results
        return _Seen(first.pages + second.pages, results, first.ranges | second.ranges)


class Collection:
    """The `Images` of a fit. Every header is checked before any pixel is read.

    Small pages are looked at side by side. A large one waits, and then has everything.
    """

    def __init__(
        self, files: Sequence[Any], start: Segmenter, options: Reading, resources: Resources
    ) -> None:
        self._reader = _Reader(start, replace(options, progress=None))
        self._pages: list[_Page] = []
        self._needs: dict[Header, Need] = {}  # Most pages of a collection are alike.
        if cluster := resources.cluster:  # Its workers have another working folder.
            files = [absolute(os.fspath(file)) if is_path(file) else file for file in files]
        listing = cluster if cluster and all(map(is_path, files)) else Threads(1)
        listing.map_runs(self._reader.listed, files, self._add, Work(len(files), LISTING_RUN))
        self.resources = resources = resources.less(len(self._pages) * LISTED_BYTES)
        self.workers = cluster.threads_per_process if cluster else resources.workers
        spare = resources.require(self._needs.values())
        wanted = sum(start.method.demand(page.header).wanted_bytes for page in self._pages)
        # What is granted is held one and a half times, and must leave room for the workers.
        self.granted_bytes = min(wanted, resources.spare_bytes // 4, spare // 2)
        self._reader = replace(self._reader, granted_bytes=self.granted_bytes)
        self._pixels = sum(page.header.area for page in self._pages)
        self._share_out()

    def _add(self, listed: list[tuple[str, _Page]]) -> None:
        for name, page in listed:
            if not self._pages:
                self.name, self.channels = name, page.header.channels
            is_unlike = page.header.channels != self.channels
            if is_unlike and self._reader.start.method.needs_same_channels:
                raise InputError(
                    f"{name} has {page.header.channels} channel(s), "
                    f"but {self.name} has {self.channels}"
                )
            if page.header not in self._needs:
                self._needs[page.header] = Need(name, page.header, self._reader.demand(page.header))
            self._pages.append(page._replace(header=self._needs[page.header].header))

    def _share_out(self) -> None:
        """Find the share of a page that runs beside others, and the pages that fit in it."""
        whole, self._sharing_reader = self.resources, self._reader
        if not whole.cluster:  # The totals of all the pages lie in this process, and only once.
            totals = max(need.demand.shared_bytes for need in self._needs.values()) // 2
            whole = whole.less(totals + _held_bytes(self.granted_bytes))
            self._sharing_reader = replace(self._reader, granted_bytes=0)
        slots, self._share = whole.side_by_side(len(self._pages))
        self._runner: Runner = whole.cluster or Threads(slots)
        self._small: dict[Header, bool] = {}

    def _is_small(self, page: _Page) -> bool:
        if (header := page.header) not in self._small:
            need = self._needs[header]._replace(demand=self._sharing_reader.demand(header))
            self._small[header] = header.area <= PAGE_PIXELS and self._share.fits([need])
        return self._small[header] and is_path(page.input.image)

    @property
    def identities(self) -> list[str | None]:
        return [page.identity for page in self._pages]

    @property
    def scratch(self) -> StorePath | None:
        folder = self._job.folder
        return folder if folder.is_local and not self.resources.cluster else None

    def begin(self, job: Job) -> None:
        self._job, stored = job, job.folder.load("ranges") or "[]"
        self._ranges = msgspec.json.decode(stored, type=set[PixelRange])

    @property
    def shared_range(self) -> PixelRange | None:
        """Images that differ in their ranges each keep their own when they are labelled."""
        return next(iter(self._ranges)) if len(self._ranges) == 1 else None

    def fold(self, name: str, step: Callable[[TilePass, Totals | None], Totals]) -> Totals:
        fold = _Fold(self._job, name, lambda _, totals: totals, len(self._pages), self._pixels)
        for number in range(fold.done, len(self._pages)):
            self._alone(fold, number, lambda tile_pass: step(tile_pass, fold.totals))
        return fold.finished()

    def gather(
        self, name: str, look: Look[R], step: Step[R], combine: Combine | None = None
    ) -> Totals:
        """With `combine`, a worker may join the results of pages in a row."""
        fold = _Fold(self._job, name, step, len(self._pages), self._pixels)
        scratch = None if self.resources.cluster else self._job.folder
        task = _PageTask(self._sharing_reader, self._share, scratch, look, combine)
        left = itertools.islice(enumerate(self._pages), fold.done, None)
        for is_small, group in itertools.groupby(left, lambda pair: self._is_small(pair[1])):
            pages = list(group)
            if is_small and len(pages) > 1 and (self.resources.cluster or self._runner.workers > 1):
                work = Work(len(pages), run=1, may_grow=bool(combine))
                self._runner.map_runs(task, pages, partial(self._take, fold), work)
            else:
                for number, _ in pages:
                    self._alone(fold, number, look)
        return fold.finished()

    def reduce(self, name: str, summarise: Summarise, combine: Combine, halo: int = 0) -> Totals:
        def step(before: Totals | None, totals: Totals) -> Totals:
            return totals if before is None else combine(before, totals)

        look = partial(TilePass.reduce, name=name, summarise=summarise, combine=combine, halo=halo)
        return self.gather(name, look, step, combine)

    def _alone(self, fold: _Fold, number: int, look: Look[Any]) -> None:
        seen = self._reader.seen(self._job, number, self._pages[number], look, fold.within_page)
        self._take(fold, seen)
        (self._job.folder / f"image {number}").remove()

    def _take(self, fold: _Fold, seen: _Seen) -> None:
        if len(self._ranges) < 2 and seen.ranges - self._ranges:  # Two are enough to show a mix.
            self._ranges |= seen.ranges
            self._job.folder.save("ranges", msgspec.json.encode(self._ranges))
        fold.add(seen)


class _Fold:
    """The totals of the first pages of a collection, with their checkpoint and their progress."""

    def __init__(self, job: Job, stage: str, step: Step[Any], pages: int, pixels: int) -> None:
        self._job, self._stage, self._step = job, stage, step
        self._pages, self._pixels, self._key = pages, pixels, f"{stage} of all"
        saved = job.checkpoints.load(self._key)
        self.done = saved.done if saved else 0
        self.totals: Totals | None = saved.totals if saved else None
        self.within_page(stage, 0, 1)

    def add(self, seen: _Seen) -> None:
        for result in seen.results:
            self.totals = self._step(self.totals, result)
        self.done += seen.pages
        self._job.checkpoints.save(self._key, Entry("", self.done, self.finished()))
        self.within_page(self._stage, 0, 1)

    def finished(self) -> Totals:
        assert self.totals is not None
        return self.totals

    def within_page(self, _: str, done: int, total: int) -> None:
        share = (self.done + done / total) / self._pages
        self._job.progress(self._stage, int(share * self._pixels), self._pixels)


def _held_bytes(granted_bytes: int) -> int:
    return granted_bytes * 3 // 2
