"""Whether the marks of one colour are of two inks, as pencil and print or a pen and its ruling are.

One pen's marks run smoothly from faint to deep. Two inks leave a valley between them.
"""

from __future__ import annotations

import numpy as np

from streamseg.documents.inks.marks import STEADY

FEWEST_MARKS = 30
LEAST_SPREAD = np.array([0.008, 0.008, 0.04])  # of one ink, in hue and in log depth
OUTLYING = 4  # deviations from the main cluster
DEPTH_GAP = 1.4  # One pen's peaks are nearer than this factor.
WINDOW = 0.25  # of the way from one cluster to the other, over which marks are counted
VALLEY, CHANCE = 0.35, 3.0  # A valley is under this share of its peak, by this many deviations.
RESOLVED = 3.3  # σ of the blur: a line that is scanned narrower may be pale only for being thin
SOFT = 1.35  # Pale marks with edges this much softer than the others' show through from the back.


def shades_of(marks: np.ndarray, blur: float) -> list[np.ndarray]:
    """The marks, in one group for each ink."""
    witnesses = marks[(marks["alike"] >= STEADY) & ~marks["outdone"]]
    if len(witnesses) < 2 * FEWEST_MARKS:
        return [marks]
    centre, whitening = _main_cluster(witnesses["pooled"])
    offsets = witnesses["pooled"] - centre
    outlying = np.linalg.norm(offsets @ whitening, axis=1) > OUTLYING
    for side in (offsets[:, 2] < 0, offsets[:, 2] > 0):
        if (outlying & side).sum() < FEWEST_MARKS:
            continue
        way = np.median(offsets[outlying & side], axis=0)
        axis = whitening @ (way @ whitening) / ((way @ whitening) ** 2).sum()
        valley = _valley(offsets @ axis)
        if valley is not None:
            beyond = offsets @ axis > valley
            if _are_two_inks(witnesses[beyond], witnesses[~beyond], blur):
                beyond = (marks["pooled"] - centre) @ axis > valley
                return [*shades_of(marks[~beyond], blur), marks[beyond]]
    return [marks]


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
    counts = (abs(along - places[:, None]) < WINDOW / 2).sum(axis=1)
    peak = min(counts[0], counts[-1])
    if counts.min() >= min(VALLEY * peak, peak - CHANCE * peak**0.5):
        return None
    return float(np.median(places[counts == counts.min()]))


def _are_two_inks(first: np.ndarray, second: np.ndarray, blur: float) -> bool:
    pale, deep = sorted((first, second), key=lambda marks: np.median(marks["depth"]))
    return bool(
        min(len(pale), len(deep)) >= FEWEST_MARKS
        and np.median(deep["depth"]) > DEPTH_GAP * np.median(pale["depth"])
        and np.median(pale["width"]) > RESOLVED * blur
        and np.median(pale["edge"]) < SOFT * np.median(deep["edge"])
    )
