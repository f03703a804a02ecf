"""A mixture of Gaussians with full covariances, fitted by expectation maximisation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar

import msgspec
import numpy as np

from streamseg.clustering.centres.baselines import Baseline
from streamseg.clustering.centres.by_colour import ByColour
from streamseg.clustering.centres.clusters import Clusters
from streamseg.clustering.centres.loop import Summing
from streamseg.clustering.centres.model import Centre, CentreModel
from streamseg.clustering.centres.moments import Moments, soft_moments
from streamseg.clustering.centres.points import Points
from streamseg.clustering.centres.sample import in_steps
from streamseg.engine.levels import frozen
from streamseg.engine.plan import Demand
from streamseg.engine.tile_pass import Tile
from streamseg.parameters import parameter
from streamseg.readers import Header

SEED_DEVIATIONS = 4  # between a seed and the nearest other centre
Covariance = Annotated[float, msgspec.Meta(ge=-(255**2), le=255**2)]


class Component(Centre, frozen=True, kw_only=True):
    covariance: tuple[tuple[Covariance, ...], ...]  # in squared levels, without the floor


class MixtureModel(CentreModel, frozen=True, kw_only=True):
    """A pixel belongs to the component with the highest posterior."""

    classes: Annotated[tuple[Component, ...], msgspec.Meta(min_length=1, max_length=65535)]

    def __post_init__(self) -> None:
        super().__post_init__()
        for number, entry in enumerate(self.classes):
            if [len(row) for row in entry.covariance] != [side := self.channels] * side:
                raise ValueError(f"`classes[{number}].covariance` must be {side} × {side} numbers")

    @property
    def covariances(self) -> np.ndarray:
        return np.array([entry.covariance for entry in self.classes], float)

    def demand(self, header: Header) -> Demand:
        widening = Demand(pixel_bytes=2 * header.channels, worker_bytes=2048 * len(self.classes))
        return super().demand(header) + widening

    def labeller(self) -> Callable[[Tile], np.ndarray]:
        shapes = _shapes(self.masses, self.covariances, self.method.variance_floor)
        decide = partial(_likeliest, self.centres, *shapes, self.labels)
        return ByColour(decide, self.dtype, is_quick=False)


@dataclass(frozen=True, kw_only=True)
class EM(Baseline):
    """Expectation maximisation of a mixture of Gaussians."""

    name: ClassVar[str] = "em"
    model_type: ClassVar[type[CentreModel]] = MixtureModel
    kernel_sets: ClassVar[int] = 1
    has_covariances: ClassVar[bool] = True

    tolerance: float = parameter(1e-4, "Stop once the mean log likelihood changes less", least=0)
    variance_floor: float = parameter(
        1.0, "Added to every variance, in squared levels", least=1e-3, most=255**2
    )

    def summing(self, points: Points) -> Summing:
        return partial(self._moments, points)

    def _moments(self, points: Points, clusters: Clusters) -> Moments:
        centres, masses, covariances = clusters[:3]
        if len(seeds := np.flatnonzero(masses == 0)):
            # A seed starts as an average share, and round, with a size that suits its neighbour.
            masses, covariances = masses.copy(), covariances.copy()
            masses[seeds] = masses.sum() / (len(masses) - len(seeds)) if masses.any() else 1
            for seed in seeds:
                squares = np.delete(((centres - centres[seed]) ** 2).sum(axis=1), seed)
                variance = squares.min(initial=255**2) / SEED_DEVIATIONS**2
                covariances[seed] = variance * np.eye(centres.shape[1])
        shapes = _shapes(masses, covariances, self.variance_floor)
        return soft_moments(points, "mixture_sums", centres, *shapes, products=True)

    def has_converged(self, shift: float, before: float, objective: float, slack: float) -> bool:
        return abs(before - objective) <= self.tolerance * slack

    def classes_of(self, clusters: Clusters) -> tuple[Centre, ...]:
        return tuple(
            Component(**fields, covariance=tuple(map(tuple, matrix)))
            for fields, matrix in zip(
                clusters.classes(), clusters.covariances.tolist(), strict=True
            )
        )


def _shapes(
    masses: np.ndarray, covariances: np.ndarray, floor: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each component, the triangle that whitens it and the log of share × its top density."""
    # Editing, or a rehearsal's correction, can leave a variance below 0.
    variances, axes = np.linalg.eigh(covariances)
    variances = np.maximum(variances, 0) + floor
    whitening = np.linalg.inv(np.linalg.cholesky(axes * variances[:, None] @ axes.mT))
    peaks = np.log(masses) - np.log(masses.sum()) - np.log(2 * np.pi * variances).sum(axis=1) / 2
    return np.ascontiguousarray(whitening), peaks


def _likeliest(
    centres: np.ndarray,
    whitening: np.ndarray,
    peaks: np.ndarray,
    labels: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    from streamseg.clustering.centres.soft_kernel import likeliest

    found = np.zeros(len(values), np.uint16)
    likeliest(in_steps(values), frozen(centres), whitening, peaks, found)
    return labels.take(found)
