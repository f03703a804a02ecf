"""One pass over the points: each centre's sums, and whatever it keeps for later iterations."""

from __future__ import annotations

import secrets
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamseg.clustering.centres.cells import Cells
from streamseg.clustering.centres.forecast import Forecast
from streamseg.clustering.centres.nearest import member_sums, nearest, sums_by
from streamseg.clustering.centres.points import ONE_EACH, Colours, Parts, Points, Rows, chosen
from streamseg.store.checkpoints import Totals
from streamseg.store.paths import StorePath

NOTHING = np.zeros(0, np.int64)
FILE_BYTES = 1 << 20


class NotKeptError(Exception):
    """The rows that a sum needs were never kept, or their file is lost or damaged."""


class Read(NamedTuple):
    """Its totals."""

    sums: np.ndarray
    values: np.ndarray = NOTHING  # of the rows that are kept in memory
    counts: np.ndarray = NOTHING
    cell_sums: np.ndarray = NOTHING
    stop_sums: np.ndarray = NOTHING
    files: np.ndarray = np.zeros((0, 2), np.int64)  # of further rows: the name and length of each
    squares: np.ndarray = NOTHING  # see `square_sums`
    # One number, for how rows were kept. It is 0 where only `sums` and `squares` are left: there
    # were too many rows, or the run has resumed under another budget, and so in another way.
    way: np.ndarray = np.zeros(1, np.int64)

    def kept(self, workers: int, folder: StorePath | None = None) -> Parts:
        """`folder` has the files. Each of their rows is one pixel."""
        held, stored = Colours(self.values, self.counts, workers), int(self.files[:, 1].sum())
        parts = list(held.parts)
        if folder:
            parts += [partial(_load, folder, name) for name in self.files[:, 0]]
        return Parts(parts, held.rows + stored, held.pixels + stored, workers, 0)


Look = Callable[[np.ndarray, np.ndarray], Read]


def read(
    points: Points, look: partial[Read], room: int, squared: bool, folder: StorePath | None = None
) -> Read:
    """Keep up to `room` rows: in memory, or mostly in `folder` if there is one."""
    way = 1 + _checksum(look.args)
    measure = partial(_measure, look, way, squared)
    found = Read(*points.sum("iteration", measure, partial(_join, room, folder)))
    return found if found.way.item() == way else Read(found.sums, squares=found.squares)


def summed(centres: np.ndarray, values: np.ndarray, counts: np.ndarray) -> Read:
    return Read(member_sums(centres, values, counts))


def drawn(centres: np.ndarray, share: float, values: np.ndarray, counts: np.ndarray) -> Read:
    """Keeps about this share of the rows, weighted to stand for all.

    A rare cluster can decide what merges, so each gets rows by the square root of its size.
    """
    found = nearest(centres, values)
    sums = sums_by(found, len(centres), values, counts)
    if share >= 1:
        return Read(sums, values, counts)
    roots = np.sqrt(sums[:, 0])
    strides = np.ceil(roots * roots.sum() / max(share * len(values), 1)).astype(np.int64)
    chances = np.random.default_rng(sums.sum()).random(len(values), np.float32)
    chances *= strides.astype(np.float32).take(found)
    rows = np.flatnonzero(chances < (counts if counts.size else 1))
    values, counts = chosen(rows, values, counts)
    return Read(sums, values, np.maximum(strides[found[rows]], counts if counts.size else 1))


def narrowed(centres: np.ndarray, cells: Cells, values: np.ndarray, counts: np.ndarray) -> Read:
    """Keeps the rows that are in no cell."""
    cell_sums, rest = cells.sifted(values, counts)
    sums = cells.member_sums(cell_sums, centres) + member_sums(centres, *rest)
    return Read(sums, *rest, cell_sums)


def followed(forecast: Forecast, cells: Cells, values: np.ndarray, counts: np.ndarray) -> Read:
    """Keeps the rows that a border comes near."""
    cell_sums, rest = cells.sifted(values, counts)
    stop_sums, rest = forecast.sifted(*rest)
    centres = forecast.stops[0].centres
    sums = cells.member_sums(cell_sums, centres) + stop_sums[0] + member_sums(centres, *rest)
    return Read(sums, *rest, cell_sums, stop_sums)


def _checksum(value: Any, so_far: int = 0) -> int:
    if not isinstance(value, tuple | list):
        return zlib.crc32(np.asarray(value).tobytes(), so_far)
    for part in value:
        so_far = _checksum(part, so_far)
    return so_far


def _measure(look: Look, way: int, squared: bool, values: np.ndarray, counts: np.ndarray) -> Read:
    from streamseg.clustering.centres.centre_kernel import square_sums

    squares = np.zeros((values.shape[1], 2), np.int64)
    if squared:
        square_sums(values, counts, squares)
    return look(values, counts)._replace(squares=squares, way=np.array([way]))


def _join(room: int, folder: StorePath | None, *pair: Totals) -> Read:
    first, second = (Read(*totals) for totals in pair)
    joined = Read(first.sums + second.sums, squares=first.squares + second.squares)
    files = np.concatenate([first.files, second.files])
    rows = len(first.values) + len(second.values) + files[:, 1].sum()
    if first.way != second.way or not first.way.item() or rows > room:
        return joined
    values = np.concatenate([first.values, second.values])
    if folder and values.nbytes > FILE_BYTES:
        folder.save(str(name := secrets.randbits(63)), values)
        files, values = np.vstack([files, [name, len(values)]]), values[:0].copy()
    return joined._replace(
        values=values,
        counts=np.concatenate([first.counts, second.counts]),
        cell_sums=first.cell_sums + second.cell_sums,
        stop_sums=first.stop_sums + second.stop_sums,
        files=files,
        way=first.way,
    )


def _load(folder: StorePath, name: int) -> Rows:
    if (values := folder.load(str(name))) is None:
        raise NotKeptError
    return values, ONE_EACH
