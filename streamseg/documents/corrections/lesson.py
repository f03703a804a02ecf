"""Which taught class a stroke is like, if any."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamseg.documents.corrections.darkness import Darkness
from streamseg.documents.corrections.painting import agreed, owners_of
from streamseg.documents.corrections.spots import (
    ACROSS,
    SPREADS,
    STRAIGHTNESS,
    STRENGTH,
    TRAITS,
    UP,
    Spots,
)
from streamseg.documents.page import NO_MARK
from streamseg.geometry import ceil_div
from streamseg.jit import kernel

# Distances count the spreads of a class.
NEAR = 3.5  # Only a mark this like an example is brought back.
FAR = 9.0  # A mark this unlike every example keeps the ink that was found for it,
FAR_FROM_PAPER = 5.0  # and is removed only if it is much nearer.
# Times the usual spreads, whatever a class's examples are. Any pen may draw a straight line.
NARROWEST_SPREADS, WIDEST_SPREAD = np.array([0.3, 0.5, 0.5, 0.3, 0.3, 1.5], np.float32), 2.5
# What is to be removed gets no benefit of the doubt, but strokes are wider where they meet.
PAPER_SPREADS = SPREADS * np.array([1, 1, 1, 1.7, 1, 1], np.float32)
# One pen's strokes are straight here and curved there, so shape alone makes no other kind of mark.
WRITING = np.array([1, 1, 1, 2, 1, 2], np.float32)
CROWD_SPREADS = SPREADS * np.array([1, 1, 1, 3, 1, 10], np.float32)
RULED = 0.9  # in straightness
MOST_RIVALS, MOST_SAMPLED = 24, 600
RIVAL_SHARE = 0.03  # of the sample; fewer odd spots are crossings and the ends of strokes
UNEXPLAINED, CROWD_SHARE = 0.2, 0.1  # of the marks like it; of the sample
EVEN_PRIOR = 1.0  # is added to each class's share, since a rare class matters as much as any
NATS = 2.0  # of likelihood count as one spread
SURE = 2.0  # A spot's neighbours outvote no more than this lead.
PALEST = 0.5  # of the faintest example; nothing paler is brought back
SPINE = 0.55  # of a taught stroke's depth; darker pixels of it are kept, which closes its gaps
EDGE_LOGIT = 8  # for each depth of a restored stroke, from its half


class Taught(NamedTuple):
    """A class, as it is recognised."""

    examples: np.ndarray  # rows of traits
    is_paper: bool
    restores: bool  # whether marks like it that were dropped are brought back

    def distances(self, traits: np.ndarray) -> np.ndarray:
        """To the nearest example, which says whether a mark can be of this class at all."""
        is_ruled = np.median(self.examples[:, STRAIGHTNESS]) > RULED
        spreads = PAPER_SPREADS if self.is_paper else self._spreads(1 if is_ruled else WRITING)
        return _nearest(traits, self.examples, 1 / spreads)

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
    log_priors: np.ndarray  # how common each is on this page
    kept_rivals: np.ndarray
    dropped_rivals: np.ndarray
    faintest: float  # the least depth of a dropped mark that could be brought back

    @classmethod
    def of(
        cls, classes: Sequence[Taught], kept: np.ndarray, dropped: np.ndarray, faintest: float
    ) -> Lesson:
        """`kept` and `dropped` are the traits of a sample of the page's spots."""
        inks = (taught.examples[:, STRENGTH].min() for taught in classes if taught.restores)
        faintest = max(faintest, PALEST * float(np.exp(min(inks, default=np.inf))))
        dropped = dropped[dropped[:, STRENGTH] > np.log(faintest)]
        rivals = _rivals(classes, kept), _rivals(classes, dropped)
        return cls(tuple(classes), _log_priors(classes, kept), *rivals, faintest)

    def applied(
        self, darkness: Darkness, logits: np.ndarray, may_return: np.ndarray, scale: int
    ) -> Painted:
        """`logits` rise on dropped marks of a taught ink."""
        spots = Spots.of(darkness, logits > 0, self.faintest, scale)
        classes = self._classes_of(spots)
        restores = np.array([False, *(taught.restores for taught in self.classes)])[classes]
        returns = restores & ~spots.is_kept & may_return[*spots.places.T]
        owners = owners_of(spots, spots.is_kept | returns, darkness.soft, logits > 0)
        edges = np.where(returns, np.float32(0.5), np.where(restores, np.float32(SPINE), np.inf))
        depths = np.exp(spots.traits[:, STRENGTH])
        return Painted(*_painted(owners, classes, edges, depths, darkness.soft, logits))

    def removed_share(self, kept: np.ndarray) -> float:
        """Of the darker half of a sample of kept spots, that which is taken for paper."""
        kept = thinned(kept, MOST_SAMPLED)
        dark = kept[np.argsort(kept[:, STRENGTH])[len(kept) // 2 :]]
        is_paper = np.array([False, *(taught.is_paper for taught in self.classes)])
        chosen = self._costs(dark, np.ones(len(dark), bool)).argmin(axis=1)
        return float(is_paper[chosen].sum() / max(len(dark), 1))

    def _classes_of(self, spots: Spots) -> np.ndarray:
        costs = self._costs(spots.traits, spots.is_kept)
        behind = costs - costs.min(axis=1, keepdims=True)
        lead = np.minimum(behind, SURE)
        return (agreed(spots, lead) + behind / (2 * SURE)).argmin(axis=1).astype(np.uint8)

    def _costs(self, traits: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
        """For each spot, that of leaving it as it is, and then that of each class."""
        costs = np.empty((len(traits), 1 + len(self.classes)), np.float32)
        for rivals, own in (self.kept_rivals, is_kept), (self.dropped_rivals, ~is_kept):
            costs[own, 0] = _nearest(traits[own], rivals, 1 / SPREADS)
        costs[:, 0] = np.minimum(costs[:, 0], np.where(is_kept, FAR, NEAR))
        distances = np.transpose([taught.distances(traits) for taught in self.classes])
        is_paper = np.array([taught.is_paper for taught in self.classes])
        distances[is_paper & (distances > FAR_FROM_PAPER)] = np.inf
        costs[:, 1:] = distances.min(axis=1, keepdims=True)
        if len(self.classes) > 1:
            likely = _log_likelihoods(self.classes, traits) + self.log_priors
            likely[np.isinf(distances)] = -np.inf
            costs[:, 1:] += (likely.max(axis=1, keepdims=True) - likely) / NATS
        return costs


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


def crowd_among(classes: Sequence[Taught], sample: np.ndarray) -> np.ndarray:
    """Examples of a common kind of mark that was not taught, but is near enough to be mistaken.

    Print is such a crowd for pencil. The page has far more of it than the examples account for.
    """
    sample = thinned(sample, MOST_SAMPLED)
    if not len(sample):
        return sample
    explained, is_near = np.zeros(len(sample)), np.zeros(len(sample), bool)
    density = _densities(sample, sample, gains := 1 / CROWD_SPREADS)
    for taught in classes:
        usual = _densities(own := taught.examples, sample, gains)
        share = np.quantile(usual / _densities(own, own, gains), 0.7)
        explained += share * _densities(sample, own, gains) / density
        # Among several classes, a sparse kind is more likely the untaught fringe of one of them.
        is_dense = density > np.median(usual) * (len(classes) > 1)
        is_near |= (taught.distances(sample) < NEAR) & is_dense
    crowd = sample[is_near & (explained < UNEXPLAINED)]
    if len(crowd):  # It is to be one ink.
        gaps = (crowd - typical(crowd, 1))[:, [ACROSS, UP]]
        crowd = crowd[np.hypot(*gaps.T) < NEAR * SPREADS[ACROSS]]
    return thinned(crowd, MOST_RIVALS) if len(crowd) > CROWD_SHARE * len(sample) else crowd[:0]


def _log_likelihoods(classes: Sequence[Taught], traits: np.ndarray) -> np.ndarray:
    return np.transpose([taught.log_likelihoods(traits) for taught in classes])


def _log_priors(classes: Sequence[Taught], sample: np.ndarray) -> np.ndarray:
    chosen = _log_likelihoods(classes, thinned(sample, MOST_SAMPLED)).argmax(axis=1)
    counts = np.bincount(chosen, minlength=len(classes))
    return np.log(counts / max(len(chosen), 1) + EVEN_PRIOR)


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
