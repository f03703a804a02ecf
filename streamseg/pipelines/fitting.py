"""Many images seen as one, so that a method can learn a single model from them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import msgspec

from streamseg.engine.job import Job
from streamseg.engine.journal import Entry, Totals
from streamseg.engine.plan import Demand, collection_demand
from streamseg.engine.resources import Resources
from streamseg.engine.scan import Combine, Scan, Summarise
from streamseg.errors import InputError, UsageError
from streamseg.locations import Location
from streamseg.methods.base import Method, Model, PixelRange, method_of
from streamseg.options import Reading
from streamseg.outputs.codecs import DEFLATE
from streamseg.outputs.destination import Destination, writing
from streamseg.outputs.folder import Folder
from streamseg.outputs.workspace import Workspace, digest, temporary_folder
from streamseg.pages import InputPage, is_folder_of_images, pages_of, walk
from streamseg.pipelines.preparing import chosen_range, demand_of, flattens, lit, recorded_range
from streamseg.sources import Header
from streamseg.version import __version__


class Collection:
    """The `Images` of a fit. Every header is checked before any pixel is read."""

    job: Job

    def __init__(
        self,
        pages: Sequence[InputPage],
        start: Method | Model,
        options: Reading,
        resources: Resources,
    ) -> None:
        self._pages, self._start, self._options = pages, start, options
        self.method = method_of(start)
        self.workers = resources.cluster.threads_per_process if resources.cluster else 1
        self.ranges: set[PixelRange] = set()
        self._resources, self._pixels, self._wanted = resources, 0, 0
        self.identity: str | None = ""
        for number, page in enumerate(pages):
            with page.open(options.select) as source:
                if not number:
                    self.name, self.channels = source.name, source.header.channels
                if isinstance(start, Model):
                    start.check(source)
                self.method.check(source)
                if source.header.channels != self.channels and self.method.needs_same_channels:
                    raise InputError(
                        f"{source.name} has {source.header.channels} channel(s), "
                        f"but {self.name} has {self.channels}"
                    )
                self._pixels += source.header.area
                self._wanted += self.method.demand(source.header).wanted_bytes
                demand = self._demand(source.header)
                plan = resources.plan_ahead(source, demand)
                self.workers = max(self.workers, plan.workers)
                identity = source.identity()
                known = self.identity is not None and identity
                self.identity = digest(f"{self.identity} {identity}") if known else None

    @property
    def granted_bytes(self) -> int:
        return min(self._wanted, self._resources.spare_bytes // 4)

    def fold(self, name: str, step: Callable[[Scan, Totals | None], Totals]) -> Totals:
        journal, key = self.job.journal, f"{name} of all"
        state = journal.load(key) or Entry("", 0, ())
        for number in range(state.done, len(self._pages)):
            with self._pages[number].open(self._options.select) as source:
                value_range = chosen_range(self._options, self._start, source.header)
                demand = self._demand(source.header)
                with self.job.levelled_scan(f"image {number}", source, demand, value_range) as scan:
                    scan = replace(scan, progress=self._progress_of(name, number))
                    even = lit(self._options, self._start, scan)
                    totals = step(even, state.totals if number else None)
                self._note_range(recorded_range(self._options, self._start, source.header, scan))
            state = Entry("", number + 1, totals)
            journal.save(key, state)
            scan.folder.remove()
        return state.totals

    def reduce(self, name: str, summarise: Summarise, combine: Combine, halo: int = 0) -> Totals:
        def step(scan: Scan, before: Totals | None) -> Totals:
            totals = scan.reduce(name, summarise, combine, halo)
            return totals if before is None else combine(before, totals)

        return self.fold(name, step)

    def _note_range(self, found: PixelRange) -> None:
        if len(self.ranges) < 2 and found not in self.ranges:  # Two are enough to show a mix.
            self.ranges.add(found)
            self.job.folder.save("ranges", msgspec.json.encode(self.ranges))

    def _demand(self, header: Header) -> Demand:
        demand = demand_of(self._options, self._start, header, learning=True)
        return collection_demand(demand, self.granted_bytes)

    def _progress_of(self, stage: str, number: int) -> Callable[[str, int, int], None]:
        def report(_: str, done: int, total: int) -> None:
            share = (number + done / total) / len(self._pages)
            self.job.progress(stage, int(share * self._pixels), self._pixels)

        return report


def learn(
    images: Iterable[Any],
    output: Location | None,
    start: Method | Model,
    options: Reading,
    resources: Resources,
) -> Model:
    """Fit a method, or continue a model. With an `output`, an interrupted fit resumes."""
    files = [file for image in images for file in _files_in(image)]
    pages = [page for file in files for page in pages_of(file, options.page, options.select)]
    if not pages:
        raise UsageError("there is no image to learn from")
    collection = Collection(pages, start, options, resources)
    with ExitStack() as stack:
        if output is None:
            folder = Folder.at(stack.enter_context(temporary_folder()))
            stack.enter_context(writing(folder.path))
        else:
            settings = f"{__version__} {start!r} {options.range} {options.select} {options.flatten}"
            described = collection.identity and f"{collection.identity} {settings}"
            destination = Destination(output, options.overwrite, files)
            workspace = stack.enter_context(Workspace(destination, described).opened())
            folder = workspace.folder
        collection.job = stack.enter_context(Job(resources, folder, DEFLATE, options.progress))
        collection.ranges = msgspec.json.decode(folder.load("ranges") or "[]", type=set[PixelRange])
        model = collection.method.fit(collection, start if isinstance(start, Model) else None)
        # Images that differ in their ranges each keep their own when they are labelled.
        shared = collection.ranges.pop() if len(collection.ranges) == 1 else None
        model = msgspec.structs.replace(model, range=shared, flatten=flattens(options, start))
        if output is not None:
            with workspace.publishing() as draft:
                draft.files.pipe_file(draft.path, model.as_text().encode())
    return model


def _files_in(image: Any) -> Iterator[Any]:
    def refuse(_: str, error: InputError) -> None:
        raise error

    if not is_folder_of_images(image):
        yield image
        return
    for folder, names in walk(os.fspath(image), refuse):
        yield from (os.path.join(image, folder, name) for name in names)
