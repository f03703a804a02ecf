"""The first read, which counts the colours and finds what the seeds are made from."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamseg.clustering.centres import colours
from streamseg.clustering.centres.points import Colours, Parts, Pixels, Points
from streamseg.clustering.centres.sample import Sampler
from streamseg.clustering.centres.seeds import FrameMeans
from streamseg.engine.plan import MB, Demand
from streamseg.engine.tile_pass import Images, Tile
from streamseg.errors import InputError
from streamseg.readers import Header
from streamseg.store.checkpoints import Totals

FORECAST_BYTES = 12 * MB  # while one is made
LEAST_SKETCH_GAIN = 8  # pixels for each of its rows
TABLE_PART = 1 << 17  # codes


class Survey(NamedTuple):
    """What the first read finds."""

    points: Points
    sample: Colours | None  # It is `points` itself where it holds every pixel.
    seeds: np.ndarray


def survey_demand(header: Header) -> Demand:
    """For counting, and for the pixels that are kept where colours cannot be counted."""
    counting = colours.counting_demand(header)
    is_exact = colours.table_size(header.channels * header.dtype.itemsize)
    kept = 0 if is_exact else 2 * header.channels * header.area
    pixel_bytes = 6 * header.channels + 16
    return counting + Demand(pixel_bytes=pixel_bytes, wanted_bytes=kept, idle_bytes=FORECAST_BYTES)


def survey(
    images: Images, seeds: np.ndarray, frames: tuple[int, float] | None, sampled: bool
) -> Survey:
    """Count the colours where they can be. The same read may draw a sample, and may add to `seeds`
    the means of `frames`, which is their side and their gap."""
    means = FrameMeans(*frames, seeds) if frames else None
    sampler = Sampler(images.channels) if sampled else None
    most = colours.most_colours(images.granted_bytes, images.workers)
    found = _Collector(most, means, sampler).collect(images, "seeding")
    if not (pixels := found.pixels.item()):
        raise InputError(f"{images.name} has no valid pixel")

    sample = Colours(*sampler.colours(found.sample), images.workers) if sampler else None
    is_whole = sample and sample.pixels == pixels
    points = sample if sample and is_whole else _points(images, pixels, found.counts, sample)

    passes = 1
    while frames and means:
        seeds, complete = means.seeds(found.means)
        if complete:
            break
        means, passes = FrameMeans(*frames, seeds), passes + 1
        found = _Collector(0, means, None).collect(images, f"seeding again {passes}")
    return Survey(points, sample, seeds)


def _points(images: Images, pixels: int, counts: colours.Counts, sample: Colours | None) -> Points:
    sketch = sample if sample and sample.pixels else None
    if not counts.sample_bytes.item() or (counts.rounded.item() and counts.table.size):
        return Pixels(images, pixels, sketch)
    listed = Colours(colours.values_of(counts, images.channels), counts.pixels, images.workers)
    if counts.rounded.item():
        return Pixels(
            images, pixels, listed if listed.rows * LEAST_SKETCH_GAIN < pixels else sketch
        )
    if not counts.table.size:
        return listed
    starts = range(0, len(counts.table), TABLE_PART)
    parts = [partial(colours.table_rows, counts.table, start, TABLE_PART) for start in starts]
    rows = listed.rows + np.count_nonzero(counts.table)
    return Parts([*listed.parts, *parts], int(rows), pixels, images.workers, int(rows) // 16)


class _Found(NamedTuple):
    pixels: np.ndarray  # one number: those that are valid
    counts: colours.Counts
    means: Totals
    sample: Totals

    @classmethod
    def of(cls, totals: Any) -> _Found:
        """A checkpoint gives back plain lists."""
        pixels, counts, means, sample = totals
        return cls(pixels, colours.Counts(*counts), tuple(means), tuple(sample))


class _Collector(NamedTuple):
    most_colours: int
    means: FrameMeans | None
    sampler: Sampler | None

    def collect(self, images: Images, name: str) -> _Found:
        return _Found.of(images.reduce(name, self._look, self._join))

    def _look(self, tiles: Iterable[Tile]) -> _Found:
        counter, pixels = colours.Counter(self.most_colours), 0
        add_to_means, means = self.means.collecting() if self.means else (None, [])
        add_to_sample, samples = self.sampler.collecting() if self.sampler else (None, [])
        for tile in tiles:
            for add in filter(None, (add_to_means, add_to_sample)):
                add(tile)
            values = colours.valid_values(tile.pixels, tile.valid)
            counter.add(values)
            pixels += len(values)
        return self._found(np.array([pixels]), counter.result(), means, samples)

    def _join(self, *pair: Totals) -> _Found:
        first, second = map(_Found.of, pair)
        counts = colours.add(self.most_colours, first.counts, second.counts)
        means, samples = [first.means, second.means], [first.sample, second.sample]
        return self._found(first.pixels + second.pixels, counts, means, samples)

    def _found(
        self, pixels: np.ndarray, counts: colours.Counts, means: list[Totals], samples: list[Totals]
    ) -> _Found:
        joined_means = self.means.combine(*means) if self.means else ()
        return _Found(
            pixels, counts, joined_means, self.sampler.combine(*samples) if self.sampler else ()
        )
