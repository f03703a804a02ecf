"""Clusters while they are being learned, and what they inherit from an earlier model."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from streamseg.clustering.centres.model import CentreModel, dark_to_light
from streamseg.segmenter import colour_of


class Clusters(NamedTuple):
    """Their moments are one row each: the mass, the sums of values, and any sums of products."""

    centres: np.ndarray
    masses: np.ndarray  # 0 for a seed
    covariances: np.ndarray  # empty matrices, except in a mixture
    merge_map: np.ndarray  # for each class of `earlier`, the cluster that it has become part of
    earlier: CentreModel | None

    @classmethod
    def of(cls, model: CentreModel | None, channels: int, has_covariances: bool) -> Clusters:
        if model:
            merge_map = np.arange(len(model.classes))
            return cls(model.centres, model.masses, model.covariances, merge_map, model)
        covariances = np.zeros((0, *[channels * has_covariances] * 2))
        return cls(np.zeros((0, channels)), np.zeros(0), covariances, np.zeros(0, int), None)

    def with_seeds(self, seeds: np.ndarray) -> Clusters:
        return self._replace(
            centres=np.concatenate([self.centres, seeds]),
            masses=np.pad(self.masses, (0, len(seeds))),
            covariances=np.pad(self.covariances, ((0, len(seeds)), (0, 0), (0, 0))),
        )

    def taken(self, rows: np.ndarray) -> Clusters:
        """These clusters in this order. They must include all that `merge_map` names."""
        places = np.zeros(len(self.centres), int)
        places[rows] = np.arange(len(rows))
        centres, masses, covariances = self.centres[rows], self.masses[rows], self.covariances[rows]
        return Clusters(centres, masses, covariances, places[self.merge_map], self.earlier)

    def merged(self, firsts: np.ndarray, partners: np.ndarray) -> Clusters:
        """One cluster for each pair, at its plain average. One that stays alone is its partner."""
        leaders = np.arange(len(self.centres))
        leaders[partners] = firsts
        masses = np.bincount(leaders, self.masses, len(leaders))
        joined = self._replace(masses=masses, merge_map=leaders[self.merge_map]).taken(firsts)
        return joined._replace(centres=(self.centres[firsts] + self.centres[partners]) / 2)

    def sorted(self) -> Clusters:
        return self.taken(dark_to_light(self.centres))

    def shift_to(self, centres: np.ndarray) -> float:
        """How far any centre is from its counterpart, as the RMS of its channels."""
        if centres.shape != self.centres.shape:
            return np.inf
        return float(np.sqrt(((centres - self.centres) ** 2).mean(axis=1)).max())

    def moved(self, moments: np.ndarray, stride: float) -> tuple[Clusters, float]:
        """The clusters of these moments and the earlier model's, and how far any centre moved.

        Empty ones are dropped. A `stride` under 1 takes the centres only that share of the way.
        """
        moments = moments.copy()
        if self.earlier:
            np.add.at(moments, self.merge_map, _moments_of(self.earlier))
        used = np.flatnonzero(moments[:, 0] > 0)
        kept, masses = self.taken(used), moments[used, 0]
        centres, products = np.hsplit(moments[used, 1:] / masses[:, None], [self.centres.shape[1]])
        shape = kept.covariances.shape
        covariances = products.reshape(shape) - _squares(centres, shape[-1])
        centres = np.clip(centres + (1 - stride) * (kept.centres - centres), 0, 255)
        moved = kept._replace(centres=centres, masses=masses, covariances=covariances)
        return moved, kept.shift_to(centres)

    def classes(self) -> Iterator[dict[str, Any]]:
        """The fields of each class. One merged from several is named after the heaviest."""
        earlier = self.earlier.classes if self.earlier else ()
        pairs = sorted(zip(self.merge_map, earlier, strict=True), key=lambda pair: pair[1].mass)
        namesakes = dict(pairs)
        unused = itertools.count(max((entry.label for entry in earlier), default=-1) + 1)
        for number, centre in enumerate(self.centres.tolist()):
            if entry := namesakes.get(number):
                label, name, colour = entry.label, entry.name, entry.colour
            else:
                label = next(unused)
                name, colour = f"cluster {label}", colour_of(centre)
            learned = {"centre": tuple(centre), "mass": float(self.masses[number])}
            yield {"label": label, "name": name, "colour": colour} | learned


def _moments_of(model: CentreModel) -> np.ndarray:
    centres, covariances = model.centres, model.covariances
    products = (covariances + _squares(centres, covariances.shape[1])).reshape(len(centres), -1)
    return model.masses[:, None] * np.hstack([np.ones((len(centres), 1)), centres, products])


def _squares(centres: np.ndarray, side: int) -> np.ndarray:
    return centres[:, :side, None] * centres[:, None, :side]
