"""The methods that the two papers compare with. Each is a membership, a weight and a stop."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from streamseg.clustering.centres import starts
from streamseg.clustering.centres.akm import frame_parameter, gap_parameter
from streamseg.clustering.centres.by_colour import labelling_demand
from streamseg.clustering.centres.clusters import Clusters
from streamseg.clustering.centres.loop import STOP_AT_REST, CentreMethod, Summing
from streamseg.clustering.centres.model import CentreModel
from streamseg.clustering.centres.moments import soft_demand, soft_moments
from streamseg.clustering.centres.points import Points
from streamseg.clustering.centres.sample import sampling_demand
from streamseg.clustering.centres.seeds import MOST_SEEDS, seeding_demand
from streamseg.clustering.centres.survey import Survey, survey, survey_demand
from streamseg.engine.plan import Demand
from streamseg.engine.tile_pass import Images
from streamseg.errors import UsageError
from streamseg.parameters import parameter
from streamseg.readers import Header

CLUSTERS = 5
AT_REST = 0.01  # levels
HALF_LEVEL = 0.5


def _init_parameter(default: str) -> Any:
    return parameter(default, "Seeds", choices=("k-means++", "random", "frames", "parts"))


@dataclass(frozen=True)
class Baseline(CentreMethod):
    """A method that is told how many clusters to find."""

    clusters: int | None = parameter(
        None,
        f"How many to find (K)  [default: {CLUSTERS}, or all the seeds of --init frames]",
        kind=int,
        least=1,
        most=MOST_SEEDS,
    )
    _: KW_ONLY
    seed: int = parameter(0, "Seed of the random draws", least=0)
    init: str = _init_parameter("k-means++")
    tolerance: float = parameter(AT_REST, STOP_AT_REST, least=0)
    frame: int = frame_parameter()
    gap: float = gap_parameter("Least distance between the seeds of --init frames")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.seeds and self.clusters not in (None, len(self.seeds)):
            raise UsageError(f"clusters is {self.clusters}, but there are {len(self.seeds)} seeds")

    def demand(self, header: Header) -> Demand:
        surveying = sampling_demand(header) + survey_demand(header)
        if self.init == "frames":
            surveying += seeding_demand(header, self.frame)
        # Until the frames have been read, only the gap limits how many seeds they give.
        spaced = (2 + int(255 / max(self.gap, 1))) ** min(header.channels, 3)
        most = self._wanted or min(spaced, MOST_SEEDS)
        summing = soft_demand(most, header.channels, self.has_covariances)
        searching = Demand(pixel_bytes=24 + 4 * header.channels)
        return (surveying + summing) | labelling_demand(header) | searching.but(passes=0)

    def fit(self, images: Images, start: CentreModel | None = None) -> CentreModel:
        clusters = self.first_clusters(images.channels, start)
        uses_frames = self.init == "frames" and not self.seeds
        frames = (self.frame, self.gap) if uses_frames else None
        found = survey(images, clusters.centres, frames, sampled=True)
        assert found.sample
        known, offered = np.split(found.seeds, [len(clusters.centres)])
        missing = (self._wanted or len(found.seeds)) - len(known)
        if 0 < missing < len(found.sample.values):  # Else every colour can have its own seed.
            if self.init == "parts" and not len(known):
                offered = starts.part_means(found.sample, missing)
            offered = starts.evenly_chosen(offered, missing)
            clusters, missing = clusters.with_seeds(offered), missing - len(offered)
        return self.learned(found, self.refilled(clusters, missing, found))

    def refilled(self, moved: Clusters, lost: int, found: Survey) -> Clusters:
        """A new seed for each cluster that is lacking, as far as there are colours for them."""
        if lost <= 0:
            return moved
        assert found.sample
        count = len(moved.centres) + lost
        seeds = starts.drawn(found.sample, moved.centres, count, self.seed, self.init != "random")
        return moved.with_seeds(starts.furthest(found.points, seeds, count)[len(moved.centres) :])

    @property
    def _wanted(self) -> int | None:
        if self.seeds:
            return len(self.seeds)
        return self.clusters or (None if self.init == "frames" else CLUSTERS)


@dataclass(frozen=True)
class KMeans(Baseline):
    """Lloyd's k-means."""

    name: ClassVar[str] = "kmeans"


@dataclass(frozen=True, kw_only=True)
class EarlyStop(Baseline):
    """K-means that stops once the squared error hardly falls."""

    name: ClassVar[str] = "early-stop"

    tolerance: float = parameter(1e-3, "Stop once the error falls by a smaller share", least=0)

    def has_converged(self, shift: float, before: float, objective: float, slack: float) -> bool:
        return shift <= AT_REST * slack or objective >= before * (1 - self.tolerance * slack)


@dataclass(frozen=True, kw_only=True)
class MKM(Baseline):
    """Modified k-means, reconstructed: a Weiszfeld step towards each cluster's geometric median."""

    name: ClassVar[str] = "mkm"
    kernel_sets: ClassVar[int] = 1

    init: str = _init_parameter("parts")

    def summing(self, points: Points) -> Summing:
        # A centre on a pixel's colour would otherwise be held there by an infinite weight.
        return lambda clusters: soft_moments(points, "median_sums", clusters.centres, HALF_LEVEL)


@dataclass(frozen=True)
class FCM(Baseline):
    """Fuzzy c-means with m = 2."""

    name: ClassVar[str] = "fcm"
    kernel_sets: ClassVar[int] = 1

    def summing(self, points: Points) -> Summing:
        return lambda clusters: soft_moments(points, "harmonic_sums", clusters.centres, 2.0)


@dataclass(frozen=True, kw_only=True)
class KHM(Baseline):
    """K-harmonic means."""

    name: ClassVar[str] = "khm"
    kernel_sets: ClassVar[int] = 1

    power: float = parameter(3.5, "Exponent of the distances (p)", least=2, most=4)

    @property
    def stride(self) -> float:
        # A whole step overshoots by up to p − 2 times the error, which diverges past p = 3.
        return 2 / self.power

    def summing(self, points: Points) -> Summing:
        return lambda clusters: soft_moments(points, "harmonic_sums", clusters.centres, self.power)
