"""What the network is told of each stroke pixel, for each ink.

The features are relative to the ink and its rivals, so one network serves any palette. Each is a
linear function of the pixel's terms; where it concerns a rival, the least favourable rival counts.
A tint is a pixel's chroma over its darkness in grey. Unlike a hue, it mixes along straight lines.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamseg import simd
from streamseg.documents.inks.colour import AXES, WHITE, direction_of
from streamseg.documents.inks.ink import Ink
from streamseg.jit import aligned_zeros, inlined, kernel

FEATURES = 16
REACH = 2
ONE, GREY, NEAR_GREY, WIDE_GREY, TINT, TINT_SQUARED = 0, 1, 2, 3, 4, 6
WIDE_TINT, WIDE_TINT_SQUARED, RGB, TERMS = 7, 9, 10, 13
PALEST = 0.03  # A tint is not divided by a darkness below this.
TINT_NOISE = 0.08
BROWNING = np.array([-0.96, -0.28])  # the way that fading and stains move a tint
UNSEEN_DEPTHS = np.array([0.55, 0.9])  # of its darkness, for an ink that only a model knows
NEAR, WIDE = (0, 1, 2, 1, 0), (1, 4, 6, 4, 1)


def recipes_of(inks: Sequence[Ink]) -> np.ndarray:
    """Inks × rivals × terms × features: the weight of each term."""
    directions = direction_of([ink.hue for ink in inks])
    directions /= directions.mean(axis=1, keepdims=True)
    tints = (directions[:, None] * AXES).sum(-1)
    recipes = [
        _recipe(ink, directions[number], tints[number], np.delete(tints, number, axis=0))
        for number, ink in enumerate(inks)
    ]
    return np.array(recipes, np.float32, order="C")


def _recipe(ink: Ink, direction: np.ndarray, own: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    term = np.eye(TERMS)
    one, grey = term[ONE], term[GREY]
    tint, wide_tint = term[TINT : TINT + 2], term[WIDE_TINT : WIDE_TINT + 2]
    chroma = np.pad(AXES, [(0, 0), (RGB, 0)])
    rows = np.arange(max(len(rivals), 3))  # The three channels take turns as well.
    rivals, channels = rivals[rows % len(rivals)], rows % 3
    faint, deep = ink.depths or ink.darkness.mean() * UNSEEN_DEPTHS
    gaps = ((own - rivals) ** 2).sum(axis=1, keepdims=True) + TINT_NOISE**2
    axes = (own - rivals) / gaps  # A step from a rival to this ink is about 1 along its axis.

    def along(axis: np.ndarray, vector: np.ndarray, origin: np.ndarray, unit: np.ndarray) -> Any:
        return (axis[..., None] * (vector - origin[..., None] * unit)).sum(-2)

    def distance(tint: np.ndarray, squared: np.ndarray) -> np.ndarray:
        return (squared - 2 * along(own, tint, own / 2, one)) / gaps.min()

    features = [
        2 * grey / deep - 1.5 * one,
        grey / faint - one,
        2 * grey - one,
        5 * (grey - term[NEAR_GREY]) / deep,
        8 * (term[NEAR_GREY] - term[WIDE_GREY]) / deep,
        2 * along(axes, tint, (own + rivals) / 2, one),
        2 * along(axes, wide_tint, (own + rivals) / 2, one),
        2 * distance(tint, term[TINT_SQUARED]) - one / 2,
        2 * distance(wide_tint, term[WIDE_TINT_SQUARED]) - one / 2,
        2 * along(axes, chroma, own, grey) / deep,
        2 * along(axes, chroma, rivals, grey) / deep - one,
        2 * along(axes[gaps.argmax()], wide_tint, own, one) + one,
        3 * along(BROWNING, wide_tint, own, one),
        2 * (term[RGB + channels] / deep - direction[channels, None] * one) + one,
        np.log(gaps.min() / 0.1) / 3 * one,
        np.log(ink.width / 3.5) * one,
    ]
    return np.stack(np.broadcast_arrays(*features), axis=-1)


def features_of(flat: np.ndarray, places: np.ndarray, recipes: np.ndarray) -> np.ndarray:
    """Places × inks × features, each between -1 and 1."""
    padded = np.pad(flat, [(0, 0), (REACH, REACH), (REACH, REACH)], "edge")
    pixels = np.zeros((*padded.shape[1:], 4), np.float32)  # four lanes, for one vector a pixel
    for channel in range(3):
        pixels[..., channel] = padded[channel % len(flat)]
    features = aligned_zeros(len(places) * len(recipes) * FEATURES, np.float32)
    _features(pixels, places, recipes, AXES, np.empty(TERMS, np.float32), features)
    return features.reshape(len(places), len(recipes), FEATURES)


@kernel
def _features(
    pixels: np.ndarray,
    places: np.ndarray,
    recipes: np.ndarray,
    axes: np.ndarray,
    terms: np.ndarray,
    features: np.ndarray,
) -> None:
    inks, rivals = recipes.shape[:2]
    for node in range(len(places)):
        _terms(pixels, places[node, 0], places[node, 1], axes, terms)
        for ink in range(inks):
            least = simd.filled(np.float32(np.inf), FEATURES)
            for rival in range(rivals):
                at = (ink * rivals + rival) * TERMS * FEATURES
                total = simd.filled(np.float32(0), FEATURES)
                for term in range(TERMS):
                    total += simd.load(recipes, at + term * FEATURES, FEATURES) * terms[term]
                least = simd.minimum(least, total)
            simd.store(features, (node * inks + ink) * FEATURES, least)
    for i in range(features.size):
        features[i] /= np.float32(1) + abs(features[i])


@inlined
def _terms(pixels: np.ndarray, y: int, x: int, axes: np.ndarray, terms: np.ndarray) -> None:
    near = wide = simd.filled(np.float32(0), 4)
    for row in range(5):
        for column in range(5):
            pixel = simd.load(pixels, 4 * ((y + row) * pixels.shape[1] + x + column), 4)
            near += pixel * (NEAR[row] * NEAR[column] / 16)
            wide += pixel * (WIDE[row] * WIDE[column] / 256)
    simd.store(terms, 0, near)
    simd.store(terms, 4, wide)
    near_grey = 1 - (terms[0] + terms[1] + terms[2]) * (1 / (3 * WHITE))
    _describe(terms[4], terms[5], terms[6], axes, terms, WIDE_GREY, WIDE_TINT)
    here = pixels[y + REACH, x + REACH]
    _describe(here[0], here[1], here[2], axes, terms, GREY, TINT)
    terms[ONE], terms[NEAR_GREY] = 1, near_grey


@inlined
def _describe(
    red: float, green: float, blue: float, axes: np.ndarray, terms: np.ndarray, grey: int, tint: int
) -> None:
    """Store a colour's darkness, its grey, and its tint followed by the square of that."""
    red, green, blue = 1 - red * (1 / WHITE), 1 - green * (1 / WHITE), 1 - blue * (1 / WHITE)
    terms[RGB], terms[RGB + 1], terms[RGB + 2] = red, green, blue
    terms[grey] = (red + green + blue) * (1 / 3)
    scale = 1 / max(terms[grey], PALEST)
    for k in range(2):
        terms[tint + k] = (axes[k, 0] * red + axes[k, 1] * green + axes[k, 2] * blue) * scale
    terms[tint + 2] = terms[tint] * terms[tint] + terms[tint + 1] * terms[tint + 1]
