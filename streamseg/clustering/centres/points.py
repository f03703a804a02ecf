"""The data that a centre method iterates over. Every kind gives the same sums."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce

import numpy as np

from streamseg.clustering.centres.colours import valid_values
from streamseg.clustering.centres.sample import in_steps
from streamseg.engine.levels import frozen
from streamseg.engine.runners import Threads
from streamseg.engine.tile_pass import Combine, Images, Tile
from streamseg.store.checkpoints import Totals, added
from streamseg.store.paths import StorePath

# Rows of 16-bit values, and how many pixels each stands for. Without counts, each is one pixel.
Rows = tuple[np.ndarray, np.ndarray]
Measure = Callable[[np.ndarray, np.ndarray], Totals]  # from rows to totals that combine exactly
ONE_EACH = frozen(np.zeros(0, np.int64))
PART_ROWS = 1 << 17
# Larger arrays would outgrow the cache, and be asked of the system afresh.
TILE_PART_VALUES, LEAST_TILE_PART_ROWS = 1 << 20, 1 << 14
LEAST_TASK_PARTS = 2  # Threads take as long to start as a part takes to sum.


class Parts:
    """Rows that are fetched part by part, without a read of the image."""

    sketch: Colours | None = None
    scratch: StorePath | None = None

    def __init__(
        self,
        parts: Sequence[Callable[[], Rows]],
        rows: int,
        pixels: int,
        workers: int,
        spare_rows: int,
    ) -> None:
        """A method may copy and keep `spare_rows`."""
        self.parts, self.rows, self.pixels = parts, rows, pixels
        self.workers, self.spare_rows = workers, spare_rows

    def skip(self, stage: str) -> None:
        """No checkpoint is named after these sums."""

    def sum(self, stage: str, measure: Measure, combine: Combine = added) -> Totals:
        def task(parts: Sequence[Callable[[], Rows]]) -> Totals:
            return _combined(combine, (measure(*map(frozen, part())) for part in parts))

        count = min(self.workers, len(self.parts) // LEAST_TASK_PARTS)
        if count <= 1:
            return task(self.parts)
        totals: list[Totals] = []
        tasks = (partial(task, self.parts[first::count]) for first in range(count))
        Threads(count).run(tasks, totals.append)
        return _combined(combine, totals)


class Colours(Parts):
    """Rows in memory."""

    def __init__(self, values: np.ndarray, counts: np.ndarray, workers: int) -> None:
        self.values, self.counts, rows = in_steps(values), frozen(counts), len(values)
        parts = [
            partial(_slice, self.values, self.counts, at) for at in range(0, rows or 1, PART_ROWS)
        ]
        super().__init__(parts, rows, int(counts.sum()) or rows, workers, rows // 2)


class Pixels:
    """The images themselves, read again for every sum."""

    def __init__(self, images: Images, pixels: int, sketch: Colours | None) -> None:
        """`sketch` is far fewer colours, which are spread much as the pixels are."""
        self._images, self.pixels, self.rows, self.workers = images, pixels, pixels, images.workers
        self.sketch, self.scratch = sketch, images.scratch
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


Points = Parts | Pixels


def chosen(rows: np.ndarray, values: np.ndarray, counts: np.ndarray) -> Rows:
    return frozen(values.take(rows, axis=0)), frozen(counts.take(rows) if counts.size else counts)


def _slice(values: np.ndarray, counts: np.ndarray, start: int) -> Rows:
    return values[start : start + PART_ROWS], counts[start : start + PART_ROWS]


def _measure_tiles(measure: Measure, combine: Combine, tiles: Iterable[Tile]) -> Totals:
    def parts(tile: Tile) -> Iterator[Totals]:
        values = valid_values(tile.pixels, tile.valid)
        size = max(LEAST_TILE_PART_ROWS, TILE_PART_VALUES // values.shape[1])
        for start in range(0, len(values) or 1, size):
            yield measure(in_steps(values[start : start + size]), ONE_EACH)

    return _combined(combine, (part for tile in tiles for part in parts(tile)))


def _combined(combine: Combine, parts: Iterable[Totals]) -> Totals:
    """In pairs of equal size, since totals that hold lists are copied whenever they combine."""
    waiting: list[Totals] = []
    for count, part in enumerate(parts, 1):
        waiting.append(part)
        for _ in range((count & -count).bit_length() - 1):
            waiting[-2:] = [combine(*waiting[-2:])]
    return reduce(combine, waiting)
