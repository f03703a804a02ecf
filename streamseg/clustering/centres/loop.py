"""The one loop of every centre method: each centre moves to a weighted mean of the pixels."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np

from streamseg.clustering.centres.clusters import Clusters
from streamseg.clustering.centres.members import Members
from streamseg.clustering.centres.model import Centre, CentreModel, Iteration
from streamseg.clustering.centres.moments import Moments
from streamseg.clustering.centres.points import Points
from streamseg.clustering.centres.seeds import MOST_SEEDS
from streamseg.clustering.centres.survey import Survey
from streamseg.errors import UsageError
from streamseg.parameters import parameter
from streamseg.readers import Source
from streamseg.segmenter import Method

Summing = Callable[[Clusters], Moments]
STOP_AT_REST = "Stop once no centre moves further, in levels"
REHEARSED_ITERATIONS = 8  # Later ones are plain, so that they cannot fail to converge.
REHEARSAL_STRICTNESS = 4  # leaves room within the tolerance for the sample's own error


@dataclass(frozen=True, kw_only=True)
class CentreMethod(Method):
    """A method is its `summing`, its `has_converged`, and what it does after each step."""

    model_type: ClassVar[type[CentreModel]] = CentreModel
    has_covariances: ClassVar[bool] = False

    tolerance: float = parameter(0.0, STOP_AT_REST, least=0)
    max_iterations: int = parameter(300, "The most iterations", least=1, most=100_000)
    seeds: Any = field(default=None, hash=False)  # the first centres, in levels; only in Python

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.seeds is not None:
            object.__setattr__(self, "seeds", _checked_seeds(self.seeds))

    def check(self, source: Source) -> None:
        if self.seeds and len(self.seeds[0]) != source.header.channels:
            raise UsageError(
                f"{source.name} has {source.header.channels} channel(s), "
                f"but each seed has {len(self.seeds[0])}"
            )

    @property
    def stride(self) -> float:
        """The share of the way to the weighted mean that a centre moves."""
        return 1.0

    def summing(self, points: Points) -> Summing:
        """Sums the points by membership and weight. By default, each is its nearest centre's."""
        return Members(points, lambda clusters, sums: self.merged(clusters.moved(sums, 1)[0]))

    def has_converged(self, shift: float, before: float, objective: float, slack: float) -> bool:
        """From how far any centre moved, and the last two objectives. `slack` scales tolerances."""
        return shift <= self.tolerance * slack

    def merged(self, moved: Clusters) -> Clusters:
        """The clusters after a step, with any that have come too close joined."""
        return moved

    def refilled(self, moved: Clusters, lost: int, found: Survey) -> Clusters:
        """The clusters after a step in which `lost` of them became empty."""
        return moved

    def first_clusters(self, channels: int, start: CentreModel | None) -> Clusters:
        """Those of the model to continue, else the seeds given, else none yet."""
        clusters = Clusters.of(start, channels, self.has_covariances)
        return clusters.with_seeds(np.array(self.seeds)) if self.seeds and not start else clusters

    def classes_of(self, clusters: Clusters) -> tuple[Centre, ...]:
        return tuple(Centre(**fields) for fields in clusters.classes())

    def learned(self, found: Survey, clusters: Clusters) -> CentreModel:
        clusters, history = iterate(self, found, clusters)
        return self.model_type(
            method=self,
            channels=clusters.centres.shape[1],
            classes=self.classes_of(clusters.sorted()),
            iterations=len(history),
            objective=history[-1].objective,
            history=history,
        )


def iterate(
    method: CentreMethod, found: Survey, clusters: Clusters
) -> tuple[Clusters, tuple[Iteration, ...]]:
    """Step over all the points until the method is content.

    Where a sample was drawn, most of the way is first gone on that. Each full step also shows how
    wrong the sample's sums are near the present centres, which corrects the next rehearsal.
    """
    points, sample = found.points, found.sample
    sum_all, estimate = method.summing(points), None
    if sample and sample.pixels and sample is not points:
        estimate = partial(_scaled, method.summing(sample), points.pixels / sample.pixels)
    history: list[Iteration] = []
    error, before = np.zeros(1), math.inf
    while True:
        rehearsals = 0
        if estimate and len(history) < REHEARSED_ITERATIONS:
            clusters, rehearsals = _rehearse(method, estimate, clusters, error)
        moments, objective = sum_all(clusters)
        moved, movement = clusters.moved(moments, method.stride)
        lost = len(clusters.centres) - len(moved.centres)
        after = method.merged(method.refilled(moved, lost, found))
        history.append(
            Iteration(
                clusters=len(after.centres),
                movement=round(movement, 6),
                objective=objective,
                rehearsals=rehearsals,
            )
        )
        shift = clusters.shift_to(after.centres)
        is_last = len(history) == method.max_iterations
        if is_last or method.has_converged(shift, before, objective, 1):
            # A seed that has just been added has learned nothing.
            return after.taken(np.flatnonzero(after.masses)), tuple(history)
        if lost:
            estimate = None  # The error is for clusters that are no longer these.
        if estimate and len(history) < REHEARSED_ITERATIONS:
            error = moments - estimate(clusters).sums
        clusters, before = after, objective


def _rehearse(
    method: CentreMethod, estimate: Summing, clusters: Clusters, error: np.ndarray
) -> tuple[Clusters, int]:
    before = math.inf
    for steps in range(method.max_iterations):
        moments, objective = estimate(clusters)
        moved, shift = clusters.moved(moments + error, method.stride)
        if len(moved.centres) < len(clusters.centres):
            return clusters, steps  # One is too rare for the sample to speak for it.
        if method.has_converged(shift, before, objective, 1 / REHEARSAL_STRICTNESS):
            return moved, steps + 1
        clusters, before = moved, objective
    return clusters, method.max_iterations


def _scaled(summing: Summing, factor: float, clusters: Clusters) -> Moments:
    sums, objective = summing(clusters)
    return Moments(sums * factor, objective)


def _checked_seeds(seeds: Any) -> tuple[tuple[float, ...], ...]:
    try:
        rows = np.array(seeds, float)
    except (TypeError, ValueError):
        rows = np.zeros(0)
    rows = rows[:, None] if rows.ndim == 1 else rows
    is_table = rows.ndim == 2 and rows.size and len(rows) <= MOST_SEEDS
    if not is_table or not ((rows >= 0) & (rows <= 255)).all():
        raise UsageError(f"seeds must be 1 to {MOST_SEEDS} rows of levels from 0 to 255")
    return tuple(map(tuple, rows.tolist()))
