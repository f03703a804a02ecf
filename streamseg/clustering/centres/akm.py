"""Adaptive k-means: Bin Samma and Abdul Salam, "Adaptation of K-Means Algorithm for Image
Segmentation"."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from streamseg.clustering.centres.by_colour import labelling_demand
from streamseg.clustering.centres.clusters import Clusters
from streamseg.clustering.centres.loop import CentreMethod
from streamseg.clustering.centres.model import CentreModel
from streamseg.clustering.centres.seeds import seeding_demand
from streamseg.clustering.centres.survey import survey, survey_demand
from streamseg.engine.plan import Demand
from streamseg.engine.tile_pass import Images
from streamseg.parameters import parameter
from streamseg.readers import Header


def frame_parameter() -> Any:
    return parameter(10, "Side of the frames that give seeds (F)", least=1, most=1 << 20)


def gap_parameter(help: str) -> Any:
    return parameter(25.0, f"{help} (V), 0–255", least=0, most=255)


@dataclass(frozen=True)
class AKM(CentreMethod):
    """Adaptive k-means, which finds the number of clusters itself."""

    name: ClassVar[str] = "akm"

    frame: int = frame_parameter()
    gap: float = gap_parameter("Least distance between centres")
    merge: str = parameter(
        "gap", "Merge centres within the gap, or within their mean", choices=("gap", "mean")
    )

    def demand(self, header: Header) -> Demand:
        surveying = seeding_demand(header, self.frame) + survey_demand(header)
        return surveying | labelling_demand(header)

    def fit(self, images: Images, start: CentreModel | None = None) -> CentreModel:
        clusters = self.first_clusters(images.channels, start)
        frames = None if self.seeds and not start else (self.frame, self.gap)
        found = survey(images, clusters.centres, frames, sampled=False)
        new_seeds = found.seeds[len(clusters.centres) :]
        return self.learned(found, clusters.with_seeds(new_seeds).sorted())

    def merged(self, moved: Clusters) -> Clusters:
        moved = moved.sorted()
        gap = self.gap if self.merge == "gap" else float(moved.centres.mean())
        return moved.merged(*_pairs(moved.centres, gap)).sorted()


def _pairs(centres: np.ndarray, gap: float) -> np.ndarray:
    """The firsts and their partners. In order, each free centre takes the next within `gap`.

    Where none is that close, a centre is its own partner.
    """
    free, pairs = np.ones(len(centres), bool), []
    for number, centre in enumerate(centres):
        if free[number]:
            free[number] = False
            close = free & (((centres - centre) ** 2).mean(axis=1) <= gap**2 + 1e-9)
            partner = close.argmax() if close.any() else number
            free[partner] = False
            pairs.append((number, partner))
    return np.array(pairs, int).reshape(-1, 2).T
