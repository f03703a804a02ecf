"""Whether the marks of one colour are of two inks, as pencil and print or a pen and its ruling are.

One pen's marks run smoothly from faint to deep. Two inks leave a valley between them.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from streamseg.documents.inks.colour import BROWNING
from streamseg.documents.inks.marks import STEADY, strengths_of

FEWEST_MARKS = 30
LEAST_SPREAD = np.array([0.008, 0.008, 0.04])  # of one ink, in hue and in log depth
OUTLYING = 4  # deviations from the main cluster
DEPTH_GAP = 1.4  # One pen's peaks are nearer than this factor.
WINDOW = 0.25  # of the way from one cluster to the other, over which marks are counted
VALLEY, CHANCE = 0.35, 3.0  # A valley is under this share of its peak, by this many deviations.
HUE_SHIFT, HUE_TURN, COLOURED = 0.045, 0.03, 0.2
RESOLVED = 3.15  # σ of the blur: a line that is scanned narrower may be pale only for being thin
SOFT = 1.35  # Pale marks with edges this much softer than the others' show through from the back.


def shades_of(marks: np.ndarray, blur: float) -> list[np.ndarray]:
    """The marks, in one group for each ink."""
    steady, pooled = marks["alike"] >= STEADY, marks["pooled"]
    # In grey, strength would confound inks of all colours.
    if steady.sum() < 2 * FEWEST_MARKS or not marks["in_colour"].any():
        return [marks]
    # Correcting for blur parts a pale line from thin print, but may join it to a broad pen.
    for depths in (pooled["depth"], strengths_of(pooled, blur)):
        points = np.column_stack([pooled["hue"], np.log(depths)])
        for beyond in _splits(points, steady):
            gap = abs(
                np.median(points[beyond & steady, 2]) - np.median(points[~beyond & steady, 2])
            )
            pale, deep = sorted((beyond, ~beyond), key=lambda part: np.median(depths[part]))
            if _are_two_inks(marks[pale & steady], marks[deep & steady], np.exp(gap), blur):
                return [*shades_of(marks[~beyond], blur), *shades_of(marks[beyond], blur)]
    return [marks]


def _splits(points: np.ndarray, steady: np.ndarray) -> Iterator[np.ndarray]:
    """The points that lie beyond a valley, on the pale side of the main cluster or the deep one."""
    centre, whitening = _main_cluster(points[steady])
    offsets = np.einsum("ni,ij->nj", points - centre, whitening)
    outlying = steady & (np.linalg.norm(offsets, axis=1) > OUTLYING)
    for side in (outlying & (points[:, 2] < centre[2]), outlying & (points[:, 2] > centre[2])):
        if side.sum() >= FEWEST_MARKS:
            way = np.median(offsets[side], axis=0)
            along = (offsets * way).sum(axis=1) / (way**2).sum()
            if (valley := _valley(along[steady])) is not None:
                yield along > valley


def _main_cluster(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its centre, and the matrix that gives it unit spread."""
    depths = np.sort(points[:, 2])
    third = len(depths) // 3
    densest = (depths[third:] - depths[:-third]).argmin()
    inside = (points[:, 2] >= depths[densest]) & (points[:, 2] <= depths[densest + third])
    for _ in range(5):
        centre = points[inside].mean(axis=0)
        spread = np.cov(points[inside].T, bias=True) + np.diag(LEAST_SPREAD**2)
        whitening = np.linalg.cholesky(np.linalg.inv(spread))
        inside = np.linalg.norm((points - centre) @ whitening, axis=1) < 2.5
    return centre, whitening


def _valley(along: np.ndarray) -> float | None:
    """Where a valley lies between clusters at 0 and 1, if there is one."""
    places = np.linspace(0, 1, 21)
    counts = np.array([np.count_nonzero(abs(along - place) < WINDOW / 2) for place in places])
    peak = min(counts[0], counts[-1])
    if counts.min() >= min(VALLEY * peak, peak - CHANCE * peak**0.5):
        return None
    return float(np.median(places[counts == counts.min()]))


def _are_two_inks(pale: np.ndarray, deep: np.ndarray, ratio: float, blur: float) -> bool:
    if min(len(pale), len(deep)) < FEWEST_MARKS or ratio < DEPTH_GAP:
        return False
    if np.median(pale["edge"]) > SOFT * np.median(deep["edge"]):
        return False
    hue, deep_hue = np.median(pale["hue"], axis=0), np.median(deep["hue"], axis=0)
    shift, purity, deep_purity = np.linalg.norm([hue - deep_hue, hue, deep_hue], axis=1)
    if deep_purity < COLOURED and (hue - deep_hue) @ BROWNING > HUE_SHIFT:
        return False  # Pencil is no browner than print. Stains, page edges and thinned ink are.
    narrow, usual = np.quantile(pale["width"], [0.25, 0.5])
    if narrow > RESOLVED * blur or usual > np.median(deep["width"]):
        return True
    # A thinner line of the same colour would have the same hue, or a greyer one.
    is_purer = shift > HUE_SHIFT and purity > deep_purity - HUE_SHIFT / 2
    turn = abs(hue[0] * deep_hue[1] - hue[1] * deep_hue[0])
    is_other_blue = deep_hue[0] > 0 and turn > HUE_TURN * deep_purity  # Browns turn as they thin.
    return bool(deep_purity > COLOURED and (is_purer or is_other_blue))
