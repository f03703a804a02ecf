"""The sums of each centre's nearest pixels, with as few reads of the image as stay exact.

Only a pixel near the border between two centres can change sides when they move a little. So a
read also keeps those pixels, and later iterations need nothing else until the centres have moved
further than that band is wide.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from streamseg.clustering.centres.model import NO_MARGINS
from streamseg.clustering.centres.points import MOST_SLICE, Colours, Points
from streamseg.engine.levels import frozen
from streamseg.store.checkpoints import Totals

WIDTHS = 2.0 ** np.arange(-8, 7, 0.5)  # of the bands to choose from, in levels
STRIDE = 61  # between the pixels whose margins are tallied for that choice
ROUNDING = 1e-3  # levels; far more than a tie, and than single precision's rounding


class _Band(NamedTuple):
    """What a read finds. These are its totals."""

    width: np.ndarray  # one number; 0 where the band held too many pixels
    outside: np.ndarray  # the sums of the pixels whose margins are wider
    inside_sums: np.ndarray
    tally: np.ndarray  # of the margins under each of `WIDTHS`, and of all
    squares: np.ndarray
    inside: np.ndarray  # the other pixels
    inside_counts: np.ndarray


class Members:
    """What is remembered between the iterations over one set of points."""

    def __init__(self, points: Points) -> None:
        self._points = points
        self._band: _Band | None = None
        self._anchor = self._latest = np.zeros((0, 0))  # the centres of that read, and the latest
        self._squares = 0.0  # of every value

    def sums(self, centres: np.ndarray) -> tuple[np.ndarray, float]:
        """Each centre's pixels and their sums in 257ths, and the mean squared difference."""
        step, self._latest = _closing(self._latest, centres), centres
        if self._band and _closing(self._anchor, centres) + ROUNDING < self._band.width[0]:
            self._points.skip("iteration")
            workers = self._points.workers if len(self._band.inside) > MOST_SLICE else 1
            inside = Colours(self._band.inside, self._band.inside_counts, workers)
            sums = self._band.outside + inside.sum("iteration", partial(_sums, centres))[0]
        else:
            sums = self._read(centres, step)
        # Σ(x − c)² = Σx² − 2cΣx + nc², so the objective too needs no look at the pixels.
        rest = (centres * (sums[:, :1] * centres - sums[:, 1:] * (2 / 257))).sum()
        return sums, max(0.0, float(self._squares + rest)) / centres.shape[1] / self._points.pixels

    def _read(self, centres: np.ndarray, step: float) -> np.ndarray:
        points, is_first = self._points, self._band is None
        width = self._best_width(step, points.spare_rows / points.rows)
        self._band = None
        measure, join = partial(_split, centres, width, is_first), partial(_join, points.spare_rows)
        self._band = band = _Band(*points.sum("iteration", measure, join))
        self._anchor = centres
        if is_first:
            self._squares = sum((high << 16) + low for high, low in band.squares.tolist()) / 257**2
        return band.outside + band.inside_sums

    def _best_width(self, step: float, room: float) -> float:
        """A wider band makes each iteration dearer, and the next read later."""
        if self._band is None:
            return 0.0
        shares = self._band.tally[:-1] / max(1, self._band.tally[-1])
        costs = np.where(shares < 0.7 * room, shares + 2 * step / WIDTHS, 1)
        return float(WIDTHS[costs.argmin()]) if costs.min() < 1 else 0.0


def _closing(before: np.ndarray, after: np.ndarray) -> float:
    """The most that any pixel's margin can have shrunk by."""
    if before.shape != after.shape:
        return np.inf
    return float(np.sort(np.linalg.norm(after - before, axis=1))[-2:].sum())


def _sums(
    centres: np.ndarray, values: np.ndarray, counts: np.ndarray, margins: np.ndarray = NO_MARGINS
) -> Totals:
    from streamseg.clustering.centres.centre_kernel import member_sums

    sums = np.zeros((len(centres), 1 + centres.shape[1]), np.int64)
    names = np.arange(len(centres), dtype=np.uint16)
    member_sums(values, counts, frozen(centres), names, sums, margins)
    return (sums,)


def _squares(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    from streamseg.clustering.centres.centre_kernel import square_sums

    squares = np.zeros((values.shape[1], 2), np.int64)
    square_sums(values, counts, squares)
    return squares


def _split(
    centres: np.ndarray, width: float, squared: bool, values: np.ndarray, counts: np.ndarray
) -> Totals:
    margins = np.empty(len(values), np.float32)
    (sums,) = _sums(centres, values, counts, margins)
    rows = np.flatnonzero(margins < width) if width else np.zeros(0, int)
    inside = frozen(values.take(rows, axis=0)), frozen(counts[rows] if counts.size else counts)
    (inside_sums,) = _sums(centres, *inside)
    tally = np.searchsorted(np.sort(margins[::STRIDE]), [*WIDTHS, np.nan])
    squares = _squares(values if squared else values[:0], counts)
    return _Band(np.array([width]), sums - inside_sums, inside_sums, tally, squares, *inside)


def _join(room: int, *parts: Totals) -> Totals:
    first, second = (_Band(*part) for part in parts)
    width = np.minimum(first.width, second.width) * (len(first.inside) + len(second.inside) <= room)
    kept = slice(None if width[0] else 0)
    return _Band(
        width=width,
        outside=first.outside + second.outside,
        inside_sums=first.inside_sums + second.inside_sums,
        tally=first.tally + second.tally,
        squares=first.squares + second.squares,
        inside=np.concatenate([first.inside[kept], second.inside[kept]]),
        inside_counts=np.concatenate([first.inside_counts[kept], second.inside_counts[kept]]),
    )
