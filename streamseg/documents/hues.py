"""How many inks a page has, from the hues of its marks.

A hue is the direction of a darkness, the share of red, green and blue that a mark takes from the
paper's light. Blur scales a darkness and leaves its hue, so a stroke's soft edge is no new ink.
Black lies at (0, 0), blue to the right, brown to the left, magenta above and green below.
"""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamseg.documents.inks import leeway
from streamseg.documents.morphology import components, dilated, smoothed

BINS = 200  # along each axis, from -1 to 1
GAP = 0.08  # Hues nearer than this are one ink.
MOST_INKS = 12
FEWEST_MARKS = 5
STAIN = np.array([-0.45, -0.13])  # Faded ink, and ink on a stain, lean towards this hue.


def hue_of(darkness: np.ndarray) -> np.ndarray:
    """n × 2 hues of n × 3 darknesses."""
    red, green, blue = darkness.T.clip(0, None)
    return np.array(scaled_hue(red, green, blue, 1 / np.sqrt(red**2 + green**2 + blue**2))).T


def scaled_hue(red: Any, green: Any, blue: Any, unit: Any) -> tuple[Any, Any]:
    """For arrays, and inside kernels. `unit` is the scale over the darkness's length."""
    across = unit * (red - blue) * np.float32(3**-0.5)
    return across, unit * (green + green - red - blue) * np.float32(1 / 3)


def seeds(hues: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """The hue of each ink, the commonest first. `strengths` are 1 for a strong mark.

    As in AKM, candidates are taken in turn and kept if they are more than a gap from all that are
    kept. They are the peaks of the hues' density, so a rare ink counts as much as a common one.
    """
    kept: list[np.ndarray] = []
    density = _density(hues, strengths.clip(0, 1) ** 2)
    peaks = np.argwhere((density == dilated(density, 3)) & (density > 0))
    for peak in peaks[np.argsort(-density[*peaks.T], kind="stable")]:
        hue = bin_centres(peak)
        apart = all(_differ(hue, other) for other in kept)
        if not kept or (apart and _stands_alone(density, tuple(peak))):
            kept.append(hue)
    # A faint ink among stronger ones makes no peak. It shows as marks that they cannot explain.
    strays = hues[_unexplained(hues, kept)]
    while len(strays) >= (fewest := max(FEWEST_MARKS, len(hues) / 1000)):
        densest = np.unravel_index(smoothed(_density(strays, None), 8).argmax(), density.shape)
        near = np.hypot(*(strays - bin_centres(densest)).T) < GAP
        if near.sum() < fewest:
            break
        hue, strays = np.median(strays[near], axis=0), strays[~near]
        if _beyond_scatter(hue, hues, kept) and all(_differ(hue, other) for other in kept):
            kept.append(hue)
            strays = strays[_unexplained(strays, kept)]
    return np.array(kept[:MOST_INKS])


def nearest(hues: np.ndarray, inks: ArrayLike) -> np.ndarray:
    return np.argmin([np.hypot(*(hues - ink).T) for ink in np.asarray(inks)], axis=0)


def bin_centres(place: ArrayLike) -> np.ndarray:
    return (np.asarray(place) + 0.5) * 2 / BINS - 1


def _differ(hue: np.ndarray, other: np.ndarray) -> bool:
    """One pen runs from black to brown as its ink thins, so the gap is twice as wide that way."""
    across, up = hue - other
    browning = max(hue[0], other[0]) < GAP / 4
    wider = leeway(hue, other)
    return bool(np.hypot(across / max(wider, 1 + browning), up / wider) > GAP)


def _density(hues: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """About how many marks lie within 0.03 of each hue."""
    bins = ((hues + 1) * (BINS / 2)).astype(np.int64) @ [BINS, 1]
    return 25 * smoothed(np.bincount(bins, weights, BINS**2).reshape(BINS, BINS).astype(float), 6)


def _stands_alone(density: np.ndarray, peak: tuple[int, ...]) -> bool:
    """Whether a valley that is too deep for chance parts this peak from every higher one."""
    height = density[peak]
    valley = min(0.6 * height, height - 2.5 * height**0.5)
    if valley <= 0:
        return False
    hills = components(density > valley)
    return bool(density[hills == hills[peak]].max() <= height)


def _unexplained(hues: np.ndarray, inks: list[np.ndarray]) -> np.ndarray:
    """Marks that are far from every ink, every blend of two, and every blend with a stain."""
    distance = np.full(len(hues), np.inf)
    for start, end in itertools.combinations([*inks, STAIN], 2):
        way = end - start
        along = (((hues - start) * way).sum(axis=1) / max(way @ way, 1e-9)).clip(0, 1)
        distance = np.minimum(distance, np.hypot(*(hues - start - along[:, None] * way).T))
    return distance > 1.25 * GAP


def _beyond_scatter(hue: np.ndarray, hues: np.ndarray, inks: list[np.ndarray]) -> bool:
    """Whether a hue lies further from the nearest ink than noise throws that ink's marks."""
    number = nearest(hue, inks)
    way = hue - inks[number]
    along = ((hues[nearest(hues, inks) == number] - inks[number]) * way).sum(axis=1) / (way @ way)
    # Strays that outnumber the ink's own marks on their side must not pass for its scatter.
    scatter = along[(along > 0) & (along < 0.5)]
    return not scatter.size or bool(np.median(scatter) < 1 / 8)
