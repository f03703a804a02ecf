"""Models in which a pixel belongs to its nearest centre, and the loop that finds the centres."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import msgspec
import numpy as np

from streamseg.engine.journal import Totals
from streamseg.engine.levels import frozen, steps_per_level
from streamseg.engine.plan import Demand
from streamseg.engine.scan import Tile
from streamseg.methods.base import Class, Level, Method, Model, Stored, colour_of
from streamseg.methods.by_colour import ByColour, labelling_demand
from streamseg.methods.points import Points
from streamseg.sources import Header

MOST_ITERATIONS = 300


class Centre(Class, frozen=True, kw_only=True):
    centre: tuple[Level, ...]


class Iteration(Stored, frozen=True, kw_only=True):
    clusters: int
    movement: float  # of the centre that moved furthest, in levels


class CentreModel(Model, frozen=True, kw_only=True):
    classes: Annotated[tuple[Centre, ...], msgspec.Meta(min_length=1, max_length=65535)]
    history: tuple[Iteration, ...] = ()

    def __post_init__(self) -> None:
        for number, entry in enumerate(self.classes):
            if len(entry.centre) != self.channels:
                raise ValueError(f"`classes[{number}].centre` must be {self.channels} numbers")

    @classmethod
    def of(cls, method: Method, centres: np.ndarray, **fields: Any) -> CentreModel:
        classes = tuple(
            Centre(label=label, name=f"cluster {label}", colour=colour_of(row), centre=tuple(row))
            for label, row in enumerate(centres.tolist())
        )
        return cls(method=method, channels=centres.shape[1], classes=classes, **fields)

    @property
    def centres(self) -> np.ndarray:
        return np.array([entry.centre for entry in self.classes], float)

    @property
    def iterations(self) -> int:
        return len(self.history)

    def demand(self, header: Header) -> Demand:
        return labelling_demand(header).but(label_bytes=self.dtype.itemsize)

    def labeller(self) -> Callable[[Tile], np.ndarray]:
        return ByColour(partial(nearest, self.centres), self.labels)


def nearest(centres: np.ndarray, values: np.ndarray) -> np.ndarray:
    from streamseg.methods import centre_kernel

    found = np.empty(len(values), np.uint16)
    centre_kernel.nearest(values, frozen(centres), found)
    return found


def dark_to_light(centres: np.ndarray) -> np.ndarray:
    # Rounded, so that the order of adding cannot decide between equally bright centres.
    return centres[np.lexsort((*centres.T[::-1], centres.sum(axis=1).round(9)))]


def iterate(
    points: Points, centres: np.ndarray, adjust: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, tuple[Iteration, ...]]:
    """Move each centre to the mean of its pixels and `adjust` them, until nothing changes."""
    history: list[Iteration] = []
    while len(history) < MOST_ITERATIONS:
        (sums,) = points.sum(f"iteration {len(history) + 1}", partial(_member_sums, centres))
        used = sums[:, -1] > 0
        means = sums[used, :-1] / (257.0 * sums[used, -1:])
        movement = np.sqrt(((means - centres[used]) ** 2).mean(axis=1)).max()
        before, centres = centres, dark_to_light(adjust(dark_to_light(means)))
        history.append(Iteration(clusters=len(centres), movement=round(float(movement), 6)))
        if np.array_equal(before, centres):
            break
    return centres, tuple(history)


def _member_sums(centres: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Totals:
    from streamseg.methods import centre_kernel

    sums = np.zeros((len(centres), centres.shape[1] + 1), np.int64)
    centre_kernel.accumulate(values, weights, nearest(centres, values), sums)
    sums[:, :-1] *= 257 // steps_per_level(values)
    return (sums,)
