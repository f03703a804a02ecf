"""What the network is told of each stroke pixel, for each ink.

The features are relative to the ink and its rivals, so one network serves any palette. Each is a
linear function of the pixel's terms; where it concerns a rival, the least favourable rival counts.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamseg import simd
from streamseg.documents.inks.colour import AXES, BROWNING, WHITE, tint_of
from streamseg.documents.inks.ink import Ink
from streamseg.documents.morphology import padded
from streamseg.jit import aligned_empty, inlined, kernel

FEATURES = 16
REACH = 2
ONE, GREY, NEAR_GREY, WIDE_GREY, TINT, TINT_SQUARED = 0, 1, 2, 3, 4, 6
WIDE_TINT, WIDE_TINT_SQUARED, RGB, TERMS = 7, 9, 10, 13
PALEST = 0.03  # A tint is not divided by a darkness below this.
TINT_NOISE = 0.08
UNSEEN_DEPTHS = np.array([0.55, 0.9])  # of its darkness, for an ink that only a model knows
NEAR, WIDE = (0, 1, 2, 1, 0), (1, 4, 6, 4, 1)


def recipes_of(inks: Sequence[Ink]) -> np.ndarray:
    """Inks × rivals × terms × features: the weight of each term."""
    tints = tint_of([ink.hue for ink in inks])
    recipes = [
        _recipe(ink, tints[number], np.delete(tints, number, axis=0))
        for number, ink in enumerate(inks)
    ]
    return np.array(recipes, np.float32, order="C")


def _recipe(ink: Ink, own: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    term = np.eye(TERMS)
    one, grey = term[ONE], term[GREY]
    tint, wide_tint = term[TINT : TINT + 2], term[WIDE_TINT : WIDE_TINT + 2]
    chroma = np.pad(AXES, [(0, 0), (RGB, 0)])
    rows = np.arange(max(len(rivals), 3))  # The three channels take turns as well.
    rivals, channels = rivals[rows % len(rivals)], rows % 3
    direction = ink.darkness / ink.darkness.mean()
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
    pixels = _interleaved(padded(flat, REACH))[..., None].view(np.uint8)
    features = aligned_empty(len(places) * len(recipes) * FEATURES, np.float32)
    _features(pixels, places, recipes, AXES, features)
    return features.reshape(len(places), len(recipes), FEATURES)


@kernel
def _interleaved(flat: np.ndarray) -> np.ndarray:
    """One word for each pixel, which loads as one vector."""
    words = np.empty(flat.shape[1:], np.uint32)
    reds, greens, blues = flat[0].ravel(), flat[len(flat) // 2].ravel(), flat[-1].ravel()
    out = words.ravel()
    for i in range(out.size):
        out[i] = reds[i] | greens[i] << 8 | blues[i] << 16
    return words


@kernel
def _features(
    pixels: np.ndarray,
    places: np.ndarray,
    recipes: np.ndarray,
    axes: np.ndarray,
    features: np.ndarray,
) -> None:
    inks, rivals = recipes.shape[:2]
    sums, terms = np.empty(8, np.uint16), np.empty(TERMS, np.float32)
    for node in range(len(places)):
        _terms(pixels, places[node, 0], places[node, 1], axes, sums, terms)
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
def _terms(
    pixels: np.ndarray, y: int, x: int, axes: np.ndarray, sums: np.ndarray, terms: np.ndarray
) -> None:
    near = wide = simd.filled(np.uint16(0), 4)
    for row in range(5):
        for column in range(5):
            at = 4 * ((y + row) * pixels.shape[1] + x + column)
            pixel = simd.cast(simd.load(pixels, at, 4), sums)
            near += pixel * (NEAR[row] * NEAR[column])
            wide += pixel * (WIDE[row] * WIDE[column])
    simd.store(sums, 0, near)
    simd.store(sums, 4, wide)
    near_grey = 1 - (sums[0] + sums[1] + sums[2]) * (1 / (16 * 3 * WHITE))
    _describe(sums[4] / 256, sums[5] / 256, sums[6] / 256, axes, terms, WIDE_GREY, WIDE_TINT)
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
