"""Models in which a pixel belongs to its nearest centre."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import msgspec
import numpy as np

from streamseg.clustering.centres.by_colour import ByColour, labelling_demand
from streamseg.clustering.centres.nearest import nearest
from streamseg.engine.plan import Demand
from streamseg.engine.tile_pass import Tile
from streamseg.readers import Header
from streamseg.segmenter import Class, Level, Model, ModelPart

QUICK_CENTRES = 24


class Centre(Class, frozen=True, kw_only=True):
    centre: tuple[Level, ...]
    # The pixels that it was learned from, each counted by its membership and weight.
    mass: Annotated[float, msgspec.Meta(gt=0, le=1e18)] = 1.0


class Iteration(ModelPart, frozen=True, kw_only=True):
    """One step over every pixel."""

    clusters: int
    movement: float  # of the centre that moved furthest, in levels
    objective: float  # for each pixel, at the centres that the step began with
    rehearsals: int = 0  # steps on the sample that came before it


class CentreModel(Model, frozen=True, kw_only=True):
    classes: Annotated[tuple[Centre, ...], msgspec.Meta(min_length=1, max_length=65535)]
    iterations: int = 0
    objective: float | None = None
    history: tuple[Iteration, ...] = ()

    def __post_init__(self) -> None:
        for number, entry in enumerate(self.classes):
            if len(entry.centre) != self.channels:
                raise ValueError(f"`classes[{number}].centre` must be {self.channels} numbers")

    @property
    def centres(self) -> np.ndarray:
        return np.array([entry.centre for entry in self.classes], float)

    @property
    def known_colours(self) -> np.ndarray:
        return self.centres

    @property
    def masses(self) -> np.ndarray:
        return np.array([entry.mass for entry in self.classes], float)

    @property
    def covariances(self) -> np.ndarray:
        """An empty matrix for each class: only a mixture has any."""
        return np.zeros((len(self.classes), 0, 0))

    @property
    def figures(self) -> dict[str, Any]:
        return {"iterations": self.iterations, "objective": self.objective}

    @property
    def is_quick(self) -> bool:
        """Whether deciding a pixel beats looking it up in a table that outgrows the cache."""
        return self.channels > 1 and len(self.classes) <= QUICK_CENTRES

    def demand(self, header: Header) -> Demand:
        return labelling_demand(header).but(label_bytes=self.dtype.itemsize)

    def labeller(self) -> Callable[[Tile], np.ndarray]:
        decide = partial(nearest, self.centres, labels=self.labels)
        return ByColour(decide, self.dtype, self.is_quick)


def dark_to_light(centres: np.ndarray) -> np.ndarray:
    """The order of the centres by brightness."""
    # Rounded, so that the order of adding cannot decide between equally bright centres.
    return np.lexsort((*centres.T[::-1], centres.sum(axis=1).round(9)))
