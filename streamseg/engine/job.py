"""A job: one budget, one scratch folder and one set of workers, for any number of passes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from streamseg.engine import levels, machine
from streamseg.engine.cache import Cached
from streamseg.engine.cluster import Cluster
from streamseg.engine.plan import Demand, Plan
from streamseg.engine.planes import Plane
from streamseg.engine.ranges import find_range
from streamseg.engine.resources import Resources
from streamseg.engine.runners import Runner, Threads
from streamseg.engine.spool import DiskSpool, MemorySpool, copy
from streamseg.engine.tile_pass import Progress, Tile, TilePass
from streamseg.errors import InputError
from streamseg.readers import Source
from streamseg.store.checkpoints import Checkpoints
from streamseg.store.codecs import Codec
from streamseg.store.paths import StorePath, temporary_folder
from streamseg.store.tiles import Reduced, TileStore


class Job:
    def __init__(
        self, resources: Resources, folder: StorePath, codec: Codec, progress: Progress | None
    ) -> None:
        self.resources, self.folder, self.codec = resources, folder, codec
        self.progress: Progress = progress or (lambda stage, done, total: None)
        self.checkpoints = Checkpoints(folder / "checkpoints")
        self.projected_bytes = 0
        self.runner: Runner = Threads(1)  # of the latest pass, whose workers reach the scratch
        self._identities: dict[str, str | None] = {}

    def __enter__(self) -> Job:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            with suppress(OSError):  # The disk may be the failure.
                self.checkpoints.flush()

    def expect(self, name: str, identity: str | None) -> None:
        """The state of a source when the job was named after it."""
        self._identities[name] = identity

    @contextmanager
    def watching(self, name: str, source: Source) -> Iterator[None]:
        """Fail if the source has changed since the job first met it under this name."""

        def check() -> None:
            now = source.identity()
            if self._identities.setdefault(name, now) != now:
                raise InputError(f"{source.name} changed while it was being read: run again")

        check()
        try:
            yield
        except InputError:
            check()  # Half of each version looks like damage.
            raise
        check()

    @contextmanager
    def tile_pass(self, name: str, source: Source, demand: Demand) -> Iterator[TilePass]:
        """A pass over `source` as it is stored. It may use the whole budget until it is closed."""
        plan, self.runner = self._planned(source, demand)
        self.projected_bytes = max(self.projected_bytes, plan.projected_bytes)
        folder = self.folder / name
        with self.watching(name, source), ExitStack() as stack:
            if self.resources.process_bytes:  # Pages side by side reuse what the others free.
                stack.callback(machine.release_freed_memory)
            if plan.spool == "memory":
                source = stack.enter_context(self._spool_to_memory(source, plan))
            elif plan.spool == "disk":
                scratch = folder
                if not folder.is_local:  # A spool needs random access.
                    scratch = StorePath.at(stack.enter_context(temporary_folder()))
                source = stack.enter_context(
                    self._spool_to_disk(source, plan, self.runner, scratch)
                )
            elif plan.cache_bytes:
                source = stack.enter_context(Cached(source, plan.cache_bytes, plan.fetches))
            kept = folder, self.checkpoints, self.codec
            yield TilePass(source, plan, self.runner, *kept, self.progress, scope=name)

    @contextmanager
    def normalised_pass(
        self,
        name: str,
        source: Source,
        demand: Demand,
        value_range: levels.Range | None,
        own_white: bool = False,
    ) -> Iterator[TilePass]:
        """A pass over `source` in levels. Without a range, it is the stated one or is found."""
        with self.tile_pass(name, source, demand) as tile_pass:
            if not (value_range := value_range or levels.stated_range(source.header)):
                black, white = find_range(tile_pass, own_white)
                value_range = (white, black) if source.header.min_is_white else (black, white)
            normalised = levels.Normalised(tile_pass.source, value_range)
            yield replace(tile_pass, source=normalised, value_range=value_range)

    def pyramid(self, labels: TileStore) -> list[TileStore]:
        """A label image, followed by the overviews that its size calls for."""
        pyramid, dtype = [labels], labels.header.dtype
        while pyramid[-1].shard_writer.has_overview:
            name, demand = f"overview {len(pyramid)}", Demand(label_bytes=dtype.itemsize)
            with self.tile_pass(name, Reduced(pyramid[-1]), demand) as tile_pass:
                pyramid.append(tile_pass.store(Plane.of_labels(dtype), is_overview=True))
                tile_pass.write_labels(name, _only_channel, dtype)
        return pyramid

    def spooled(self, name: str, source: Source) -> Source:
        """A copy on disk that tasks can read at random, during a pass over another source."""
        return self._spool_to_disk(source, *self._planned(source, Demand()), self.folder / name)

    def _planned(self, source: Source, demand: Demand) -> tuple[Plan, Runner]:
        resources = self.resources.suited_to(source, demand, self.folder)
        plan = resources.plan(source, demand)
        return plan, resources.cluster or Threads(plan.workers)

    def _spool_to_memory(self, source: Source, plan: Plan) -> Source:
        spool = MemorySpool(source)
        copy(source, spool, plan.spool_workers, self.progress)
        return spool

    def _spool_to_disk(
        self, source: Source, plan: Plan, runner: Runner, folder: StorePath
    ) -> Source:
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


def _only_channel(tile: Tile) -> np.ndarray:
    return tile.pixels[..., 0]
