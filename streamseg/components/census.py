"""Measures every region, and numbers the regions from 1 by their first pixels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from streamseg.components import sweep
from streamseg.components.columns import (
    AREA,
    BOTTOM,
    CLASS,
    COLOUR_SUMS,
    COLUMN_SUM,
    FIRST,
    KEEP,
    LEFT,
    RIGHT,
    ROW_SUM,
    RULES,
    SUM,
)
from streamseg.components.means import Means
from streamseg.components.parts import Parts
from streamseg.components.sweep import Band, Found, Surveyor, Sweep, look_up
from streamseg.components.table import MAP_COORDINATES
from streamseg.engine.aligned import AlignedSources
from streamseg.engine.plan import Demand
from streamseg.engine.tile_pass import Tile, TilePass
from streamseg.geometry import Shape
from streamseg.readers import Patch
from streamseg.readers.placement import Placement
from streamseg.store.tiles import TileStore

Encode = Callable[[np.ndarray], np.ndarray]
WHOLE_FIELDS = ("id", "class", "area", "top", "left", "bottom", "right")
BLOCK_CELLS = 1 << 17  # of the table, in one task
CELL_BYTES = 80  # read, sorted, as a record, and as text that waits to be written


def table_type(means: Means | None, placement: Placement | None) -> np.dtype:
    fractional = ["centroid_y", "centroid_x", *(means.names if means else [])]
    fractional += [*MAP_COORDINATES, "map_area"] if placement else []
    return np.dtype([(name, "i8") for name in WHOLE_FIELDS] + [(name, "f8") for name in fractional])


def demand(shape: Shape, means: Means | None, with_ids: bool) -> Demand:
    sums = means.columns if means else 0
    converts = bool(means and (means.is_float or means.masked))
    needs = sweep.demand(shape, COLOUR_SUMS + sums + 1) + Demand(pixel_bytes=24 * sums * converts)
    writing = Demand(worker_bytes=BLOCK_CELLS * CELL_BYTES)
    return (needs | writing).but(label_bytes=4 if with_ids else 0, passes=1)


class _Numbered(NamedTuple):
    """A band's regions. A *segment* is one row of one tile, and segments go in raster order."""

    band: Band
    before: int  # regions that start above the band
    inner: np.ndarray  # rows × tiles: the inner regions that start in each segment
    crossing: np.ndarray  # and the others that do
    starters: np.ndarray  # a piece for each of those others, in order
    ids: np.ndarray  # of each piece


@dataclass(frozen=True)
class Census:
    tile_pass: TilePass  # of the labels alone
    connectivity: int
    means: Means | None
    sweep: Sweep

    @classmethod
    def take(
        cls, tile_pass: TilePass, sources: AlignedSources, connectivity: int, means: Means | None
    ) -> Census:
        """`sources` are the labels and, with `means`, the image."""
        rules = (*RULES, *[SUM] * (means.columns if means else 0), KEEP)
        surveyor = Surveyor(partial(_measured, sources, connectivity, means), rules, connectivity)
        labels = tile_pass.over(sources.sources[0] or tile_pass.source)
        return cls(labels, connectivity, means, Sweep.run(tile_pass, "measuring", surveyor))

    def tabulate(
        self, placement: Placement | None, encode: Encode, take: Callable[[Any], Any]
    ) -> int:
        """Encode blocks of records on the workers, take them in order, and count the regions."""
        count = 0
        grid, block = self.sweep.grid, max(1, BLOCK_CELLS // (self.sweep.columns + 1))

        def tasks() -> Iterator[Callable[[], np.ndarray]]:
            nonlocal count
            for numbered in self._numbered():
                band, inner = numbered.band, numbered.inner
                self.sweep.write(f"crossing-{band.number}", band.rows[numbered.starters, :-1])
                crossing = np.append(0, numbered.crossing.cumsum())
                totals = np.append(0, inner.cumsum()) + crossing
                above, tiles = (
                    np.pad(inner.cumsum(axis=0), ((1, 0), (0, 0))),
                    np.arange(grid.columns),
                )
                cuts = np.searchsorted(totals, [*range(0, totals[-1], block), totals[-1]])
                for segments in pairwise(np.unique(cuts)):
                    rows = -((tiles - np.array(segments)[:, None]) // grid.columns)
                    spans = np.column_stack([above[rows, tiles], crossing[list(segments)]])
                    first_id = numbered.before + int(totals[segments[0]]) + 1
                    yield partial(
                        _block,
                        self.sweep,
                        self.means,
                        placement,
                        encode,
                        band.number,
                        spans,
                        first_id,
                    )
                count = numbered.before + int(totals[-1])

        self.tile_pass.runner.run(tasks(), take)
        return count

    def draw_ids(self, count: int) -> TileStore:
        """Each pixel as the id of its region, or 0."""
        for band, before, inner, crossing, _, ids in self._numbered():
            shifts = before + 1 + _other_tiles_before(inner + crossing)
            pieces = band.by_tile(np.column_stack([band.rows[:, FIRST], ids]))
            self.sweep.answer(band.number, list(map(np.append, shifts.T, pieces)))
        dtype = np.uint32 if count < 2**32 else np.uint64
        draw = partial(_ids, self.connectivity, self.sweep, dtype)
        return self.tile_pass.write_labels("numbering", draw, dtype)

    def _numbered(self) -> Iterator[_Numbered]:
        (_, width), (tile_rows, tile_columns) = self.sweep.grid
        before = 0
        firsts_above = ids_above = np.empty(0, np.int64)
        for band in self.sweep.bands():
            firsts, pieces, regions = np.unique(
                band.rows[:, FIRST], return_index=True, return_inverse=True
            )
            places, is_old = look_up(firsts_above, firsts)
            starters, inner = pieces[~is_old], band.notes.T
            y, x = np.divmod(firsts[~is_old], width)
            segments = y % tile_rows, x // tile_columns
            inner_before = _other_tiles_before(inner)[segments] + band.rows[starters, -1]
            ids = np.empty(len(firsts), np.int64)
            ids[is_old] = ids_above[places]
            ids[~is_old] = before + 1 + inner_before + np.arange(len(starters))
            crossing = np.zeros_like(inner)
            np.add.at(crossing, segments, 1)
            yield _Numbered(band, before, inner, crossing, starters, ids[regions])
            before, firsts_above, ids_above = before + int(inner.sum()) + len(starters), firsts, ids


def _other_tiles_before(counts: np.ndarray) -> np.ndarray:
    """For each segment, the sum of `counts` over the earlier segments of other tiles."""
    return counts.cumsum().reshape(counts.shape) - counts.cumsum(axis=0)


def _measured(sources: AlignedSources, connectivity: int, means: Means | None, tile: Tile) -> Found:
    """A piece's last column is how many inner regions of its tile start before it."""
    patches = sources.patches(tile)
    parts = Parts(next(patches), tile.box, tile.image[1], connectivity)
    if means:
        rows = parts.measure(COLOUR_SUMS + means.columns, means.summands(next(patches)))
    else:
        rows = parts.measure(COLOUR_SUMS)
    pieces, inner = rows[: parts.pieces], rows[parts.pieces :]
    firsts = np.ascontiguousarray(inner[:, FIRST])
    pieces = np.column_stack([pieces, firsts.searchsorted(pieces[:, FIRST])])
    row_starts = np.arange(tile.box.top, tile.box.bottom + 1) * tile.image[1]
    return Found(pieces, *parts.outline(), np.diff(firsts.searchsorted(row_starts)), inner)


def _block(
    sweep: Sweep,
    means: Means | None,
    placement: Placement | None,
    encode: Encode,
    band: int,
    spans: np.ndarray,
    first_id: int,
) -> np.ndarray:
    """`spans` has the rows to take from the file of each tile, and last from the band's."""
    tiles = range(band * sweep.grid.columns, (band + 1) * sweep.grid.columns)
    names = [*(f"inner-{tile}" for tile in tiles), f"crossing-{band}"]
    wanted = zip(names, spans.T.tolist(), strict=True)
    rows = np.concatenate([sweep.read(n, sweep.columns - 1, s) for n, s in wanted if s[0] < s[1]])
    rows = rows.take(np.argsort(rows[:, FIRST], kind="stable"), axis=0)
    areas = rows[:, AREA]
    columns = [
        np.arange(first_id, first_id + len(rows)),
        rows[:, CLASS],
        areas,
        rows[:, FIRST] // sweep.grid.image[1],
        *(rows[:, column] for column in (LEFT, BOTTOM, RIGHT)),
        *(rows[:, column] / areas for column in (ROW_SUM, COLUMN_SUM)),
        *(means.averages(rows[:, COLOUR_SUMS:], areas).T if means else ()),
    ]
    if placement:
        centroids = rows[:, [COLUMN_SUM, ROW_SUM]] / areas[:, None] + 0.5
        columns += [*placement.transform(centroids).T, areas * placement.pixel_areas(centroids)]
    return encode(np.rec.fromarrays(columns, dtype=table_type(means, placement)))


def _ids(connectivity: int, sweep: Sweep, dtype: type, tile: Tile) -> np.ndarray:
    parts = Parts(Patch(tile.pixels, tile.valid), tile.box, tile.image[1], connectivity)
    shifts, answers = np.split(sweep.answer_to(tile.box), [tile.box.shape[0]])
    region_firsts, piece_ids = answers.reshape(-1, 2).T
    pieces, inner = np.split(parts.measure(AREA + 1)[:, FIRST], [parts.pieces])
    own_before = np.arange(len(inner)) + pieces[pieces == region_firsts].searchsorted(inner)
    inner_ids = shifts[inner // tile.image[1] - tile.box.top] + own_before
    return parts.paint(np.concatenate([piece_ids, inner_ids, [0]]).astype(dtype))
