"""The data that a centre method iterates over: counted colours, or else the pixels themselves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from streamseg.clustering.centres import colours
from streamseg.clustering.centres.sample import Sampler, in_steps
from streamseg.clustering.centres.seeds import FrameMeans
from streamseg.engine.levels import frozen
from streamseg.engine.plan import Demand
from streamseg.engine.runners import Threads
from streamseg.engine.tile_pass import Combine, Images, Tile
from streamseg.errors import InputError
from streamseg.geometry import ceil_div
from streamseg.readers import Header
from streamseg.store.checkpoints import Totals, added

# From rows of 16-bit values, and how many pixels each stands for, to totals that combine exactly.
Measure = Callable[[np.ndarray, np.ndarray], Totals]
ONE_EACH = frozen(np.zeros(0, np.int64))
LEAST_SLICE, MOST_SLICE = 1 << 17, 1 << 19  # rows for one task


class Colours:
    """Distinct colours in memory, with the pixels of each."""

    def __init__(self, values: np.ndarray, counts: np.ndarray, workers: int) -> None:
        self.values, self.counts, self.workers = in_steps(values), frozen(counts), workers
        self.pixels, self.rows = int(counts.sum()), len(values)
        self.spare_rows = self.rows // 2  # that a method may copy and keep

    def skip(self, stage: str) -> None:
        """No checkpoint is named after these sums."""

    def sum(self, stage: str, measure: Measure, combine: Combine = added) -> Totals:
        parts: list[Totals] = []
        size = min(max(ceil_div(self.rows, self.workers), LEAST_SLICE), MOST_SLICE)
        slices = [slice(start, start + size) for start in range(0, self.rows or 1, size)]
        tasks = (partial(measure, self.values[rows], self.counts[rows]) for rows in slices)
        Threads(self.workers).run(tasks, parts.append)
        return _combined(combine, parts)


class Pixels:
    """The images themselves, read again for every sum."""

    def __init__(self, images: Images, pixels: int) -> None:
        self._images, self.pixels, self.rows, self.workers = images, pixels, pixels, images.workers
        # A total, its successor or checkpoint, and the parts under way share what is granted.
        self.spare_rows = images.granted_bytes // (4 * 2 * images.channels)
        self._passes: Counter[str] = Counter()

    def skip(self, stage: str) -> None:
        """Count a sum that needed no read, so that checkpoints' names do not follow the budget."""
        self._passes[stage] += 1

    def sum(self, stage: str, measure: Measure, combine: Combine = added) -> Totals:
        self._passes[stage] += 1
        name = f"{stage} {self._passes[stage]}"
        return self._images.reduce(name, partial(_measure_tiles, measure, combine), combine)


# Both give the same sums, so counting changes the speed and nothing else.
Points = Colours | Pixels


class Survey(NamedTuple):
    """What the first read finds."""

    points: Points
    sample: Colours | None  # It is `points` itself where it holds every pixel.
    seeds: np.ndarray


def survey_demand(header: Header) -> Demand:
    """For counting or, where colours cannot be counted, for keeping the borderline pixels."""
    counting = colours.counting_demand(header)
    kept = 0 if counting.wanted_bytes else 2 * header.channels * header.area
    return counting + Demand(pixel_bytes=4 * header.channels + 16, wanted_bytes=kept)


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
    points: Points = Pixels(images, pixels)
    if sample and sample.pixels == pixels:
        points = sample
    elif found.counts.sample_bytes.item():
        values = colours.values_of(found.counts, images.channels)
        points = Colours(values, found.counts.pixels, images.workers)

    passes = 1
    while frames and means:
        seeds, complete = means.seeds(found.means)
        if complete:
            break
        means, passes = FrameMeans(*frames, seeds), passes + 1
        found = _Collector(0, means, None).collect(images, f"seeding again {passes}")
    return Survey(points, sample, seeds)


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


def _measure_tiles(measure: Measure, combine: Combine, tiles: Iterable[Tile]) -> Totals:
    values = (in_steps(colours.valid_values(tile.pixels, tile.valid)) for tile in tiles)
    return _combined(combine, (measure(rows, ONE_EACH) for rows in values))


def _combined(combine: Combine, parts: Iterable[Totals]) -> Totals:
    """In pairs of equal size, since totals that hold lists are copied whenever they combine."""
    waiting: list[Totals] = []
    for count, part in enumerate(parts, 1):
        waiting.append(part)
        for _ in range((count & -count).bit_length() - 1):
            waiting[-2:] = [combine(*waiting[-2:])]
    return reduce(combine, waiting)
