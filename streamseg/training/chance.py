"""Random numbers, colours and textures, and the few image operations that the synthesiser uses."""

from __future__ import annotations

import colorsys
import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from streamseg.geometry import Shape

T = TypeVar("T")
GRAIN_SIDE = 2048


class Chance:
    def __init__(self, seed: int) -> None:
        self.generator = np.random.default_rng(seed)
        self._grain = self.generator.standard_normal((GRAIN_SIDE, GRAIN_SIDE), np.float32)

    def __call__(self, probability: float) -> bool:
        return self.generator.random() < probability

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.generator.random()

    def scale(self, low: float, high: float) -> float:
        """Uniform in the logarithm."""
        return math.exp(self.between(math.log(low), math.log(high)))

    def whole(self, low: float, high: float) -> int:
        """From `low` to `high`, both included."""
        return int(self.generator.integers(int(low), max(int(low), int(high)) + 1))

    def pick(self, items: Sequence[T]) -> T:
        return items[self.whole(0, len(items) - 1)]

    def weighted(self, weights: dict[T, float]) -> T:
        shares = np.array(list(weights.values()), float)
        return list(weights)[self.generator.choice(len(shares), p=shares / shares.sum())]

    def colour(self, saturation: tuple[float, float], value: tuple[float, float]) -> np.ndarray:
        """Any hue, as 3 × 1 × 1 from 0 to 1."""
        hue = self.between(0, 1)
        return rgb(*colorsys.hsv_to_rgb(hue, self.between(*saturation), self.between(*value)))

    def browned(self, least: float, most: float) -> np.ndarray:
        """White that has lost so much of its blue, and some of its green."""
        share = self.between(least, most)
        return rgb(1, 1 - share * self.between(0.2, 0.6), 1 - share)

    def window(self, array: np.ndarray, shape: Shape, mode: str = "wrap") -> np.ndarray:
        """Any part of the last two axes, which are continued where they are too short."""
        missing = [
            (0, max(want - has, 0)) for want, has in zip(shape, array.shape[-2:], strict=True)
        ]
        if np.any(missing):
            array = np.pad(array, [(0, 0)] * (array.ndim - 2) + missing, mode)  # type: ignore
        top, left = (self.whole(0, array.shape[k] - shape[k]) for k in (-2, -1))
        return array[..., top : top + shape[0], left : left + shape[1]]

    def grain(self, shape: Shape) -> np.ndarray:
        """White noise of unit variance. It is a view, which must not be changed."""
        return self.window(self._grain, shape)

    def noise(self, shape: Shape, size: float, stretch: float = 1) -> np.ndarray:
        """Smooth noise of about unit variance, with features `size` high and `stretch` as wide."""
        coarse = int(shape[0] / size) + 2, int(shape[1] / size / stretch) + 2
        return resized(self.grain(coarse), shape, Image.Resampling.BICUBIC)

    def clouds(self, shape: Shape, size: float) -> np.ndarray:
        """Noise with ever finer detail, as in the outline of a stain."""
        small = shape[0] // 3 + 1, shape[1] // 3 + 1
        octaves = [0.85 * 0.4**k * self.noise(small, max(size / 3 ** (k + 1), 1)) for k in range(4)]
        return resized(np.sum(octaves, axis=0), shape)


def rgb(red: float, green: float, blue: float) -> np.ndarray:
    return np.array([red, green, blue], np.float32)[:, None, None]


def resized(
    array: np.ndarray, shape: Shape, how: Image.Resampling = Image.Resampling.BILINEAR
) -> np.ndarray:
    """One plane or several, of uint8 or float32."""
    if array.ndim == 3:
        return np.stack([resized(plane, shape, how) for plane in array])
    return np.array(Image.fromarray(array).resize((max(shape[1], 1), max(shape[0], 1)), how))


def zoomed(array: np.ndarray, zoom: float) -> np.ndarray:
    height, width = array.shape[-2:]
    return resized(array, (round(height * zoom), round(width * zoom)), Image.Resampling.BICUBIC)


def blurred(array: np.ndarray, sigma: float) -> np.ndarray:
    if sigma < 4:
        return ndimage.gaussian_filter(array, sigma, truncate=2.5, axes=(-2, -1))
    height, width = array.shape[-2:]
    small = resized(array, (int(2 * height / sigma), int(2 * width / sigma)))
    return resized(blurred(small, 2), (height, width))


def turned(plane: np.ndarray, degrees: float) -> np.ndarray:
    return np.array(Image.fromarray(plane).rotate(degrees, Image.Resampling.BILINEAR))


def unit(levels: np.ndarray) -> np.ndarray:
    return levels * np.float32(1 / 255)


def in_levels(values: np.ndarray) -> np.ndarray:
    return (values * np.float32(255) + np.float32(0.5)).clip(0, 255).astype(np.uint8)


def drawn(shape: Shape, draw: Callable[[ImageDraw.ImageDraw], object]) -> np.ndarray:
    """The share of each pixel that `draw` covers. Its pen works at twice the size."""
    canvas = Image.new("L", (2 * shape[1], 2 * shape[0]))
    draw(ImageDraw.Draw(canvas))
    return unit(np.asarray(canvas.reduce(2)))
