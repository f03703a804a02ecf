"""Inks: what is kept of each, what it is called, and how pages share them."""

from __future__ import annotations

import colorsys
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

SAME_INK = 0.14  # One ink's hue differs less than this from page to page.
OWN_INK = 0.3  # No stain or fading moves an ink's hue this far.
COLOUR_WHEEL = (  # where each name ends, in degrees
    (14, "red"),
    (42, "orange"),
    (70, "yellow"),
    (178, "green"),
    (252, "blue"),
    (305, "violet"),
    (335, "pink"),
    (360, "red"),
)
NEUTRAL = ("black", "grey")
NAMES = [*NEUTRAL, "brown", *dict.fromkeys(name for _, name in COLOUR_WHEEL)]


class Ink(NamedTuple):
    hue: np.ndarray
    spread: np.ndarray = np.zeros((2, 2))  # the covariance of its marks' hues
    darkness: np.ndarray = np.zeros(3)  # R, G and B, in the core of a strong stroke

    @classmethod
    def of(cls, hues: np.ndarray, weights: np.ndarray, depths: np.ndarray) -> Ink:
        """From the hues of its typical marks, and their darkness in grey."""
        across, up = hue = np.median(hues, axis=0).astype(float)
        spread = np.einsum("n,ni,nj->ij", weights, hues - hue, hues - hue) / weights.sum()
        mean = np.sqrt(max(1 - 1.5 * (across**2 + up**2), 0) / 3)
        red, blue = mean - up / 2 + np.array([1, -1]) * across * 3**0.5 / 2
        direction = np.array([red, mean + up, blue])
        darkness = direction * np.quantile(depths, 0.85) / (direction @ [0.25, 0.5, 0.25])
        return cls(hue, spread, darkness.clip(0, 1))


def names_of(darknesses: np.ndarray, papers: np.ndarray, taken: Iterable[str]) -> list[str]:
    """A plain name for each ink, numbered where it would be repeated."""
    used, names, black = set(taken), [], None
    for darkness, paper in zip(darknesses, papers, strict=True):
        name = _name(darkness, paper)
        if name in NEUTRAL and black is not None:  # Beside that black, this may look coloured.
            name = _name(darkness * black.mean() / black, paper)
        elif name in NEUTRAL:
            black = darkness + 0.01
        numbered = (f"{name} {count}" for count in itertools.count(2))
        names.append(next(new for new in itertools.chain([name], numbered) if new not in used))
        used.add(names[-1])
    return names


def _name(darkness: np.ndarray, paper: np.ndarray) -> str:
    # A thin or faded stroke is named as it would look at full strength.
    strongest = max(darkness.max(), 0.01)
    colour = 1 - darkness * max(0.8 / strongest, 1)
    chroma = np.ptp(colour)
    seen = colour * paper ** (1.5 * chroma)  # Only a strong colour is seen with the paper's tint.
    angle = 360 * colorsys.rgb_to_hsv(*seen)[0]
    name = next(name for end, name in COLOUR_WHEEL if angle <= end)
    warm = name in ("red", "orange", "yellow")
    if chroma < (0.27 if warm else 0.1):  # Black ink goes brown with age.
        return "black" if strongest > 0.35 else "grey"
    dull = colour.max() < (0.45 if name == "red" else 0.78)
    return "brown" if warm and dull else name


def leeway(hue: np.ndarray, other: np.ndarray) -> float:
    """Strong colours move further than black does, with the paper and with noise."""
    return 1 + 2 * min(np.hypot(*hue), np.hypot(*other))


def match(found: Sequence[np.ndarray], known: Iterable[np.ndarray]) -> dict[int, int]:
    """Which of the known hues each found one is, nearest pairs first. No two share one."""
    pairs = itertools.product(enumerate(found), enumerate(known))
    distances = ((np.hypot(*(a - b)) / leeway(a, b), i, j) for (i, a), (j, b) in pairs)
    matches: dict[int, int] = {}
    for distance, i, j in sorted(distances):
        if distance < SAME_INK and i not in matches and j not in matches.values():
            matches[i] = j
    return matches
