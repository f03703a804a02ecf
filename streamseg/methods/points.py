"""The data that a centre method iterates over: counted colours, or else the pixels themselves."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial, reduce

import numpy as np

from streamseg.engine.journal import Totals
from streamseg.engine.levels import frozen
from streamseg.engine.runners import Threads
from streamseg.engine.scan import Images, Tile
from streamseg.methods import colours
from streamseg.methods.seeds import FrameMeans

# From rows of values, and how many pixels each stands for, to sums of whole numbers.
Measure = Callable[[np.ndarray, np.ndarray], Totals]
ONE_EACH = frozen(np.zeros(0, np.int64))
SLICE = 1 << 17


class Points:
    """Both kinds of data give the same sums, so counting changes the speed and nothing else."""

    def __init__(self, images: Images, counted: Totals) -> None:
        self.images = images
        self.is_counted = bool(counted[0][0])
        if self.is_counted:
            self._values = colours.values_of(counted, images.channels)
            self._weights = frozen(counted[2])

    def sum(self, name: str, measure: Measure) -> Totals:
        """One map-reduce. `name` is unique in the job."""
        if not self.is_counted:
            return self.images.reduce(name, partial(_measure_tiles, measure), _add)
        parts: list[Totals] = []
        slices = [slice(start, start + SLICE) for start in range(0, len(self._values) or 1, SLICE)]
        tasks = (partial(measure, self._values[rows], self._weights[rows]) for rows in slices)
        Threads(self.images.workers).run(tasks, parts.append)
        return reduce(_add, parts)


def survey(images: Images, frame: int, gap: float, seeds: np.ndarray) -> tuple[Points, np.ndarray]:
    """Count the colours where they can be, and in the same read add frame means to `seeds`."""
    most = colours.most_colours(images.granted_bytes, images.workers)
    points, passes, complete = None, 0, False
    while not complete:
        means, limit = FrameMeans(frame, gap, seeds), 0 if points else most
        name = f"seeding {passes + 1}" if passes else "seeding"
        totals = images.reduce(name, partial(_survey, means, limit), partial(_join, means, limit))
        points = points or Points(images, totals[2:])
        seeds, complete = means.seeds(totals[:2])
        passes += 1
    assert points
    return points, seeds


def _survey(means: FrameMeans, most: int, tiles: Iterable[Tile]) -> Totals:
    counter, parts = colours.Counter(most), means.empty()
    for tile in tiles:
        means.add(parts, tile)
        counter.add(colours.valid_values(tile.pixels, tile.valid))
    return *means.combine(*parts), *counter.result()


def _join(means: FrameMeans, most: int, first: Totals, second: Totals) -> Totals:
    return *means.combine(first[:2], second[:2]), *colours.add(most, first[2:], second[2:])


def _measure_tiles(measure: Measure, tiles: Iterable[Tile]) -> Totals:
    return reduce(_add, (measure(colours.valid_values(t.pixels, t.valid), ONE_EACH) for t in tiles))


def _add(first: Totals, second: Totals) -> Totals:
    return tuple(map(np.add, first, second))
