"""A job: one budget, one scratch folder and one set of workers, for any number of scans."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from streamseg.engine import levels, machine
from streamseg.engine.cache import Cached
from streamseg.engine.journal import Journal
from streamseg.engine.plan import (
    Demand,
    Plan,
)
from streamseg.engine.resources import Resources
from streamseg.engine.runners import Cluster, Runner, Threads
from streamseg.engine.scan import Progress, Scan, Tile
from streamseg.engine.spool import DiskSpool, MemorySpool, copy
from streamseg.outputs.canvas import Canvas, Reduced
from streamseg.outputs.codecs import Codec
from streamseg.outputs.folder import Folder
from streamseg.outputs.formats import Format
from streamseg.outputs.workspace import temporary_folder
from streamseg.sources import Source


class Job:
    def __init__(
        self, resources: Resources, folder: Folder, codec: Codec, progress: Progress | None
    ) -> None:
        self.resources, self.folder, self.codec = resources, folder, codec
        self.progress: Progress = progress or (lambda stage, done, total: None)
        self.journal = Journal(folder / "journal")
        self.projected_bytes = 0

    def __enter__(self) -> Job:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            with suppress(OSError):  # The disk may be the failure.
                self.journal.flush()

    @contextmanager
    def scan(self, name: str, source: Source, demand: Demand) -> Iterator[Scan]:
        """A scan of `source` as it is stored. It may use the whole budget until it is closed."""
        resources = self.resources.suited_to(source, demand, self.folder)
        plan = resources.plan(source, demand)
        self.projected_bytes = max(self.projected_bytes, plan.projected_bytes)
        runner: Runner = resources.cluster or Threads(plan.workers)
        folder = self.folder / name
        with ExitStack() as stack:
            if resources.process_bytes:  # Pages side by side reuse what the others free.
                stack.callback(machine.release_freed_memory)
            if plan.spool == "memory":
                source = stack.enter_context(self._spool_to_memory(source, plan))
            elif plan.spool == "disk":
                scratch = folder
                if not folder.is_local:  # A spool needs random access.
                    scratch = Folder.at(stack.enter_context(temporary_folder()))
                source = stack.enter_context(self._spool_to_disk(source, plan, scratch, runner))
            elif plan.cache_bytes:
                source = stack.enter_context(Cached(source, plan.cache_bytes))
            yield Scan(
                source, plan, runner, folder, self.journal, self.codec, self.progress, None, name
            )

    @contextmanager
    def levelled_scan(
        self, name: str, source: Source, demand: Demand, value_range: levels.Range | None
    ) -> Iterator[Scan]:
        """A scan of `source` in levels. Without a range, it is the stated one or is sampled."""
        with self.scan(name, source, demand) as scan:
            value_range = value_range or levels.stated_range(source.header) or _sampled_range(scan)
            levelled = levels.Levelled(scan.source, value_range)
            yield replace(scan, source=levelled, value_range=value_range)

    def pyramid(self, canvas: Canvas, form: Format) -> list[Canvas]:
        """A label image, followed by the overviews that its size and format call for."""
        pyramid, dtype = [canvas], canvas.header.dtype
        while form.has_overviews and pyramid[-1].packer.has_overview:
            name, demand = f"overview {len(pyramid)}", Demand(label_bytes=dtype.itemsize)
            with self.scan(name, Reduced(pyramid[-1]), demand) as scan:
                overview = scan.canvas(name, dtype, is_overview=True)
                pyramid.append(scan.fill(overview, name, _only_channel))
        return pyramid

    def spooled(self, name: str, source: Source) -> Source:
        """A copy on disk that tasks can read at random, while they scan another source."""
        resources = self.resources.suited_to(source, Demand(), self.folder)
        plan = resources.plan(source, Demand())
        runner = resources.cluster or Threads(plan.workers)
        return self._spool_to_disk(source, plan, self.folder / name, runner)

    def _spool_to_memory(self, source: Source, plan: Plan) -> Source:
        spool = MemorySpool(source)
        copy(source, spool, plan.spool_workers, self.progress)
        return spool

    def _spool_to_disk(self, source: Source, plan: Plan, folder: Folder, runner: Runner) -> Source:
        os.makedirs(folder.path, exist_ok=True)
        spool = DiskSpool(source.name, source.header, f"{folder.path}/spool")
        stored = folder.load("spooled")
        spool.reserve()
        if stored is None or stored != spool.checksum():
            if isinstance(runner, Cluster):
                task = partial(copy, source, spool, plan.spool_workers, lambda *_: None)
                runner.run([task], lambda _: None)
            else:
                copy(source, spool, plan.spool_workers, self.progress)
            folder.save("spooled", spool.checksum())
        return spool


def _sampled_range(scan: Scan) -> levels.Range:
    found: list[list[float]] = []
    boxes = levels.sample_boxes(scan.header.shape)
    scan.map("finding the range", _extremes, found.extend, boxes=boxes, run=levels.SAMPLE_WINDOWS)
    black, white = levels.sampled_range(scan.header.dtype, np.array(found))
    return (white, black) if scan.header.min_is_white else (black, white)


def _extremes(tiles: Iterable[Tile]) -> list[list[float]]:
    return [levels.extremes(tile.pixels, tile.valid) for tile in tiles]


def _only_channel(tile: Tile) -> np.ndarray:
    return tile.pixels[..., 0]
