"""Many images seen as one, so that a method can learn a single model from them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import msgspec

from streamseg.engine.job import Job
from streamseg.engine.plan import LISTED_BYTES, Demand, collection_demand
from streamseg.engine.resources import Need, Resources
from streamseg.engine.tile_pass import Combine, Summarise, TilePass
from streamseg.errors import InputError, UsageError
from streamseg.jobs.preparing import (
    chosen_range,
    demand_of,
    flattened_if_asked,
    flattens,
    recorded_range,
)
from streamseg.locations import Location
from streamseg.options import Reading
from streamseg.pages import InputPage, is_folder_of_images, pages_of, walk
from streamseg.readers import Header, Metadata, Source
from streamseg.segmenter import Model, PixelRange, Segmenter
from streamseg.store.checkpoints import Entry, Totals
from streamseg.store.codecs import DEFLATE
from streamseg.store.destination import Destination
from streamseg.store.outputs import holding
from streamseg.store.paths import temporary_folder
from streamseg.store.workspace import Workspace
from streamseg.version import __version__


class Collection:
    """The `Images` of a fit. Every header is checked before any pixel is read."""

    job: Job

    def __init__(
        self,
        pages: Sequence[InputPage],
        start: Segmenter,
        options: Reading,
        resources: Resources,
    ) -> None:
        self._pages, self._start, self._options = pages, start, options
        self.ranges: set[PixelRange] = set()
        self.identities: list[str | None] = []
        self._pixels = self.granted_bytes = wanted = 0
        needs: dict[Header, Need] = {}  # Most pages of a collection are alike.
        for number, page in enumerate(pages):
            with options.open(*page) as source:
                header = replace(source.header, metadata=Metadata())
                if not number:
                    self.name, self.channels = source.name, header.channels
                self._check(source)
                self._pixels += header.area
                wanted += start.method.demand(header).wanted_bytes
                needs.setdefault(header, Need(source.name, header, self._demand(header)))
                self.identities.append(source.identity())
        spare = resources.require(needs.values())
        # What is granted is held one and a half times, and must leave room for the workers.
        self.granted_bytes = min(wanted, resources.spare_bytes // 4, spare // 2)
        cluster = resources.cluster
        self.workers = cluster.threads_per_process if cluster else resources.workers

    def _check(self, source: Source) -> None:
        self._start.check(source)
        self._start.method.check(source)
        if source.header.channels != self.channels and self._start.method.needs_same_channels:
            raise InputError(
                f"{source.name} has {source.header.channels} channel(s), "
                f"but {self.name} has {self.channels}"
            )

    def fold(self, name: str, step: Callable[[TilePass, Totals | None], Totals]) -> Totals:
        checkpoints, key = self.job.checkpoints, f"{name} of all"
        state = checkpoints.load(key) or Entry("", 0, ())
        for number in range(state.done, len(self._pages)):
            with self._options.open(*self._pages[number]) as source:
                self.job.expect(f"image {number}", self.identities[number])
                value_range = chosen_range(self._options, self._start, source.header)
                demand = self._demand(source.header)
                with self.job.normalised_pass(
                    f"image {number}",
                    source,
                    demand,
                    value_range,
                    self._start.method.is_for_documents,
                ) as tile_pass:
                    tile_pass = replace(tile_pass, progress=self._progress_of(name, number))
                    even = flattened_if_asked(self._options, self._start, tile_pass)
                    totals = step(even, state.totals if number else None)
                self._note_range(
                    recorded_range(self._options, self._start, source.header, tile_pass)
                )
            state = Entry("", number + 1, totals)
            checkpoints.save(key, state)
            tile_pass.folder.remove()
        return state.totals

    def reduce(self, name: str, summarise: Summarise, combine: Combine, halo: int = 0) -> Totals:
        def step(tile_pass: TilePass, before: Totals | None) -> Totals:
            totals = tile_pass.reduce(name, summarise, combine, halo)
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
    start: Segmenter,
    options: Reading,
    resources: Resources,
) -> Model:
    """Fit a method, or continue a model. With an `output`, an interrupted fit resumes."""
    files = [file for image in images for file in _files_in(image)]
    pages = [page for file in files for page in pages_of(file, options.page, options.select)]
    if not pages:
        raise UsageError("there is no image to learn from")
    resources = resources.less(len(pages) * LISTED_BYTES)
    collection = Collection(pages, start, options, resources)
    with ExitStack() as stack:
        location = output or f"{stack.enter_context(temporary_folder())}/model.json"
        chosen = options.range, options.select, options.flatten, options.dpi
        settings = f"{__version__} {start.settings} {chosen}"
        key = f"{collection.identities} {settings}" if all(collection.identities) else None
        destination = Destination(location, files)
        workspace = Workspace(destination, key, options.overwrite, files)
        stack.enter_context(workspace.opened([saved := workspace.output(destination)]))
        collection.job = stack.enter_context(
            Job(resources, workspace.folder, DEFLATE, options.progress)
        )
        stored = workspace.folder.load("ranges") or "[]"
        collection.ranges = msgspec.json.decode(stored, type=set[PixelRange])
        model = start.learn(collection)
        # Images that differ in their ranges each keep their own when they are labelled.
        shared = collection.ranges.pop() if len(collection.ranges) == 1 else None
        model = msgspec.structs.replace(model, range=shared, flatten=flattens(options, start))
        if output is not None:
            workspace.publish([(saved, {destination.location: holding(model.as_text().encode())})])
    return model


def _files_in(image: Any) -> Iterator[Any]:
    def refuse(_: str, error: InputError) -> None:
        raise error

    if not is_folder_of_images(image):
        yield image
        return
    for folder, names, _ in walk(os.fspath(image), refuse):
        yield from (os.path.join(image, folder, name) for name in names)
