"""AKM's seeds: the distinct means of an image's frames, thinned from dark to light."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from streamseg.engine.levels import frozen
from streamseg.engine.plan import Demand
from streamseg.engine.tile_pass import Tile
from streamseg.errors import UsageError
from streamseg.geometry import ceil_div, round_up
from streamseg.readers import Header
from streamseg.store.checkpoints import Totals

MOST_SEEDS = 4096
MEANS_BYTES = 4 << 20  # Past this, only the darkest means are kept, and another pass finds more.
RECENT_MEANS = 1 << 10  # Many come again soon, and need no sorting. More would miss the cache.
FRAME, AREA, SEEN, VALID, SUMS = range(5)  # the columns of a frame that is cut by a tile's edge


def seeding_demand(header: Header, frame: int) -> Demand:
    frames = ceil_div(header.shape[0], frame) * ceil_div(header.shape[1], frame)
    means = min(MEANS_BYTES, frames * _key_bytes(header.channels))
    row_bytes = 8 * (SUMS + header.channels)
    waiting = 4 * row_bytes * ceil_div(sum(header.shape), frame)
    return Demand(
        pixel_bytes=ceil_div(row_bytes + 4 * _key_bytes(header.channels), frame**2),
        worker_bytes=3 * means,
        shared_bytes=4 * means + waiting + 8 * MOST_SEEDS * header.channels,
    )


def keep_apart(candidates: np.ndarray, gap: float, seeds: np.ndarray | None = None) -> np.ndarray:
    """`seeds`, and then in order each candidate more than `gap` (RMS) from all kept before it."""
    from streamseg.clustering.centres import centre_kernel

    kept, count = np.empty((MOST_SEEDS + 1, candidates.shape[1])), 0
    if seeds is not None:
        count = len(seeds)
        kept[:count] = seeds
    far = np.empty(len(candidates), bool)
    count = centre_kernel.keep_apart(frozen(candidates), kept, count, float(gap), far)
    if count > MOST_SEEDS:
        raise UsageError(f"a gap of {gap:g} gives more than {MOST_SEEDS} seeds: use a larger one")
    return kept[:count].copy()


class FrameMeans:
    """Collects distinct frame means, leaving out those within `gap` of the `seeds` so far.

    Its totals are the means as sorted keys, and the sums of frames that other tiles must complete.
    """

    def __init__(self, frame: int, gap: float, seeds: np.ndarray) -> None:
        self._frame, self._gap, self._seeds = frame, gap, seeds
        self._channels = seeds.shape[1]
        self._most = MEANS_BYTES // _key_bytes(self._channels)

    def collecting(self) -> tuple[Callable[[Tile], None], list[Totals]]:
        """For one task: a function that adds a tile to a list of totals, and that list."""
        no_means = np.zeros((0, _key_bytes(self._channels)), np.uint8)
        parts: list[Totals] = [(no_means, np.zeros((0, SUMS + self._channels), np.int64))]
        return partial(self._add, parts, np.full(RECENT_MEANS, -1)), parts

    def _add(self, parts: list[Totals], recent: np.ndarray, tile: Tile) -> None:
        from streamseg.clustering.centres.seed_kernel import frame_means

        frames = (tile.box.shape[0] // self._frame + 2) * (tile.box.shape[1] // self._frame + 2)
        keys = np.zeros((frames, _key_bytes(self._channels)), np.uint8)
        cut = np.empty((frames + 1, SUMS + self._channels), np.int64)
        whole_count, cut_count = frame_means(
            tile.pixels, tile.mask, (*tile.box[:2], *tile.image), self._frame, keys, cut, recent
        )
        parts.append((keys[:whole_count].copy(), cut[:cut_count].copy()))
        if len(parts) * frames > self._most // 2:
            parts[:] = [self.combine(*parts)]

    def combine(self, *parts: Totals) -> Totals:
        whole_keys, cuts = zip(*parts, strict=True)
        cut = np.concatenate(cuts)
        cut = cut[np.argsort(cut[:, FRAME])]
        firsts = np.flatnonzero(np.diff(cut[:, FRAME], prepend=-1))
        joined = cut[firsts]
        joined[:, SEEN:] = np.add.reduceat(cut[:, SEEN:], firsts) if len(cut) else 0
        complete = joined[:, SEEN] == joined[:, AREA]
        done = joined[complete & (joined[:, VALID] > 0)]
        steps = 257 * done[:, VALID, None]
        means = (2 * done[:, SUMS:] + steps) // (2 * steps)
        keys = np.concatenate([*whole_keys, self._keys(means)])
        return _distinct(self._far_from_seeds(keys))[: self._most].copy(), joined[~complete]

    def seeds(self, totals: Totals) -> tuple[np.ndarray, bool]:
        """The seeds with those of these means added, and whether the means were all there are."""
        keys, _ = totals
        return keep_apart(self._means(keys), self._gap, self._seeds), len(keys) < self._most

    def _keys(self, means: np.ndarray) -> np.ndarray:
        """Bytes that sort by brightness, and then by channel."""
        keys = np.zeros((len(means), _key_bytes(self._channels)), np.uint8)
        keys[:, :4] = means.sum(axis=1).astype(">u4").view(np.uint8).reshape(-1, 4)
        keys[:, 4 : 4 + self._channels] = means
        return keys

    def _means(self, keys: np.ndarray) -> np.ndarray:
        return frozen(keys[:, 4 : 4 + self._channels])

    def _far_from_seeds(self, keys: np.ndarray) -> np.ndarray:
        from streamseg.clustering.centres import centre_kernel

        if not len(self._seeds):
            return keys
        far, seeds = np.empty(len(keys), bool), self._seeds.copy()
        centre_kernel.keep_apart(self._means(keys), seeds, len(seeds), self._gap, far)
        return keys[far]


def _key_bytes(channels: int) -> int:
    return round_up(4 + channels, 8)


def _distinct(keys: np.ndarray) -> np.ndarray:
    width = keys.shape[1]
    # Whole numbers sort many times faster than strings of bytes.
    items = keys.view(">u8").astype(np.uint64) if width == 8 else keys.view(f"S{width}")
    # Strings gain from the stable sort, which finds the runs that are in order already.
    items = np.sort(items, axis=None, kind=None if width == 8 else "stable")
    items = np.concatenate([items[:1], items[1:][items[1:] != items[:-1]]])
    return (items.astype(">u8") if width == 8 else items).view(np.uint8).reshape(-1, width)
