"""Traces every tile into scratch, where a resumed run finds it again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from streamseg.engine.plan import TILE, Demand, kernels
from streamseg.engine.tile_pass import Tile, TilePass
from streamseg.errors import OutputError
from streamseg.geometry import Box, Grid, Shape
from streamseg.readers import Patch
from streamseg.store.paths import StorePath
from streamseg.tracing.chains import Chains
from streamseg.tracing.classes import Classes, Ranking
from streamseg.tracing.columns import OUTSIDE
from streamseg.tracing.lines import tile as lines
from streamseg.tracing.outlines import tile as outlines

Part = tuple[bool, Chains]  # whether they are centre lines


@dataclass(frozen=True)
class Tracer:
    areas: Ranking  # the classes that become polygons, however thin
    strokes: Ranking  # and with `limits`, those that become lines where they are not too wide
    tolerance: float
    limits: lines.Limits | None

    @classmethod
    def of(cls, classes: Classes, tolerance: float, limits: lines.Limits | None) -> Tracer:
        areas = classes.ranking(False if limits else None)
        return cls(areas, classes.ranking(True, OUTSIDE), tolerance, limits)

    def parts(self, tile: Tile) -> Iterator[Part]:
        patch, place = Patch(tile.pixels, tile.valid), (tile.outer, tile.box, tile.image)
        areas = (
            self.areas(patch) if self.areas.ranks.size else np.zeros(tile.outer.shape, np.uint16)
        )
        if self.limits:
            for chains in lines.centre_lines(
                self.strokes(patch), *place, self.tolerance, self.limits, areas
            ):
                yield True, chains
        if areas.max():
            for chains in outlines.outlines(areas, *place, self.tolerance):
                yield False, chains


def demand(shape: Shape, limits: lines.Limits | None) -> Demand:
    """With `limits`, for lines."""
    side = lines.SIDE if limits else TILE
    cracks = min(outlines.MOST_CRACKS, 2 * min(shape[0] + 1, side) * min(shape[1] + 1, side))
    ink = min(limits.most_ink, Box.of(shape).area) if limits else 0
    return Demand(
        halo=limits.halo if limits else outlines.HALO,
        pixel_bytes=lines.PIXEL_BYTES if limits else outlines.PIXEL_BYTES,
        worker_bytes=max(cracks * outlines.CRACK_BYTES, ink * lines.INK_BYTES),
        label_bytes=0,
        whole_tiles=True,
        side=side,
        libraries=kernels("tracing", 6 if limits else 1),
    )


@dataclass(frozen=True)
class TracedTiles:
    """A tile has a file for each of its parts, and then one that counts them."""

    folder: StorePath
    grid: Grid

    @classmethod
    def make(cls, tile_pass: TilePass, tracer: Tracer) -> TracedTiles:
        traced = cls(tile_pass.folder / "chains-{}x{}".format(*tile_pass.plan.tile), tile_pass.grid)
        begun = filter(str.isdecimal, traced.folder.names())
        done = {traced.grid.box(tile) for tile in map(int, begun) if traced._is_intact(tile)}
        tile_pass.map(
            "tracing",
            partial(traced._store, tracer),
            lambda _: None,
            tile_pass.plan.halo,
            boxes=(box for box in tile_pass.order() if box not in done),
            skipped=sum(box.area for box in done),
        )
        return traced

    def parts(self, tile: int) -> Iterator[Part]:
        for number in range(self._load(str(tile))):
            are_lines, *arrays = self._load(f"{tile}-{number}")
            yield are_lines, Chains(*arrays)

    def _load(self, name: str) -> Any:
        if (stored := self.folder.load(name)) is None:
            raise OutputError(f"{self.folder.path}: scratch was damaged: run again")
        return stored

    def _is_intact(self, tile: int) -> bool:
        try:
            return all(self.parts(tile))
        except OutputError:
            return False

    def _store(self, tracer: Tracer, tiles: Iterable[Tile]) -> None:
        for tile in tiles:
            number, count = self.grid.covering(tile.box)[0], 0
            for are_lines, chains in tracer.parts(tile):
                if len(chains.rows):
                    self.folder.save(f"{number}-{count}", (are_lines, *chains))
                    count += 1
            self.folder.save(str(number), count)
