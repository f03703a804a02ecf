"""The sums of each centre's nearest pixels, with as few reads of the image as stay exact.

Only a pixel near the border between two centres can change sides when they move a little. So a
read also keeps those pixels, and later iterations need nothing else until the centres have moved
further than that band is wide.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from streamseg.engine.journal import Totals
from streamseg.engine.levels import frozen
from streamseg.methods.points import ONE_EACH, Colours, Pixels, Points

WIDTHS = 2.0 ** np.arange(-8, 7, 0.5)  # of the bands to choose from, in levels
STRIDE = 61  # between the pixels whose margins are tallied for that choice
ROUNDING = 1e-3  # levels; far more than a margin's error, and than a tie


class _Band(NamedTuple):
    """What a read finds. These are its totals."""

    width: np.ndarray  # one number; 0 where the band held too many pixels
    outside: np.ndarray  # the sums of the pixels whose margins are wider
    inside_sums: np.ndarray
    inside: np.ndarray  # the other pixels
    tally: np.ndarray  # of the margins under each of `WIDTHS`, and of all
    squares: np.ndarray


class Members:
    """What is remembered between the iterations over one set of points."""

    def __init__(self) -> None:
        self._band: _Band | None = None
        self._anchor = self._latest = np.zeros((0, 0))  # the centres of that read, and the latest
        self._squares: np.ndarray | None = None

    def sums(self, points: Points, centres: np.ndarray) -> tuple[np.ndarray, float]:
        """Each centre's pixels and their sums in 257ths, and the mean squared difference."""
        if isinstance(points, Colours):
            if self._squares is None:
                self._squares = _squares(points.values, points.counts)
            (sums,) = points.sum("iteration", partial(_sums, centres))
        else:
            sums = self._sums_of_pixels(points, centres)
        assert self._squares is not None
        # Σ(x − c)² = Σx² − 2cΣx + nc², so the objective too needs no look at the pixels.
        squares = sum((high << 16) + low for high, low in self._squares.tolist()) / 257**2
        rest = (centres * (sums[:, :1] * centres - sums[:, 1:] * (2 / 257))).sum()
        return sums, max(0.0, float(squares + rest)) / centres.shape[1] / points.pixels

    def _sums_of_pixels(self, pixels: Pixels, centres: np.ndarray) -> np.ndarray:
        step, self._latest = _closing(self._latest, centres), centres
        if self._band and _closing(self._anchor, centres) + ROUNDING < self._band.width[0]:
            pixels.skip("iteration")
            inside = Colours(self._band.inside, ONE_EACH, pixels.workers)
            return self._band.outside + inside.sum("iteration", partial(_sums, centres))[0]

        # The total, its successor or checkpoint, and the parts under way share what is granted.
        room = pixels.granted_bytes // (4 * 2 * centres.shape[1])
        width = self._best_width(step, room / pixels.pixels)
        self._band = None
        measure = partial(_split, centres, width, self._squares is None)
        self._band = band = _Band(*pixels.sum("iteration", measure, partial(_join, room)))
        self._anchor = centres
        self._squares = band.squares if self._squares is None else self._squares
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


def _sums(centres: np.ndarray, values: np.ndarray, counts: np.ndarray) -> Totals:
    from streamseg.methods.centre_kernel import member_sums

    sums = np.zeros((len(centres), 1 + centres.shape[1]), np.int64)
    member_sums(values, counts, frozen(centres), sums, np.empty(0))
    return (sums,)


def _squares(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    from streamseg.methods.centre_kernel import square_sums

    squares = np.zeros((values.shape[1], 2), np.int64)
    square_sums(values, counts, squares)
    return squares


def _split(
    centres: np.ndarray, width: float, squared: bool, values: np.ndarray, counts: np.ndarray
) -> Totals:
    from streamseg.methods.centre_kernel import member_sums

    sums, margins = np.zeros((len(centres), 1 + centres.shape[1]), np.int64), np.empty(len(values))
    member_sums(values, counts, frozen(centres), sums, margins)
    inside = frozen(values.take(np.flatnonzero(margins < width), axis=0))
    (inside_sums,) = _sums(centres, inside, ONE_EACH)
    tally = np.searchsorted(np.sort(margins[::STRIDE]), [*WIDTHS, np.nan])
    squares = _squares(values if squared else values[:0], counts)
    return _Band(np.array([width]), sums - inside_sums, inside_sums, inside, tally, squares)


def _join(room: int, *parts: Totals) -> Totals:
    first, second = (_Band(*part) for part in parts)
    width = np.minimum(first.width, second.width) * (len(first.inside) + len(second.inside) <= room)
    inside = np.concatenate([first.inside, second.inside]) if width[0] else first.inside[:0].copy()
    outside, inside_sums = first.outside + second.outside, first.inside_sums + second.inside_sums
    tally, squares = first.tally + second.tally, first.squares + second.squares
    return width, outside, inside_sums, inside, tally, squares
