"""The data that a centre method iterates over: counted colours, or else the pixels themselves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from streamseg.engine.journal import Totals, added
from streamseg.engine.levels import frozen
from streamseg.engine.plan import Demand
from streamseg.engine.runners import Threads
from streamseg.engine.scan import Combine, Images, Tile
from streamseg.errors import InputError
from streamseg.geometry import ceil_div
from streamseg.methods import colours
from streamseg.methods.sample import Sampler, in_steps
from streamseg.methods.seeds import FrameMeans
from streamseg.sources import Header

# From rows of 16-bit values, and how many pixels each stands for, to totals that combine exactly.
Measure = Callable[[np.ndarray, np.ndarray], Totals]
Collector = FrameMeans | Sampler  # Each has two arrays for its totals.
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
    means = [FrameMeans(*frames, seeds)] if frames else []
    samplers = [Sampler(images.channels)] if sampled else []
    most = colours.most_colours(images.granted_bytes, images.workers)
    totals = _collect(images, "seeding", most, [*means, *samplers])
    if not (pixels := int(totals[0][0])):
        raise InputError(f"{images.name} has no valid pixel")

    sample = Colours(*samplers[0].colours(totals[-2:]), images.workers) if sampled else None
    points: Points = Pixels(images, pixels)
    if sample and sample.pixels == pixels:
        points = sample
    elif (counted := totals[1:4])[0][0]:
        points = Colours(colours.values_of(counted, images.channels), counted[2], images.workers)

    passes = 1
    while frames:
        seeds, complete = means[0].seeds(totals[4:6])
        if complete:
            break
        means, passes = [FrameMeans(*frames, seeds)], passes + 1
        totals = _collect(images, f"seeding again {passes}", 0, means)
    return Survey(points, sample, seeds)


def _collect(images: Images, name: str, most: int, collectors: Sequence[Collector]) -> Totals:
    """The valid pixels, the three arrays of counted colours, and each collector's two."""
    return images.reduce(name, partial(_look, most, collectors), partial(_join, most, collectors))


def _look(most: int, collectors: Sequence[Collector], tiles: Iterable[Tile]) -> Totals:
    counter, pixels = colours.Counter(most), 0
    collected = [(collector, *collector.collecting()) for collector in collectors]
    for tile in tiles:
        for _, add, _ in collected:
            add(tile)
        values = colours.valid_values(tile.pixels, tile.valid)
        counter.add(values)
        pixels += len(values)
    found = (collector.combine(*parts) for collector, _, parts in collected)
    return sum(found, (np.array([pixels]), *counter.result()))


def _join(most: int, collectors: Sequence[Collector], first: Totals, second: Totals) -> Totals:
    totals = (first[0] + second[0], *colours.add(most, first[1:4], second[1:4]))
    for collector in collectors:
        its = slice(len(totals), len(totals) + 2)
        totals += collector.combine(first[its], second[its])
    return totals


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
