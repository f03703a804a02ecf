"""Adaptive k-means: Bin Samma and Abdul Salam, "Adaptation of K-Means Algorithm for Image
Segmentation"."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamseg.engine.plan import Demand
from streamseg.engine.scan import Images
from streamseg.errors import InputError
from streamseg.methods.base import Method, Model
from streamseg.methods.by_colour import labelling_demand
from streamseg.methods.centres import CentreModel, dark_to_light, iterate
from streamseg.methods.colours import counting_demand
from streamseg.methods.points import survey
from streamseg.methods.seeds import seeding_demand
from streamseg.parameters import parameter
from streamseg.sources import Header


@dataclass(frozen=True)
class AKM(Method):
    """Adaptive k-means, which finds the number of clusters itself."""

    name: ClassVar[str] = "akm"
    model_type: ClassVar[type[Model]] = CentreModel

    frame: int = parameter(10, "Side of the frames that give seeds (F)", least=1, most=1 << 20)
    gap: float = parameter(25.0, "Least distance between centres (V), 0–255", least=0, most=255)
    merge: str = parameter(
        "gap", "Merge centres within the gap, or within their mean", choices=("gap", "mean")
    )

    def demand(self, header: Header) -> Demand:
        surveying = seeding_demand(header, self.frame) + counting_demand(header)
        return surveying | labelling_demand(header)

    def fit(self, images: Images, start: CentreModel | None = None) -> CentreModel:
        known = start.centres if start else np.zeros((0, images.channels))
        points, seeds = survey(images, self.frame, self.gap, known)
        if not len(seeds):
            raise InputError(f"{images.name} has no valid pixel")
        centres, history = iterate(points, dark_to_light(seeds), self._merged)
        return CentreModel.of(self, centres, history=history)

    def _merged(self, centres: np.ndarray) -> np.ndarray:
        return merge_close(centres, self.gap if self.merge == "gap" else float(centres.mean()))


def merge_close(centres: np.ndarray, gap: float) -> np.ndarray:
    """In order, each centre not yet merged joins the next such within `gap`, at their average."""
    free, merged = np.ones(len(centres), bool), []
    for number, centre in enumerate(centres):
        if free[number]:
            free[number] = False
            close = free & (((centres - centre) ** 2).mean(axis=1) <= gap**2 + 1e-9)
            partner = close.argmax() if close.any() else number
            free[partner] = False
            merged.append((centre + centres[partner]) / 2)
    return np.array(merged)
