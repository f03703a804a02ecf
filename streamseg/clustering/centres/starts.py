"""The baselines' seeds. They come from the sample, so no tiling or budget can change them."""

from __future__ import annotations

import math
import random
from functools import partial

import numpy as np

from streamseg.clustering.centres.nearest import nearest
from streamseg.clustering.centres.points import Colours, Points
from streamseg.store.checkpoints import Totals

SAME = 1e-8  # squared levels; a colour this near a seed is that seed
NOWHERE = 1e12  # the squared distance to a seed when there is none


def drawn(sample: Colours, seeds: np.ndarray, count: int, seed: int, spread: bool) -> np.ndarray:
    """`seeds`, and then other colours up to `count`, while the sample has any.

    Every pixel has the same chance (Forgy). With `spread` it is greedy k-means++: chances go as the
    squared distance from the seeds so far, and of a few draws the one that helps most is kept.
    """
    chance = random.Random(seed).random  # Python promises this stream; NumPy does not.
    distances = _distances(seeds, sample.values)
    while len(seeds) < count and distances.any():
        logits = np.cumsum(sample.counts * (distances if spread else distances > 0))
        trials = 2 + int(math.log(count)) if spread and len(seeds) else 1
        rows = logits.searchsorted([(1 - chance()) * logits[-1] for _ in range(trials)])
        candidates = (sample.values[row, None] / 257 for row in rows)
        tried = ((new, np.minimum(distances, _distances(new, sample.values))) for new in candidates)
        best, distances = min(tried, key=lambda trial: (sample.counts * trial[1]).sum())
        seeds = np.concatenate([seeds, best])
    return seeds


def part_means(sample: Colours, count: int) -> np.ndarray:
    """The distinct means of equal parts of the pixels, taken from dark to light."""
    order = np.argsort(sample.values.sum(axis=1), kind="stable")
    counts = sample.counts[order]
    edges = np.unique(np.arange(count + 1) * sample.pixels // count)
    ranks = np.append(0, counts.cumsum())
    sums = (np.append(0, (counts * row[order]).cumsum()) for row in sample.values.T)
    means = np.array([np.diff(np.interp(edges, ranks, row)) / np.diff(edges) for row in sums])
    return np.unique((means.T / 257).round(6), axis=0)


def evenly_chosen(seeds: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of the seeds, from the first to the last."""
    return seeds[np.linspace(0, len(seeds) - 1, min(count, len(seeds))).round().astype(int)]


def furthest(points: Points, seeds: np.ndarray, count: int) -> np.ndarray:
    """`seeds`, and then up to `count` the colour furthest from them, while there is any other.

    This looks at every pixel, and so finds colours that are too rare for the sample.
    """
    while len(seeds) < count:
        (found,) = points.sum("searching", partial(_furthest_row, seeds), _further)
        if not found[0]:
            break
        seeds = np.concatenate([seeds, found[None, 1:] / 257])
    return seeds


def _distances(seeds: np.ndarray, values: np.ndarray) -> np.ndarray:
    from streamseg.clustering.centres.centre_kernel import distances_to

    distances = np.full(len(values), NOWHERE)
    if len(seeds):
        found = nearest(seeds, values)
        distances_to(values, seeds, found, distances)
        distances[distances < SAME] = 0
    return distances


def _furthest_row(seeds: np.ndarray, values: np.ndarray, _: np.ndarray) -> Totals:
    """The distance and then the colour. Of equally distant colours, it is the greatest."""
    distances = _distances(seeds, values)
    if not distances.any():
        return (np.zeros(1 + seeds.shape[1]),)
    tied = values[distances == distances.max()]
    return (np.append(distances.max(), tied[np.lexsort(tied.T[::-1])[-1]]),)


def _further(first: Totals, second: Totals) -> Totals:
    return max(first, second, key=lambda totals: totals[0].tolist())
