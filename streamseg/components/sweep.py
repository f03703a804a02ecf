"""Joins the pieces of regions across seams, holding one band of tiles at a time.

Going down, the regions that reach a band's bottom are carried into the next with their totals so
far. Going back up, their final totals are handed back. So memory follows the image's width alone,
however many regions there are and however far they wind.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from isal.isal_zlib import crc32

from streamseg.components.parts import PIXEL_BYTES
from streamseg.engine.plan import TILE, Demand
from streamseg.engine.tile_pass import Tile, TilePass
from streamseg.geometry import Box, Grid, Shape, ceil_div
from streamseg.store.paths import StorePath

LONGEST_RUN = 8  # tiles whose findings a task returns at once


class Found(NamedTuple):
    """What a survey found in one tile."""

    pieces: np.ndarray
    across: np.ndarray  # these two are the tile's `Parts.outline`
    down: np.ndarray
    notes: np.ndarray  # of one length for all tiles of a band
    inner: np.ndarray | None = None  # rows for the worker to store


class Surveyor(NamedTuple):
    measure: Callable[[Tile], Found]
    rules: Sequence[int]  # for each column of `Found.pieces`
    connectivity: int
    touch: Callable[[np.ndarray, np.ndarray, np.ndarray], None] | None = None  # rows, facing rows


class Band(NamedTuple):
    number: int
    rows: np.ndarray  # for each piece, the totals of its whole region
    starts: np.ndarray  # of each tile's pieces in `rows`, and their end
    notes: np.ndarray  # a row for each tile

    def by_tile(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, self.starts[1:-1])


class _Stored(NamedTuple):
    """A band, beside its file of rows: first those carried in, and then its pieces."""

    roots: np.ndarray
    starts: np.ndarray
    notes: np.ndarray
    carried: np.ndarray  # the roots that reach the bottom
    bottom: np.ndarray  # at each pixel, the place in `carried`
    checksums: list[tuple[str, int]]


def demand(shape: Shape, columns: int) -> Demand:
    """Enough for tiles in which every pixel is a region."""
    rows, width = min(shape[0], TILE), shape[1]
    pieces = min(shape[0] * width, 3 * width + 2 * rows * ceil_div(width, TILE))
    return Demand(
        pixel_bytes=PIXEL_BYTES + 8 * columns,
        worker_bytes=2 * LONGEST_RUN * 4 * TILE * (8 * columns + 8),
        shared_bytes=pieces * (20 * columns + 64),
    )


@dataclass(frozen=True)
class Sweep:
    """The scratch files of one survey."""

    folder: StorePath
    grid: Grid
    columns: int

    @classmethod
    def run(cls, tile_pass: TilePass, name: str, surveyor: Surveyor) -> Sweep:
        """Survey every tile. A resumed run goes on from the last whole band."""
        folder = tile_pass.folder / "{}-{}x{}".format(name, *tile_pass.plan.tile)
        sweep = cls(folder, tile_pass.grid, len(surveyor.rules))
        sweep._go_down(tile_pass, name, surveyor)
        sweep._go_up()
        return sweep

    def bands(self) -> Iterator[Band]:
        for number in range(self.grid.rows):
            stored = self._stored(number)
            final = self.read(f"final-{number}", self.columns)
            rows = self._totals(number, stored, final, slice(stored.starts[0], None))
            yield Band(number, rows, stored.starts - stored.starts[0], stored.notes)

    def write(self, name: str, rows: np.ndarray) -> tuple[str, int]:
        content = np.ascontiguousarray(rows, np.int64).reshape(-1).view(np.uint8).data
        self.folder.write(name, content)  # type: ignore[arg-type]
        return name, crc32(content)

    def read(self, name: str, columns: int, rows: Sequence[int] = ()) -> np.ndarray:
        """The rows of a file, or those from one to another."""
        content = self.folder.read(name, *(8 * columns * int(row) for row in rows))
        return np.frombuffer(content, np.int64).reshape(-1, columns)

    def answer(self, band: int, answers: Sequence[np.ndarray]) -> None:
        """Leave a list of numbers for each tile of a band, for a later pass to pick up."""
        index = np.cumsum([len(answers) + 1, *map(len, answers)])
        self.write(f"answers-{band}", np.concatenate([index, *answers]))

    def answer_to(self, box: Box) -> np.ndarray:
        name, column = f"answers-{box.top // self.grid.cell[0]}", box.left // self.grid.cell[1]
        start, stop = self.read(name, 1, (column, column + 2)).ravel()
        return self.read(name, 1, (start, stop)).ravel() if stop > start else np.empty(0, np.int64)

    def _go_down(self, tile_pass: TilePass, stage: str, surveyor: Surveyor) -> None:
        grid = self.grid
        number = sum(1 for _ in itertools.takewhile(self._is_intact, range(grid.rows)))
        carried = np.empty((0, self.columns), np.int64)
        above = np.full(grid.image[1], -1, np.int32)
        if number:
            stored = self._stored(number - 1)
            carried = self.read(f"rows-{number - 1}", self.columns)[stored.carried]
            above = stored.bottom
        waiting: list[Found] = []
        checksums: list[tuple[str, int]] = []

        def take(findings: list[tuple[Found, list[tuple[str, int]]]]) -> None:
            nonlocal number, carried, above
            for found, files in findings:
                waiting.append(found)
                checksums.extend(files)
                if len(waiting) == grid.columns:
                    rows, stored = _joined(carried, above, waiting, surveyor)
                    files = [*checksums, self.write(f"rows-{number}", rows)]
                    self.folder.save(f"band-{number}", tuple(stored._replace(checksums=files)))
                    number, carried, above = number + 1, rows[stored.carried], stored.bottom
                    waiting.clear()
                    checksums.clear()

        boxes = map(grid.box, range(number * grid.columns, grid.size))
        skipped = min(number * grid.cell[0], grid.image[0]) * grid.image[1]
        task, run = partial(self._survey, surveyor), min(tile_pass.plan.run, LONGEST_RUN)
        tile_pass.map(stage, task, take, boxes=boxes, skipped=skipped, run=run)

    def _survey(
        self, surveyor: Surveyor, tiles: Iterable[Tile]
    ) -> list[tuple[Found, list[tuple[str, int]]]]:
        def surveyed(tile: Tile) -> tuple[Found, list[tuple[str, int]]]:
            found = surveyor.measure(tile)
            if found.inner is None or not len(found.inner):
                return found._replace(inner=None), []
            name = f"inner-{self.grid.covering(tile.box)[0]}"
            return found._replace(inner=None), [self.write(name, found.inner)]

        return list(map(surveyed, tiles))

    def _go_up(self) -> None:
        final = np.empty((0, self.columns), np.int64)  # Nothing goes on below the last band.
        for number in reversed(range(self.grid.rows)):
            self.write(f"final-{number}", final)
            stored = self._stored(number)
            final = self._totals(number, stored, final, slice(stored.starts[0]))

    def _totals(self, number: int, stored: _Stored, final: np.ndarray, nodes: slice) -> np.ndarray:
        """The whole regions of some rows of a band, given those of the rows that it carried on."""
        roots = stored.roots[nodes]
        rows = self.read(f"rows-{number}", self.columns)[roots]
        if len(final):
            places, found = look_up(stored.carried, roots)
            for column in range(self.columns):  # All at once would be a third copy.
                rows[found, column] = final[places, column]
        return rows

    def _stored(self, number: int) -> _Stored:
        return _Stored(*self.folder.load(f"band-{number}"))

    def _is_intact(self, number: int) -> bool:
        record = self.folder.load(f"band-{number}")
        try:
            return bool(record) and all(
                crc32(self.folder.read(name)) == crc for name, crc in _Stored(*record).checksums
            )
        except FileNotFoundError:
            return False


def look_up(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places in the sorted `keys` of those `wanted` that are there, and which those are."""
    places = np.searchsorted(keys, wanted)
    found = places < len(keys)
    found[found] = keys[places[found]] == wanted[found]
    return places[found], found


def _joined(
    carried: np.ndarray, above: np.ndarray, tiles: Sequence[Found], surveyor: Surveyor
) -> tuple[np.ndarray, _Stored]:
    from streamseg.components import kernel

    rows = np.concatenate([carried, *(tile.pieces for tile in tiles)])
    starts = np.cumsum([len(carried), *(len(tile.pieces) for tile in tiles)], dtype=np.int32)
    shifts = np.repeat(starts[:-1], [tile.across.shape[1] for tile in tiles])
    top, bottom = _shifted(np.hstack([tile.across for tile in tiles]), shifts)
    left, right = _shifted(np.stack([tile.down for tile in tiles], axis=1), starts[:-1, None])
    roots = np.arange(len(rows), dtype=np.int32)
    for ours, theirs in ((above[None], top[None]), (right[:-1], left[1:])):
        kernel.join(ours, theirs, int(surveyor.connectivity == 8), rows, roots)
        if surveyor.touch:
            both = (ours >= 0) & (theirs >= 0)
            surveyor.touch(rows, ours[both], theirs[both])
    kernel.combine(rows, np.array(surveyor.rules), roots)
    inside = bottom >= 0
    going_on, bottom[inside] = np.unique(roots[bottom[inside]], return_inverse=True)
    return rows, _Stored(roots, starts, np.stack([t.notes for t in tiles]), going_on, bottom, [])


def _shifted(pieces: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    return np.where(pieces < 0, pieces, pieces + shifts)
