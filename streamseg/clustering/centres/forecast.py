"""Where the centres are expected to go, so that one read can serve many iterations.

A forecast is a list of stops, each a set of centres with a width. A read keeps the pixels whose
margin at any stop is under that width, and only sums the others. These sums hold for all centres
that close no margin by as much. So a wrong forecast costs another read, and changes no result.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamseg.clustering.centres.cells import ROUNDING
from streamseg.clustering.centres.nearest import counterparts
from streamseg.clustering.centres.points import ONE_EACH, Rows, chosen

WIDEST = 32.0  # levels


class Stop(NamedTuple):
    centres: np.ndarray
    names: np.ndarray  # A centre keeps its name from stop to stop, so few pixels change theirs.
    width: float


class Forecast(NamedTuple):
    stops: Sequence[Stop]

    @classmethod
    def along(cls, path: Sequence[np.ndarray], probe: np.ndarray, share: float) -> Forecast:
        """The widest that keeps no more than `share` of the pixels, to judge by `probe`.

        `path` begins with the present centres, and no later set has more.
        """
        names, width = _names_along(path), WIDEST
        while True:
            forecast = cls(_stops(path, names, width))
            _, (values, _) = forecast.sifted(probe, ONE_EACH)
            if (kept := len(values) / len(probe)) <= share or width < 10 * ROUNDING:
                return forecast
            width *= min(max(share / kept, 0.25), 0.85)

    def sifted(self, values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, Rows]:
        """The sums for each stop and name, and the rows that are kept out of them."""
        from streamseg.clustering.centres.forecast_kernel import follow
        from streamseg.clustering.centres.screen_kernel import scores_of, unrolled

        centres, names, widths = zip(*self.stops, strict=True)
        changes = np.zeros((len(widths), len(names[0]), 1 + values.shape[1]), np.int64)
        stops = (
            *scores_of(np.concatenate(centres)),
            np.concatenate(names),
            np.cumsum([0, *map(len, names)]),
            np.array(widths),
        )
        rest = np.empty(len(values), np.int64)
        left = follow(unrolled(values), values, counts, *stops, changes.reshape(-1), rest)
        return changes.cumsum(axis=0), chosen(rest[:left], values, counts)

    def member_sums(self, sums: np.ndarray, centres: np.ndarray) -> np.ndarray | None:
        """Those of a stop that holds for these centres, if there is one."""
        for stop, own in zip(self.stops, sums, strict=True):
            if closing(stop.centres, centres) + ROUNDING < stop.width:
                return own[stop.names[counterparts(stop.centres, centres)]]
        return None


def closing(before: np.ndarray, after: np.ndarray) -> float:
    """The most that any pixel's margin can have shrunk by. The centres may be in another order."""
    if before.shape != after.shape:
        return np.inf
    order = counterparts(before, after)
    if np.bincount(order).max() > 1:
        return np.inf
    return float(np.sort(np.linalg.norm(after - before[order], axis=1))[-2:].sum())


def _names_along(path: Sequence[np.ndarray]) -> list[np.ndarray]:
    names = [everyone := np.arange(len(path[0]), dtype=np.uint16)]
    for before, after in itertools.pairwise(path):
        inherited = names[-1][counterparts(before, after)]
        repeats = np.ones(len(after), bool)
        repeats[np.unique(inherited, return_index=True)[1]] = False
        inherited[repeats] = np.setdiff1d(everyone, inherited)[: repeats.sum()]
        names.append(inherited)
    return names


def _stops(path: Sequence[np.ndarray], names: Sequence[np.ndarray], width: float) -> list[Stop]:
    """Before others, the first needs no width. Where centres creep, one serves many steps."""
    stops = [Stop(path[0], names[0], 2 * ROUNDING if len(path) > 1 else width)]
    for centres, own in zip(path[1:], names[1:], strict=True):
        if len(stops) == 1 or closing(stops[-1].centres, centres) > width / 3:
            stops.append(Stop(centres, own, width))
    return stops
