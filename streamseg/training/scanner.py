"""From a sheet to its scan: light, shadows, optics, noise, tone curve and compression."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image

from streamseg.documents.ground import grey
from streamseg.training.chance import Chance, blurred, in_levels
from streamseg.training.content import anywhere
from streamseg.training.marks import Drawer
from streamseg.training.sheet import Sheet


def light(sheet: Sheet, drawer: Drawer) -> None:
    chance = drawer.chance
    if chance(0.5):
        fall = chance.noise(sheet.shape, chance.scale(250, 1200))
        sheet.pixels *= np.exp(chance.scale(0.015, 0.2) * (fall - fall.max() / 2))
    if chance(0.15):  # The shadow of a hand or a phone, which comes in from a side.
        height, width = sheet.shape
        cover = np.zeros((2 * height, 2 * width), np.float32)
        box = anywhere(
            chance, cover.shape, (chance.whole(height, 2 * height), chance.whole(200, width))
        )
        cover[box.slices] = drawer.outline(box.shape)
        cover = chance.window(cover, sheet.shape)
        shade = chance.colour((0, 0.2), (0.3, 0.8))
        sheet.tint(blurred(cover, chance.scale(1, 30)), shade)


def scanned(pixels: np.ndarray, chance: Chance, blur: float, noise: float) -> np.ndarray:
    """8-bit planes: three, or one of grey."""
    if chance(0.25):
        pixels = grey(pixels)[None]
    elif chance(0.4):
        pixels = pixels * chance.colour((0, 0.15), (0.95, 1.05))
    if blur > 0.3:
        pixels = blurred(pixels, blur)
    if chance(0.12):  # Many scanners sharpen, which leaves a halo.
        pixels = pixels + chance.between(0.3, 1.2) * (
            grey_of(pixels) - blurred(grey_of(pixels), 1.5)
        )
    shape = pixels.shape[1], pixels.shape[2]
    grain = chance.grain(shape) if chance(0.6) else chance.noise(shape, chance.between(1.3, 2.5))
    levels = in_levels(pixels + np.float32(noise) * grain)
    if chance(0.5):
        tones = np.linspace(0, 1, 256) ** chance.scale(0.7, 1.4)
        black, white = chance.between(-0.1, 0.2), chance.between(0.85, 1.15)
        if chance(0.2):  # Microfilm and copiers clip both ends.
            black, white = (
                chance.between(-0.5, -0.1),
                1.05 / np.quantile(tones[levels[0, ::9]], 0.7),
            )
        levels = in_levels(black + (white - black) * tones)[levels]
    return _compressed(levels, chance.whole(30, 95)) if chance(0.55) else levels


def grey_of(pixels: np.ndarray) -> np.ndarray:
    return pixels[len(pixels) // 2]


def _compressed(levels: np.ndarray, quality: int) -> np.ndarray:
    file, bands = io.BytesIO(), [Image.fromarray(plane) for plane in levels]
    Image.merge("RGB" if len(bands) == 3 else "L", bands).save(file, "JPEG", quality=quality)
    return np.stack([np.asarray(band) for band in Image.open(file).split()])
