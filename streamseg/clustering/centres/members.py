"""The exact sums of each centre's nearest pixels, with few reads of the image.

The method is first run ahead on a `Sketch`. That path gives a `Forecast`, and one read then serves
every iteration for which the forecast holds.

Forecasts fail early where clusters are tiny. But most of a scan is paper, which lies in a few
`Cells`. So the other pixels are then put in scratch, and further reads need only them.
"""

from __future__ import annotations

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np

from streamseg.clustering.centres import reads
from streamseg.clustering.centres.cells import Cells
from streamseg.clustering.centres.clusters import Clusters
from streamseg.clustering.centres.forecast import WIDEST, Forecast, closing
from streamseg.clustering.centres.moments import Moments
from streamseg.clustering.centres.points import ONE_EACH, Colours, Parts, Pixels, Points
from streamseg.clustering.centres.reads import Read
from streamseg.clustering.centres.sketch import Sketch, Step, in_levels, sums_of
from streamseg.engine.plan import MB
from streamseg.store.paths import StorePath

FEW_ROWS = 1 << 20  # No forecast pays for so few.
SKETCH_SHARE, MOST_SKETCH = 1 / 64, 1 << 20
LEAST_STEPS, MOST_STEPS = 8, 96  # of a path
KEPT_SHARE, KEPT_SHARE_OF_REST = 0.04, 0.25  # More would make iterations dearer than a read.
REST_SHARE = 0.4  # of the rows that it is taken from, at the most
MOST_SCRATCH_BYTES = 6_000 * MB  # for one read
SMALL_REST = 0.1  # of all the points. A larger one is narrowed again, with ever rarer tries.
CELL_MARGINS = (3, 8, 16, 24, 32, 48)  # in levels; the wider, the longer the cells will hold
BAND_STEPS = 5  # A read that keeps pixels must serve this many iterations to pay.
FILL = 0.7  # of its room, that a read plans to use. It falls by as much after each overflow.


class _Rest(NamedTuple):
    """Some pixels, as the sums of cells and the rows that are in none."""

    cells: Cells
    cell_sums: np.ndarray
    rows: Parts
    folder: StorePath | None = None

    def cell_share(self, centres: np.ndarray) -> np.ndarray:
        return self.cells.member_sums(self.cell_sums, centres)

    def discard(self) -> None:
        if self.folder:
            self.folder.remove()


class Members:
    """Each pixel counts wholly for its nearest centre, and costs its squared distance."""

    def __init__(self, points: Points, step: Step) -> None:
        self._points, self._step = points, step
        self._sketch = Sketch(points.sketch, points.pixels, step) if points.sketch else None
        self._rests: list[_Rest] = []  # The first is of all the points, and each of the one before.
        self._ahead: tuple[Forecast, np.ndarray, _Rest] | None = None  # from the last of those
        self._latest: tuple[np.ndarray, np.ndarray] | None = None  # centres, and their sums
        self._squares = 0.0  # of every value
        self._served = MOST_STEPS if self._sketch else 0  # iterations since all points were read
        self._fill, self._width, self._folders = FILL, WIDEST, itertools.count()

    def __call__(self, clusters: Clusters) -> Moments:
        centres = clusters.centres
        self._keep_rests(sum(1 for _ in itertools.takewhile(partial(_holds, centres), self._rests)))
        outside = sum(rest.cell_share(centres) for rest in self._rests)
        try:
            sums = outside + self._from_kept(clusters)
            self._served += 1
            self._points.skip("iteration")
        except reads.NotKeptError:
            self._keep_rests(0)
            self._drop_forecast()
            sums, self._served = self._from_all(clusters), 0
        self._latest = centres, sums
        # Σ(x − c)² = Σx² − 2cΣx + nc², so the objective too needs no look at the pixels.
        rest = (centres * (sums[:, :1] * centres - sums[:, 1:] * (2 / 257))).sum()
        objective = max(0.0, float(self._squares + rest)) / centres.shape[1] / self._points.pixels
        return Moments(in_levels(sums), objective)

    def _keep_rests(self, count: int) -> None:
        while len(self._rests) > count:
            self._drop_forecast()
            self._rests.pop().discard()

    def _drop_forecast(self) -> None:
        if self._ahead:
            self._ahead[-1].discard()
        self._ahead = None

    def _from_kept(self, clusters: Clusters) -> np.ndarray:
        """The sums of the last rest, or of all the points where there is none."""
        centres = clusters.centres
        if self._ahead:
            forecast, stop_sums, kept = self._ahead
            if (sums := forecast.member_sums(stop_sums, centres)) is not None:
                return sums + kept.cell_share(centres) + sums_of(kept.rows, centres)
            self._drop_forecast()
        if not (self._rests and self._latest):
            raise reads.NotKeptError
        rows = self._rests[-1].rows
        if rows.rows <= FEW_ROWS:
            return sums_of(rows, centres)
        is_due = rows.rows > self._points.rows * SMALL_REST and self._served.bit_count() <= 1
        if is_due and (sums := self._narrow(rows, self._path(clusters))) is not None:
            return sums
        if BAND_STEPS * closing(self._latest[0], centres) > self._width:
            return sums_of(rows, centres)
        return self._follow(rows, [centres])

    def _from_all(self, clusters: Clusters) -> np.ndarray:
        points, centres = self._points, clusters.centres
        if isinstance(points, Pixels) and points.rows <= min(FEW_ROWS, self._room):
            found = self._read(points, partial(reads.drawn, centres, 1.0), self._room)
            self._points = found.kept(points.workers) if found.way else points
            return found.sums
        if self._room <= 0 or (isinstance(points, Parts) and points.rows <= FEW_ROWS):
            return self._read(points, partial(reads.summed, centres), 0).sums
        if not self._sketch:
            share = min(SKETCH_SHARE, min(self._room / 4, MOST_SKETCH) / points.rows)
            found = self._read(points, partial(reads.drawn, centres, share), self._room)
            if len(found.values):
                colours = Colours(found.values, found.counts, points.workers)
                self._sketch = Sketch(colours, points.pixels, self._step)
            return found.sums
        path = self._path(clusters)
        if self._latest and (sums := self._narrow(points, path)) is not None:
            return sums
        return self._follow(points, path[: 3 + 2 * self._served])

    @property
    def _room(self) -> int:
        """For rows in memory. The sketch is held once, and they up to four times."""
        return self._points.spare_rows - (self._sketch.rows // 2 if self._sketch else 0)

    def _path(self, clusters: Clusters) -> list[np.ndarray]:
        assert self._sketch
        steps = min(max(LEAST_STEPS, 2 * self._served), MOST_STEPS)
        return self._sketch.path(clusters, steps, self._latest)

    def _probe(self) -> np.ndarray:
        """Values that stand for the pixels of the last rest."""
        assert self._sketch
        values = self._sketch.probe
        for rest in self._rests:
            _, (values, _) = rest.cells.sifted(values, ONE_EACH)
        return values if len(values) else self._sketch.probe

    def _room_in_scratch(self, rows: float) -> int:
        """For as many of these rows as it may hold."""
        most = MOST_SCRATCH_BYTES / self._probe()[0].nbytes if self._points.scratch else 0
        return int(min(rows, most))

    def _read(
        self, points: Points, look: partial[Read], room: int, folder: StorePath | None = None
    ) -> Read:
        found = reads.read(points, look, room, self._latest is None, folder)
        if self._latest is None:
            self._squares = sum((high << 16) + low for high, low in found.squares.tolist()) / 257**2
        self._fill *= 1 if found.way else FILL
        return found

    def _keep(
        self, points: Points, look: partial[Read], room: int, to_scratch: bool
    ) -> tuple[Read, _Rest | None]:
        """A read by a `look` whose last setting is its cells, and what it kept if that fitted."""
        scratch = self._points.scratch if to_scratch else None
        folder = scratch and scratch / f"kept pixels {next(self._folders)}"
        found = self._read(points, look, room, folder)
        kept = _Rest(look.args[-1], found.cell_sums, found.kept(points.workers, folder), folder)
        if not found.way:
            kept.discard()
        return found, kept if found.way else None

    def _follow(self, points: Points, path: list[np.ndarray]) -> np.ndarray:
        """Read these points with a forecast along the path."""
        probe, share = self._probe(), KEPT_SHARE_OF_REST if self._rests else KEPT_SHARE
        room = max(self._room, self._room_in_scratch(share * points.rows))
        forecast = Forecast.along(path, probe, self._fill * min(share, room / points.rows))
        self._width = forecast.stops[-1].width
        cells = Cells.clear_of([stop.centres for stop in forecast.stops], self._width, probe)
        look = partial(reads.followed, forecast, cells)
        found, kept = self._keep(points, look, room, to_scratch=room > self._room)
        self._ahead = kept and (forecast, found.stop_sums, kept)
        return found.sums

    def _narrow(self, points: Points, path: list[np.ndarray]) -> np.ndarray | None:
        """Read these points and keep a rest of them, if a few cells can hold the greater part."""
        probe, room = self._probe(), self._room_in_scratch(REST_SHARE * points.rows)

        def are_enough(cells: Cells) -> bool:
            _, (outside, _) = cells.sifted(probe, ONE_EACH)
            return len(outside) / len(probe) <= self._fill * room / points.rows

        tried = (Cells.clear_of(path, margin, probe) for margin in CELL_MARGINS)
        if not (room and (enough := list(itertools.takewhile(are_enough, tried)))):
            return None
        look = partial(reads.narrowed, path[0], enough[-1])
        found, kept = self._keep(points, look, room, to_scratch=True)
        self._rests += [kept] if kept else []
        return found.sums


def _holds(centres: np.ndarray, rest: _Rest) -> bool:
    return rest.cells.hold_for(centres)
