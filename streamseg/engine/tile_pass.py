"""The one traversal: a function mapped over tiles with halos, in parallel and in bounded memory.

Functions given to a pass may run on another machine. They must pickle, and must not change shared
state. Results always arrive in the order of `TilePass.order`.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from streamseg.engine.levels import Range, frozen
from streamseg.engine.pace import Work, batched
from streamseg.engine.plan import Plan
from streamseg.engine.planes import Plane
from streamseg.engine.runners import Runner, Threads, stop_if_cancelled
from streamseg.geometry import Box, Grid, Shape, ceil_div
from streamseg.readers import Header, Patch, Source
from streamseg.store.checkpoints import Checkpoints, Entry, Totals
from streamseg.store.codecs import Codec
from streamseg.store.overviews import needs_overview
from streamseg.store.paths import StorePath
from streamseg.store.shards import Batch, Shard, ShardWriter
from streamseg.store.tiles import TileStore

R = TypeVar("R")
Progress = Callable[[str, int, int], None]  # the stage, pixels done, pixels in all
FINISHED = "finished"
ALL_VALID = frozen(np.zeros((0, 0), bool))


class Tile(NamedTuple):
    box: Box
    outer: Box  # `box` with its halo, as far as the image reaches; this is what `pixels` holds
    pixels: np.ndarray
    valid: np.ndarray | None
    image: Shape

    @property
    def core(self) -> tuple[slice, slice]:
        """Where `box` lies in `pixels`."""
        return self.box.within(self.outer)

    @property
    def mask(self) -> np.ndarray:
        """`valid` for kernels, which take no None."""
        return ALL_VALID if self.valid is None else frozen(self.valid)


Summarise = Callable[[Iterable[Tile]], Totals]
Make = Callable[[Tile], Sequence[np.ndarray]]
Combine = Callable[[Totals, Totals], Totals]
Step = Callable[[Totals | None, R], Totals]  # from the totals so far, and what one image showed


class Images(Protocol):
    """What a method learns from: one `TilePass`, or a collection of images."""

    @property
    def name(self) -> str: ...

    @property
    def channels(self) -> int: ...

    @property
    def granted_bytes(self) -> int: ...

    @property
    def workers(self) -> int:
        """The threads that share one process's memory."""

    @property
    def scratch(self) -> StorePath | None:
        """A local folder that lasts as long as the job, if every task runs in this process."""

    def fold(self, name: str, step: Callable[[TilePass, Totals | None], Totals]) -> Totals:
        """Carry totals through each image in turn. A resumed run skips the images it has done."""

    def gather(self, name: str, look: Callable[[TilePass], R], step: Step[R]) -> Totals:
        """`fold`, where `look` needs no earlier totals, so that images can go side by side.

        `look` and its result must pickle. `step` takes the results here, in order.
        """

    def reduce(self, name: str, summarise: Summarise, combine: Combine, halo: int = 0) -> Totals:
        """One map-reduce over every tile of every image; see `TilePass.reduce`."""


@dataclass(frozen=True)
class TilePass:
    source: Source
    plan: Plan
    runner: Runner
    folder: StorePath  # scratch, which a resumed run finds again
    checkpoints: Checkpoints
    codec: Codec
    progress: Progress
    value_range: Range | None = None  # of the stored pixels, where `source` gives levels
    scope: str = ""  # tells this image's checkpoints from those of others
    wanted: tuple[Plane, ...] = ()  # by the run's writers, beside the labels
    stores: dict[tuple[str, Shape], TileStore] = field(default_factory=dict)  # shared by copies

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def workers(self) -> int:
        return self.plan.workers

    @property
    def header(self) -> Header:
        return self.source.header

    @property
    def channels(self) -> int:
        return self.header.channels

    @property
    def granted_bytes(self) -> int:
        return self.plan.granted_bytes

    @property
    def scratch(self) -> StorePath | None:
        return self.folder if self.folder.is_local and isinstance(self.runner, Threads) else None

    @property
    def grid(self) -> Grid:
        return Grid(self.header.shape, self.plan.tile)

    def over(self, source: Source) -> TilePass:
        """The same traversal of other pixels, from which no writer's plane is then made."""
        wanted = tuple(plane for plane in self.wanted if not plane.of_pixels)
        return replace(self, source=source, wanted=wanted)

    def order(self) -> Iterator[Box]:
        """Every tile: in raster order within each panel, and the panels from left to right."""
        grid, wide = self.grid, self.plan.panel // self.plan.tile[1]
        for first in range(0, grid.columns, wide):
            for row in range(grid.rows):
                for column in range(first, min(first + wide, grid.columns)):
                    yield grid.box(row * grid.columns + column)

    def map(
        self,
        stage: str,
        function: Callable[[Iterable[Tile]], R],
        take: Callable[[R], None],
        halo: int = 0,
        boxes: Iterable[Box] | None = None,
        skipped: int = 0,
        run: int | None = None,
    ) -> None:
        """Apply `function` to runs of tiles, by default all, and `take` each result in order.

        `skipped` is the pixels that an earlier run did, for the progress.
        """
        task = partial(_apply, function, self.source, halo)
        self._traverse(stage, task, lambda result, _: take(result), boxes, skipped, run)

    def _traverse(
        self,
        stage: str,
        task: Callable[[list[Box]], R],
        take: Callable[[R, int], None],  # also given the number of tiles
        boxes: Iterable[Box] | None,
        skipped: int,
        run: int | None = None,
        may_grow: bool = False,
    ) -> None:
        done, total = skipped, self.header.area

        def counted(outcome: tuple[R, int, int]) -> None:
            nonlocal done
            result, tiles, pixels = outcome
            take(result, tiles)
            done += pixels
            self.progress(stage, done, total)

        self.progress(stage, done, total)
        boxes, sized = self.order() if boxes is None else boxes, partial(_with_sizes, task)
        if run:
            self.runner.map(sized, batched(boxes, run), counted)
        else:
            tiles = ceil_div(self.grid.size * (total - skipped), total)
            self.runner.map_runs(sized, boxes, counted, Work(tiles, self.plan.run, may_grow))
        self.progress(stage, total, total)

    def fold(self, name: str, step: Callable[[TilePass, Totals | None], Totals]) -> Totals:
        return step(self, None)

    def gather(self, name: str, look: Callable[[TilePass], R], step: Step[R]) -> Totals:
        return step(None, look(self))

    def reduce(self, name: str, summarise: Summarise, combine: Combine, halo: int = 0) -> Totals:
        """One map-reduce. `combine` returns new arrays, and is exact, so no tiling can show.

        `name` is unique in the job: a resumed run finds its totals, whole or partial, under it.
        """
        if not halo and self.plan.tile != self.plan.stored_tile:
            return replace(self, plan=self.plan.without_halo()).reduce(name, summarise, combine)
        route = f"{self.scope} {self.plan.tile} {self.plan.panel}"
        entry = self.checkpoints.load(name)
        if entry and entry.route == f"{self.scope} {FINISHED}":
            return entry.totals
        state = entry if entry and entry.route == route else Entry(route, 0, ())

        def take(part: Totals, tiles: int) -> None:
            nonlocal state
            totals = combine(state.totals, part) if state.done else part
            state = Entry(route, state.done + tiles, totals)
            self.checkpoints.save(name, state)

        boxes = self.order()
        skipped = sum(box.area for box in itertools.islice(boxes, state.done))
        task = partial(
            _reduced, partial(_apply, summarise, self.source, halo), combine, self.plan.run
        )
        self._traverse(name, task, take, boxes, skipped, may_grow=True)
        self.checkpoints.save(name, Entry(f"{self.scope} {FINISHED}", 0, state.totals))
        return state.totals

    def store(self, plane: Plane, is_overview: bool = False) -> TileStore:
        """The store of a plane, holding whatever an earlier run left in it."""
        key = plane.name, self.plan.stored_tile
        if key not in self.stores:
            image, tile = (Box.of(s).reduced(plane.scale).shape for s in (self.grid.image, key[1]))
            writer = ShardWriter(
                self.folder / "{}-{}-{}x{}".format(plane.name, plane.variant, *tile),
                Grid(image, tile),
                np.dtype(plane.dtype),
                plane.codec or self.codec,
                has_overview=plane.is_labels and needs_overview(image, is_overview),
                is_counted=plane.is_labels,
                channels=plane.channels,
                scale=plane.scale,
            )
            self.stores[key] = store = TileStore(writer)
            if names := writer.folder.names():  # Every byte of them is checked, which takes long.
                self.runner.map(writer.reopened, names, lambda shard: store.add([shard]))
        return self.stores[key]

    def write_labels(
        self, stage: str, assign: Callable[[Tile], np.ndarray], dtype: Any, halo: int = 0
    ) -> TileStore:
        """`write`, where the labels are the only plane."""
        plane = Plane.of_labels(dtype)
        return self.write(stage, [plane], partial(_alone, assign), halo)[plane.name]

    def write(
        self, stage: str, planes: Sequence[Plane], make: Make, halo: int = 0
    ) -> dict[str, TileStore]:
        """Store `make(tile)`, each plane's values for `tile.box`, for every tile not stored before.

        The same tiles feed the wanted planes that need only pixels.
        """
        stores = [self.store(plane) for plane in (*planes, *self.fed)]
        needed = stores[: len(planes)] or stores

        def take(shards: list[list[Shard]], _: int) -> None:
            for store, own in zip(stores, shards, strict=True):
                store.add(own)

        boxes, skipped = self.order(), min(store.stored_pixels for store in needed)
        if skipped:
            boxes = (box for box in boxes if not all(store.holds(box) for store in needed))
        storing = partial(_store_tiles, [store.shard_writer for store in stores], make, self.fed)
        task = partial(_apply, storing, self.source, halo)
        self._traverse(stage, task, take, boxes, skipped, may_grow=True)
        return {plane.name: self.store(plane) for plane in planes}

    @property
    def fed(self) -> list[Plane]:
        """The wanted planes that need only pixels."""
        return [plane for plane in self.wanted if plane.of_pixels]

    def finish_fed(self) -> dict[str, TileStore]:
        """Those planes. The image is read again only for tiles that no other pass has fed them."""
        if not all(self.store(plane).holds(Box.of(self.header.shape)) for plane in self.fed):
            self.write("reading again", [], _nothing)
        return {plane.name: self.store(plane) for plane in self.fed}


def read_tile(source: Source, box: Box, halo: int) -> Tile:
    outer = box.with_halo(halo, source.header.shape) if halo else box
    return Tile(box, outer, *source.read(outer), source.header.shape)


def _apply(
    function: Callable[[Iterable[Tile]], R], source: Source, halo: int, boxes: Sequence[Box]
) -> R:
    def tiles() -> Iterator[Tile]:
        for box in boxes:
            stop_if_cancelled()
            yield read_tile(source, box, halo)

    return function(tiles())


def _with_sizes(task: Callable[[list[Box]], R], boxes: list[Box]) -> tuple[R, int, int]:
    return task(boxes), len(boxes), sum(box.area for box in boxes)


def _reduced(
    summarise: Callable[[list[Box]], Totals], combine: Combine, run: int, boxes: list[Box]
) -> Totals:
    """The worker combines the usual runs of a longer one, which spares the client that work."""
    return reduce(combine, map(summarise, batched(boxes, run)))


def _alone(assign: Callable[[Tile], np.ndarray], tile: Tile) -> list[np.ndarray]:
    return [assign(tile)]


def _nothing(tile: Tile) -> list[np.ndarray]:
    return []


def _store_tiles(
    writers: Sequence[ShardWriter], make: Make, fed: Sequence[Plane], tiles: Iterable[Tile]
) -> list[list[Shard]]:
    batches = [Batch(writer) for writer in writers]
    for tile in tiles:
        patch = Patch(tile.pixels, tile.valid).cut(tile.core)
        blocks = [*make(tile), *(plane.of_pixels(patch) for plane in fed if plane.of_pixels)]
        for batch, block in zip(batches, blocks, strict=True):
            batch.add(tile.box, block)
    return [batch.finish() for batch in batches]
