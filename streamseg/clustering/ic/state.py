"""IC's cluster state, and the arrays that its kernel works on."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from streamseg.clustering.ic import kernel as ic_kernel
from streamseg.clustering.ic.arrays import ClusterArrays, Scratch
from streamseg.clustering.ic.kernel import GROUP, LANES, RUN
from streamseg.engine.bands import ALL_WHOLE, whole_frames
from streamseg.engine.levels import frozen
from streamseg.engine.planar import into_band, new_band
from streamseg.engine.tile_pass import Tile
from streamseg.geometry import round_up
from streamseg.jit import aligned_zeros
from streamseg.segmenter import label_dtype
from streamseg.store.checkpoints import Totals
from streamseg.store.legend import nodata_label


class Settings(Protocol):
    @property
    def frame(self) -> int: ...
    @property
    def sigma(self) -> float: ...
    @property
    def threshold(self) -> float: ...
    @property
    def max_clusters(self) -> int: ...


class State:
    """The clusters so far. `advance` changes them; the `assign` methods do not."""

    def __init__(self, method: Settings, channels: int, capacity: int | None = None) -> None:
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
    def of(cls, model: Any, capacity: int, method: Settings | None = None) -> State:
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

    def advance(self, band: np.ndarray, whole: np.ndarray, labels: np.ndarray) -> None:
        ic_kernel.stream(band, whole, labels, self._clusters, self._scratch(band), True)

    def assign(self, tile: Tile) -> np.ndarray:
        """The nearest cluster of each pixel of a tile's box."""
        halo, (rows, columns, channels) = self._clusters.halo, tile.pixels.shape
        labels = np.full((rows, columns), nodata_label(self.dtype), self.dtype)
        if min(rows, columns) > 2 * halo:
            band = new_band((rows, columns), channels, tile.pixels.dtype)
            into_band(tile.pixels, band, 0)
            whole = ALL_WHOLE if tile.valid is None else whole_frames(tile.valid, halo)
            interior = labels[halo : rows - halo]
            ic_kernel.stream(band, whole, interior, self._clusters, self._scratch(band), False)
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

    def _scratch(self, band: np.ndarray) -> Scratch:
        capacity, taps = self._clusters.sums.shape
        row, column, channel = np.indices(self._frame).reshape(3, -1)
        return Scratch(
            step=65536 / (256 if band.itemsize == 1 else 257) / self._full_weight,
            offsets=(row * band.shape[1] + channel) * band.shape[2] + column,
            frozen=np.zeros((capacity, taps), np.uint16),
            frozen_sums=np.zeros(capacity, np.uint16),
            yields=np.zeros(capacity),
            drift=np.zeros(capacity),
            distances=np.zeros(round_up(capacity, GROUP)),
            weighted=aligned_zeros(taps * LANES, np.uint16),
            labels=aligned_zeros(RUN + LANES, np.uint16),
            masks=aligned_zeros(RUN + LANES, band.dtype),
            block_places=np.zeros(RUN // LANES + 1, np.int64),
            lane_numbers=np.arange(LANES, dtype=np.uint16),
        )
