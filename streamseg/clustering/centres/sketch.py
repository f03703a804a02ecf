"""A few weighted colours that stand for all the pixels. They guide reads, and decide no result."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from streamseg.clustering.centres.clusters import Clusters
from streamseg.clustering.centres.nearest import counterparts, member_sums
from streamseg.clustering.centres.points import Colours, Parts
from streamseg.engine.levels import frozen

PROBE_ROWS, PROBE_VALUES = 1 << 15, 1 << 18  # at the most
MOST_PATH_SUMS = 1 << 16  # over all its steps, since each tile's totals hold as many

Step = Callable[[Clusters, np.ndarray], Clusters]  # from their moments to the next clusters


class Sketch:
    def __init__(self, colours: Colours, pixels: int, step: Step) -> None:
        self._colours, self._scale, self._step = colours, pixels / colours.pixels, step
        self.rows = colours.rows

    def path(
        self, clusters: Clusters, steps: int, known: tuple[np.ndarray, np.ndarray] | None
    ) -> list[np.ndarray]:
        """The present centres, and those that up to `steps` iterations would lead to.

        `known` is some centres and their exact sums. The sketch's error in each of those sums is
        made up to whichever centre is nearest.
        """
        path = [clusters.centres]
        places, exact = known or (path[0], None)
        error = 0 if exact is None else exact - self._sums(places)
        for _ in range(max(1, min(steps, MOST_PATH_SUMS // (path[0].size + len(path[0]))))):
            sums = self._sums(path[-1])
            np.add.at(sums, counterparts(path[-1], places), error)
            clusters = self._step(clusters, in_levels(sums))
            path.append(clusters.centres)
            if np.array_equal(path[-2], path[-1]):
                break
        return path

    @cached_property
    def probe(self) -> np.ndarray:
        """Values in a random order, each of which stands for equally many pixels."""
        values, counts = self._colours.values, self._colours.counts
        size = min(PROBE_ROWS, PROBE_VALUES // values.shape[1] + 1)
        ranks = np.random.default_rng(0).integers(self._colours.pixels, size=size)
        return frozen(values[counts.cumsum().searchsorted(ranks, "right")])

    def _sums(self, centres: np.ndarray) -> np.ndarray:
        return self._scale * sums_of(self._colours, centres)


def sums_of(rows: Parts, centres: np.ndarray) -> np.ndarray:
    (sums,) = rows.sum("iteration", lambda *part: (member_sums(centres, *part),))
    return sums


def in_levels(sums: np.ndarray) -> np.ndarray:
    return np.hstack([sums[:, :1], sums[:, 1:] / 257])
