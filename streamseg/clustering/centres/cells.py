"""Balls of colour space that lie wholly in one cluster, so that their pixels need only sums.

A pixel's margin is how much further its second centre is than its nearest.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamseg.clustering.centres.nearest import counterparts, sums_by
from streamseg.clustering.centres.points import Rows, chosen

ROUNDING = 1e-3  # levels; far more than a tie, and than single precision's rounding
MOST_CELLS = 64
LARGEST_RADIUS = 128  # The screen's bound on its error holds for no more.
CANDIDATES, MOST_PAIRS = 768, 1 << 17  # for the middles of cells; and of these with a centre


class Cells(NamedTuple):
    middles: np.ndarray
    radii: np.ndarray

    @classmethod
    def clear_of(cls, path: Sequence[np.ndarray], margin: float, probe: np.ndarray) -> Cells:
        """Those that hold most of `probe`, with this margin under every set of centres in `path`.

        A cell is taken only if it saves more distances to those centres than it costs.
        """
        middles = probe[: min(CANDIDATES, MOST_PAIRS // len(path[0]))] / 257
        radii = np.min([_clear_radii(centres, margin + ROUNDING, middles) for centres in path], 0)
        holds = _distances(middles, middles) < radii[:, None]
        np.fill_diagonal(holds, False)
        gains, taken = holds.sum(axis=1), list[int]()
        while gains.max() * sum(map(len, path)) > 2 * len(middles) and len(taken) < MOST_CELLS:
            taken.append(best := int(gains.argmax()))
            held = np.flatnonzero(holds[best])
            gains -= holds[:, held].sum(axis=1)
            holds[:, held] = False
        return cls(middles[taken], radii[taken])

    def hold_for(self, centres: np.ndarray) -> bool:
        return bool((self.radii <= _clear_radii(centres, ROUNDING, self.middles)).all())

    def sifted(self, values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, Rows]:
        """The sums of each cell, and the rows that are in none."""
        from streamseg.clustering.centres.forecast_kernel import find_cells
        from streamseg.clustering.centres.screen_kernel import LANES, scores_of, unrolled

        if not (cells := len(self.radii)):
            return np.zeros((0, 1 + values.shape[1]), np.int64), (values, counts)
        scores, error = scores_of(self.middles)
        scores[:, -1] -= self.radii**2
        names, found = np.arange(cells, dtype=np.uint16), np.empty(len(values) + LANES, np.uint16)
        rest = np.empty(len(values), np.int64)
        left = find_cells(unrolled(values), values, scores, error, names, found, rest)
        sums = sums_by(found[: len(values)], cells + 1, values, counts)[:cells]
        return sums, chosen(rest[:left], values, counts)

    def member_sums(self, sums: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """The cells' sums, shared out among centres that they hold for."""
        shared = np.zeros((len(centres), sums.shape[1]), np.int64)
        np.add.at(shared, counterparts(centres, self.middles), sums)
        return shared


def _clear_radii(centres: np.ndarray, margin: float, middles: np.ndarray) -> np.ndarray:
    """How far a colour can be from each middle, and still have this margin."""
    distances = _distances(middles, centres)
    own, least = distances.argmin(axis=1), distances.min(axis=1, keepdims=True)
    apart = _distances(centres[own], centres)
    radii = (distances + least) * (distances - least - margin) / (2 * (apart + margin))
    radii[np.arange(len(own)), own] = LARGEST_RADIUS
    return radii.min(axis=1)


def _distances(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    squares = rows @ (-2 * columns.T)
    squares += (rows**2).sum(axis=1)[:, None]
    squares += (columns**2).sum(axis=1)
    return np.sqrt(squares.clip(0, None, out=squares), out=squares)
