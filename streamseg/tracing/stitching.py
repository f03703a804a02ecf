"""Joins chains across seams, and hands on each region or line as soon as it is whole.

Only what is unfinished stays in memory. Chains are joined in batches whose size follows from the
labels alone, so the features come in the same order whatever the budget.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from streamseg.tracing.chains import Chains
from streamseg.tracing.columns import (
    CLASS,
    CLOSED,
    ENOUGH_LENGTH,
    FREE,
    HEAD,
    JUNCTION,
    REGION,
    SAMPLES,
    STEP_BITS,
    STEPS,
    WIDTHS,
)
from streamseg.tracing.features import Features

BATCH_BYTES = 2_000_000
CARRIED_SHARE = 8  # A batch is at least this part of what is carried, which it must copy.
# A line that meets no other is stipple unless it is this many pixels long, and this many widths.
LEAST_LENGTH, LEAST_WIDTHS = 10, 3


class Stitcher(ABC):
    def __init__(self, straighten: bool) -> None:
        """Without `straighten`, a straight stretch keeps a point on each seam, so it can bend."""
        self._straighten = straighten
        self._parts = [Chains.room(0, 0)]  # what is carried, and then what is new
        self.nbytes = 0

    @property
    def is_due(self) -> bool:
        carried = self._parts[0].nbytes
        return self.nbytes - carried > max(BATCH_BYTES, carried // CARRIED_SHARE)

    def add(self, chains: Chains) -> None:
        self._parts.append(chains)
        self.nbytes += chains.nbytes

    def largest(self) -> tuple[int, int, int]:
        """The rank of the unfinished region that has most points, and the x and y of one."""
        points, starts, rows = max(self._parts, key=lambda part: len(part.points))
        region = np.bincount(rows[:, REGION], np.diff(starts)).argmax()
        x, y = points[min(starts[region], len(points) - 1)] // STEPS
        return int(rows[region, CLASS]), int(x), int(y)

    def stitch(self, settled: int) -> Features:
        """What is now whole. No chain is still to come near the first `settled` pixels."""
        chains, self._parts = Chains.together(self._parts), []
        chains = chains.linked(self._straighten)
        is_whole = self._is_whole(chains, settled)
        self._parts = [chains.take(np.flatnonzero(~is_whole))]
        self.nbytes = self._parts[0].nbytes
        chains = chains.take(np.flatnonzero(is_whole))
        return self._features(chains)

    @abstractmethod
    def _is_whole(self, chains: Chains, settled: int) -> np.ndarray: ...

    @abstractmethod
    def _features(self, chains: Chains) -> Features: ...


class PolygonStitcher(Stitcher):
    def __init__(self, straighten: bool, is_exact: bool, clockwise: bool) -> None:
        """`clockwise` is how shells are to run in the image. Only exact rings touch themselves."""
        super().__init__(straighten)
        self._is_exact, self._clockwise = is_exact, clockwise

    def _is_whole(self, chains: Chains, settled: int) -> np.ndarray:
        """Tiles come in raster order, so a shell closes after all of its holes."""
        regions, has_shell = chains.rows[:, REGION], np.zeros(len(chains.rows), bool)
        has_shell[regions[(chains.rows[:, HEAD] == CLOSED) & (chains.sizes(False) > 0)]] = True
        return has_shell[regions]

    def _features(self, chains: Chains) -> Features:
        chains = chains.untangled() if self._is_exact else chains
        is_hole, rows = chains.sizes(False) < 0, chains.rows
        order = np.argsort(rows[:, CLASS] << 40 | rows[:, REGION] << 1 | is_hole, kind="stable")
        points, starts, rows = chains.take(order, self._clockwise)
        shells = np.flatnonzero(~is_hole[order])
        return Features(points, starts, np.append(shells, len(rows)), rows[shells, CLASS], None)


class LineStitcher(Stitcher):
    def _is_whole(self, chains: Chains, settled: int) -> np.ndarray:
        keys = chains.keys
        keys[(keys >= 0) & (keys >> STEP_BITS < settled)] = FREE  # No tile took this end up.
        return np.maximum(*keys.T) < 0

    def _features(self, chains: Chains) -> Features:
        rows, lengths = chains.rows, chains.sizes(True) / STEPS
        widths = np.maximum(rows[:, WIDTHS] / np.maximum(rows[:, SAMPLES], 1) / STEPS, 0.5)
        is_long = lengths >= np.clip(LEAST_WIDTHS * widths, LEAST_LENGTH, ENOUGH_LENGTH)
        kept = np.flatnonzero(is_long | ((chains.keys == JUNCTION).any(axis=1) & (lengths > 0)))
        kept = kept[np.argsort(rows[kept, CLASS], kind="stable")]
        points, starts, rows = chains.take(kept)
        return Features(points, starts, np.arange(len(starts)), rows[:, CLASS], widths[kept])
