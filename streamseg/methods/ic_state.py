"""IC's cluster state, and the arrays that its kernel works on."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from streamseg.engine.band_kernel import new_planes, to_planes
from streamseg.engine.bands import ALL_WHOLE, whole_frames
from streamseg.engine.journal import Totals
from streamseg.engine.levels import frozen
from streamseg.engine.scan import Tile
from streamseg.geometry import round_up
from streamseg.jit import aligned_zeros
from streamseg.methods import ic_kernel
from streamseg.methods.base import label_dtype
from streamseg.methods.ic_kernel import GROUP, LANES, RUN
from streamseg.outputs.legend import nodata_label

if TYPE_CHECKING:
    from streamseg.methods.ic import IC, ICModel


class ClusterArrays(NamedTuple):
    """The persistent state, and the parameters that it is measured by."""

    founded: np.ndarray  # one number: how many clusters there are
    counts: np.ndarray  # one for each cluster allowed
    sums: np.ndarray  # clusters × taps, exact, in 257ths of a level
    means: np.ndarray  # taps × clusters, in levels
    weights: np.ndarray  # one for each tap; they sum to 1
    fixed_weights: np.ndarray  # the same in 16 bits
    rounding: float  # how many steps a fixed-point distance can be wrong by
    threshold: float
    halo: int


class Scratch(NamedTuple):
    """What one call of the kernel works in."""

    step: float  # the levels in one unit of a fixed-point distance
    offsets: np.ndarray  # of each tap from its frame's corner, in the flattened planes
    frozen: np.ndarray  # clusters × taps: the weighted means in fixed point
    frozen_sums: np.ndarray
    yields: np.ndarray  # how far a member at distance 1 can move each representative
    drift: np.ndarray  # how far each representative may be from its frozen self
    distances: np.ndarray
    weighted: np.ndarray  # taps × lanes: one block's weighted pixels
    labels: np.ndarray  # of the current run
    masks: np.ndarray
    block_places: np.ndarray
    lane_numbers: np.ndarray


class State:
    """The clusters so far. `advance` changes them; the `assign` methods do not."""

    def __init__(self, method: IC, channels: int, capacity: int | None = None) -> None:
        capacity = capacity or method.max_clusters
        self._frame = method.frame, method.frame, channels
        self.dtype = label_dtype(capacity)
        line = np.exp(-0.5 * ((np.arange(method.frame) - method.frame // 2) / method.sigma) ** 2)
        weights = np.repeat(np.outer(line, line), channels)
        weights /= weights.sum()
        taps = len(weights)
        self._full_weight = 65535 - taps  # Rounded weights must not sum past 16 bits.
        self._clusters = ClusterArrays(
            founded=np.zeros(1, np.int64),
            counts=np.zeros(capacity, np.int64),
            sums=np.zeros((capacity, taps), np.int64),
            means=np.zeros((taps, round_up(capacity, GROUP))),
            weights=weights,
            fixed_weights=np.rint(weights * self._full_weight).astype(np.uint16),
            rounding=1.5 * taps,  # A tap loses under 1 to truncation, and 0.5 to its weight.
            threshold=min(method.threshold, 256.0),
            halo=method.frame // 2,
        )

    @classmethod
    def of(cls, model: ICModel, capacity: int, method: IC | None = None) -> State:
        counts = np.array([cluster.count for cluster in model.classes])
        frames = np.array([cluster.frame for cluster in model.classes]).reshape(len(counts), -1)
        state = cls(method or model.method, model.channels, max(capacity, len(counts)))
        state.restore((counts, np.rint(frames * (257.0 * counts[:, None])).astype(np.int64)))
        state._clusters.means[:, : len(counts)] = frames.T  # An edited frame need not be a mean.
        return state

    def snapshot(self) -> Totals:
        founded = self._clusters.founded[0]
        return self._clusters.counts[:founded].copy(), self._clusters.sums[:founded].copy()

    def restore(self, snapshot: Totals) -> None:
        (counts, sums), clusters = snapshot, self._clusters
        clusters.founded[0] = founded = len(counts)
        clusters.counts[:founded], clusters.sums[:founded] = counts, sums
        clusters.means[:, :founded] = sums.T / (257.0 * counts)

    def representatives(self) -> tuple[np.ndarray, np.ndarray]:
        """The members of each cluster, and its mean frame in levels."""
        counts, sums = self.snapshot()
        return counts, (sums / (257.0 * counts[:, None])).reshape(-1, *self._frame)

    def advance(self, planes: np.ndarray, whole: np.ndarray, labels: np.ndarray) -> None:
        ic_kernel.stream(planes, whole, labels, self._clusters, self._scratch(planes), True)

    def assign(self, tile: Tile) -> np.ndarray:
        """The nearest cluster of each pixel of a tile's box."""
        halo, (rows, columns, channels) = self._clusters.halo, tile.pixels.shape
        labels = np.full((rows, columns), nodata_label(self.dtype), self.dtype)
        if min(rows, columns) > 2 * halo:
            planes = new_planes((rows, columns), channels, tile.pixels.dtype)
            to_planes(tile.pixels, planes, 0)
            whole = ALL_WHOLE if tile.valid is None else whole_frames(tile.valid, halo)
            interior = labels[halo : rows - halo]
            ic_kernel.stream(planes, whole, interior, self._clusters, self._scratch(planes), False)
        labels = np.ascontiguousarray(labels[tile.core])
        has_gaps = labels.max() == nodata_label(self.dtype)
        return self.assign_partial(tile, labels) if has_gaps else labels

    def assign_partial(self, tile: Tile, labels: np.ndarray) -> np.ndarray:
        """Complete the labels of a tile's box with the pixels whose frames are not whole."""
        unset = labels == nodata_label(labels.dtype)
        gaps = np.flatnonzero(unset if tile.valid is None else unset & tile.valid[tile.core])
        places = np.array(np.divmod(gaps, labels.shape[1])) + [[edge.start] for edge in tile.core]
        found = np.empty_like(gaps)
        ic_kernel.assign_partial(frozen(tile.pixels), tile.mask, places, self._clusters, found)
        labels.flat[gaps] = found
        return labels

    def _scratch(self, planes: np.ndarray) -> Scratch:
        capacity, taps = self._clusters.sums.shape
        row, column, channel = np.indices(self._frame).reshape(3, -1)
        return Scratch(
            step=65536 / (256 if planes.itemsize == 1 else 257) / self._full_weight,
            offsets=(row * planes.shape[1] + channel) * planes.shape[2] + column,
            frozen=np.zeros((capacity, taps), np.uint16),
            frozen_sums=np.zeros(capacity, np.uint16),
            yields=np.zeros(capacity),
            drift=np.zeros(capacity),
            distances=np.zeros(round_up(capacity, GROUP)),
            weighted=aligned_zeros(taps * LANES, np.uint16),
            labels=aligned_zeros(RUN + LANES, np.uint16),
            masks=aligned_zeros(RUN + LANES, planes.dtype),
            block_places=np.zeros(RUN // LANES + 1, np.int64),
            lane_numbers=np.arange(LANES, dtype=np.uint16),
        )
