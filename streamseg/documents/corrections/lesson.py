"""Which taught class a stroke is like, if any."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamseg.documents.corrections.darkness import Darkness
from streamseg.documents.corrections.painting import agreed, owners_of
from streamseg.documents.corrections.spots import SPREADS, STRENGTH, TRAITS, Spots
from streamseg.documents.page import NO_MARK
from streamseg.geometry import ceil_div
from streamseg.jit import kernel

# Distances count the spreads of a class.
NEAR = 3.5  # Only a mark this like an example is brought back.
FAR = 9.0  # A mark this unlike every example keeps the ink that was found for it,
FAR_FROM_PAPER = 5.0  # and is removed only if it is much nearer.
# Times the usual spreads, whatever a class's examples are. Any pen may draw a straight line.
NARROWEST_SPREADS, WIDEST_SPREAD = np.array([0.3, 0.5, 0.5, 0.3, 0.3, 1.5], np.float32), 2.5
MOST_RIVALS, MOST_SAMPLED = 24, 600
RIVAL_SHARE = 0.03  # of the sample; fewer odd spots are crossings and the ends of strokes
NATS = 2.0  # of likelihood count as one spread
SURE = 2.0  # A spot's neighbours outvote no more than this lead.
PALEST = 0.5  # of the faintest example; nothing paler is brought back
SPINE = 0.57  # of a taught stroke's depth; darker pixels of it are kept, which closes its gaps
EDGE_LOGIT = 8  # for each depth of a restored stroke, from its half


class Taught(NamedTuple):
    """A class, as it is recognised."""

    examples: np.ndarray  # rows of traits
    is_paper: bool

    def distances(self, traits: np.ndarray) -> np.ndarray:
        """To the nearest example, which says whether a mark can be of this class at all."""
        return _nearest(traits, self.examples, 1 / self._spreads(least=1))

    def log_likelihoods(self, traits: np.ndarray) -> np.ndarray:
        """These choose among classes. An even one, such as print, is the likelier where it fits."""
        spreads = self._spreads(NARROWEST_SPREADS)
        return np.log(_densities(traits, self.examples, 1 / spreads)) - np.log(spreads).sum()

    def _spreads(self, least: np.ndarray | int) -> np.ndarray:
        deviations = np.abs(self.examples - np.median(self.examples, axis=0)).mean(axis=0)
        return np.clip(deviations, least * SPREADS, WIDEST_SPREAD * SPREADS)


class Painted(NamedTuple):
    """The taught classes of a window."""

    classes: np.ndarray  # of each pixel, from 1, or 0
    is_core: np.ndarray  # whether it has half its stroke's depth, and so is no fringe

    def settle(self, logits: np.ndarray) -> None:
        """What a person has named is no longer in doubt, so it adds nothing to the page's risk."""
        np.copysign(NO_MARK, logits, out=logits, where=(self.classes > 0) & (logits != 0))

    def over(
        self, first: np.ndarray, bits: np.ndarray, found: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """What `inks.separate` gave, with these classes in place of the topmost inks.

        They are numbered on from the `found` inks.
        """
        return _over(self.classes, self.is_core, first, bits.astype(np.uint32), found)


class Lesson(NamedTuple):
    """The taught classes, and their rivals: the kinds of mark on this page that were not taught."""

    classes: tuple[Taught, ...]
    kept_rivals: np.ndarray
    dropped_rivals: np.ndarray
    faintest: float  # the least depth of a dropped mark that could be brought back

    @classmethod
    def of(
        cls, classes: Sequence[Taught], kept: np.ndarray, dropped: np.ndarray, faintest: float
    ) -> Lesson:
        """`kept` and `dropped` are the traits of a sample of the page's spots."""
        inks = (taught.examples[:, STRENGTH].min() for taught in classes if not taught.is_paper)
        faintest = max(faintest, PALEST * float(np.exp(min(inks, default=np.inf))))
        dropped = dropped[dropped[:, STRENGTH] > np.log(faintest)]
        return cls(tuple(classes), _rivals(classes, kept), _rivals(classes, dropped), faintest)

    def applied(
        self, darkness: Darkness, logits: np.ndarray, may_return: np.ndarray, scale: int
    ) -> Painted:
        """`logits` rise on dropped marks of a taught ink."""
        spots = Spots.of(darkness, logits > 0, self.faintest, scale)
        classes = self._classes_of(spots)
        is_ink = np.array([False, *(not taught.is_paper for taught in self.classes)])[classes]
        returns = is_ink & ~spots.is_kept & may_return[*spots.places.T]
        owners = owners_of(spots, spots.is_kept | returns, darkness.soft, logits > 0)
        edges = np.where(returns, np.float32(0.5), np.where(is_ink, np.float32(SPINE), np.inf))
        depths = np.exp(spots.traits[:, STRENGTH])
        return Painted(*_painted(owners, classes, edges, depths, darkness.soft, logits))

    def _classes_of(self, spots: Spots) -> np.ndarray:
        costs = np.empty((len(spots.traits), 1 + len(self.classes)), np.float32)
        for rivals, own in (self.kept_rivals, spots.is_kept), (self.dropped_rivals, ~spots.is_kept):
            costs[own, 0] = _nearest(spots.traits[own], rivals, 1 / SPREADS)
        costs[:, 0] = np.minimum(costs[:, 0], np.where(spots.is_kept, FAR, NEAR))
        distances = np.transpose([taught.distances(spots.traits) for taught in self.classes])
        is_paper = np.array([taught.is_paper for taught in self.classes])
        distances[is_paper & (distances > FAR_FROM_PAPER)] = np.inf
        costs[:, 1:] = distances.min(axis=1, keepdims=True)
        if len(self.classes) > 1:
            likely = np.transpose([taught.log_likelihoods(spots.traits) for taught in self.classes])
            likely[np.isinf(distances)] = -np.inf
            costs[:, 1:] += (likely.max(axis=1, keepdims=True) - likely) / NATS
        behind = costs - costs.min(axis=1, keepdims=True)
        lead = np.minimum(behind, SURE)
        return (agreed(spots, lead) + behind / (2 * SURE)).argmin(axis=1).astype(np.uint8)


def distances_between(traits: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Rows × other rows, in the usual spreads."""
    squares = sum(((traits[:, [k]] - others[:, k]) / SPREADS[k]) ** 2 for k in range(TRAITS))
    return np.sqrt(squares)


def thinned(traits: np.ndarray, most: int) -> np.ndarray:
    return np.ascontiguousarray(traits[:: ceil_div(len(traits), most) or 1])


def typical(traits: np.ndarray, most: int, least: float = 0, reach: float = NEAR) -> np.ndarray:
    """A few of the rows that stand for all: each has `least` or more within `reach` of it."""
    traits = thinned(traits, MOST_SAMPLED)
    distances = distances_between(traits, traits)
    near, chosen = distances < reach, list[int]()
    left = near.sum(axis=1) >= least
    while len(chosen) < most and left.any():
        chosen.append(int(((near & left).sum(axis=1) * left).argmax()))
        left &= distances[chosen[-1]] > reach / 2
    return traits[chosen]


def _rivals(classes: Sequence[Taught], sample: np.ndarray) -> np.ndarray:
    sample = thinned(sample, MOST_SAMPLED)
    untaught = np.min([taught.distances(sample) for taught in classes], axis=0) > NEAR
    return typical(sample[untaught], MOST_RIVALS, RIVAL_SHARE * len(sample))


@kernel
def _nearest(traits: np.ndarray, examples: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The distance from each row of `traits` to the nearest example."""
    distances = np.empty(len(traits), np.float32)
    for i in range(len(traits)):
        least = np.float32(np.inf)
        for j in range(len(examples)):
            total = np.float32(0)
            for k in range(TRAITS):
                total += ((traits[i, k] - examples[j, k]) * gains[k]) ** 2
            least = min(least, total)
        distances[i] = np.sqrt(least)
    return distances


@kernel
def _densities(traits: np.ndarray, examples: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The mean of a Student's t distribution, of six degrees of freedom, round each example."""
    densities = np.zeros(len(traits))
    for i in range(len(traits)):
        for j in range(len(examples)):
            total = np.float32(0)
            for k in range(TRAITS):
                total += ((traits[i, k] - examples[j, k]) * gains[k]) ** 2
            densities[i] += (6 / (6 + total)) ** 6
        densities[i] /= len(examples)
    return densities


@kernel
def _painted(
    owners: np.ndarray,
    classes: np.ndarray,
    edges: np.ndarray,
    depths: np.ndarray,
    soft: np.ndarray,
    logits: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    painted, is_core = np.zeros(owners.shape, np.uint8), np.zeros(owners.shape, np.bool_)
    for y in range(owners.shape[0]):
        for x in range(owners.shape[1]):
            spot = owners[y, x]
            if spot >= 0:
                share = soft[y, x] / depths[spot]
                painted[y, x], is_core[y, x] = classes[spot], share > 0.5
                logits[y, x] = max(logits[y, x], EDGE_LOGIT * (share - edges[spot]))
    return painted, is_core


@kernel
def _over(
    classes: np.ndarray, is_core: np.ndarray, first: np.ndarray, bits: np.ndarray, found: int
) -> tuple[np.ndarray, np.ndarray]:
    first = first.copy()
    for y in range(first.shape[0]):
        for x in range(first.shape[1]):
            if classes[y, x] and first[y, x]:
                number = found + classes[y, x]
                if bits[y, x] or is_core[y, x]:
                    bits[y, x] = bits[y, x] & ~(1 << first[y, x] - 1) | 1 << number - 1
                first[y, x] = number
    return first, bits
