"""Paper, and what age does to it: stains, foxing, creases and the other side's ink."""

from __future__ import annotations

import numpy as np

from streamseg.geometry import Shape
from streamseg.training.chance import Chance, blurred, drawn, resized, rgb, unit
from streamseg.training.content import anywhere
from streamseg.training.marks import Drawer
from streamseg.training.sheet import Sheet


def bare_paper(drawer: Drawer, shape: Shape, new: bool) -> np.ndarray:
    chance = drawer.chance
    if not new and chance(0.35):
        zoom, page = chance.scale(0.5, 1.5), chance.pick(drawer.material.pages)
        size = int(shape[0] / zoom), int(shape[1] / zoom)
        return unit(resized(chance.window(page.paper, size, "symmetric"), shape))
    colour = chance.colour((0, 0.06), (0.85, 1.03))
    if chance(0.2 if new else 0.88):
        colour = chance.between(0.6, 0.98) * chance.browned(0.02, 0.3)
    if chance(0.03 if new else 0.12):
        colour = chance.colour((0.1, 0.5), (0.5, 1))
    texture = 1 + chance.scale(0.001, 0.03) * chance.noise(shape, chance.scale(1.2, 5))
    if not new:
        texture += chance.scale(0.005, 0.05) * chance.clouds(shape, chance.scale(30, 400))
    if chance(0.1):  # The wires of laid paper.
        texture += _fibres(shape, chance.between(0.005, 0.04), chance)
    return colour * texture


def papyrus(shape: Shape, chance: Chance) -> np.ndarray:
    texture = (
        1 + _fibres(shape, chance.between(0.02, 0.09), chance) + 0.06 * chance.clouds(shape, 150)
    )
    return chance.between(0.35, 0.75) * chance.browned(0.3, 0.6) * texture


def _fibres(shape: Shape, depth: float, chance: Chance) -> np.ndarray:
    long, thick = chance.scale(8, 40), chance.scale(2, 6)
    return depth * (chance.noise(shape, thick, long) + chance.noise(shape, thick * long, 1 / long))


def show_through(sheet: Sheet, drawer: Drawer, size: float, strength: float) -> None:
    """The mirror image of other writing, which the paper spreads and mottles."""
    chance = drawer.chance
    part = sheet.part(
        anywhere(chance, sheet.shape, (chance.whole(300, 1800), chance.whole(400, 1800)))
    )
    back = drawer.writing(part.shape, size) if chance(0.5) else drawer.type(part.shape, size)
    cover = blurred(back.cover[:, ::-1], max(size * chance.scale(0.025, 0.08), 0.9))
    cover *= (1 + chance.between(0, 0.35) * chance.noise(part.shape, chance.scale(8, 150))).clip(0)
    cover *= 1 + chance.between(0, 0.2) * chance.noise(part.shape, 2.5)
    part.tint((strength * cover).clip(0, 0.7), _stain_colour(chance))


def fade(sheet: Sheet, paper: np.ndarray, chance: Chance) -> None:
    """Most of the print turns faint, as on a poor film, while some of it stays strong."""
    left = chance.between(0.2, 0.5) * (1 + 0.2 * chance.noise(sheet.shape, chance.scale(8, 100)))
    for _ in range(chance.whole(1, 3)):
        left[
            anywhere(chance, sheet.shape, (chance.whole(40, 200), chance.whole(100, 500))).slices
        ] = 1
    left *= chance.between(0.5, 1)
    sheet.paint((1 - blurred(left, 4)) * ~(sheet.fill | sheet.picture), paper)


def age(sheet: Sheet, chance: Chance) -> None:
    for _ in range(chance(0.35) * chance.whole(1, 3)):
        _stain(sheet, chance)
    if chance(0.25):
        spots = chance.noise(sheet.shape, chance.scale(5, 25)) - chance.between(1.6, 2.6)
        sheet.tint(spots.clip(0, 1) * chance.between(0.15, 0.6), _stain_colour(chance))
    if chance(0.12):
        _crease(sheet, chance)


def _stain(sheet: Sheet, chance: Chance) -> None:
    side = int(chance.scale(60, 1000))
    part = sheet.part(anywhere(chance, sheet.shape, (side, int(side * chance.scale(0.6, 1.6)))))
    y, x = (np.linspace(-1, 1, size, dtype=np.float32) ** 2 for size in part.shape)
    depth = 0.55 - y[:, None] - x + 0.18 * chance.clouds(part.shape, side / 3)
    cover = (depth * chance.scale(1.5, 40)).clip(0, 1)
    if chance(0.4):  # Water leaves a tide line.
        cover *= 0.5 + 0.5 * np.exp(-np.abs(depth) * 8)
    part.tint(cover * chance.between(0.08, 0.55), _stain_colour(chance))


def _crease(sheet: Sheet, chance: Chance) -> None:
    height, width = sheet.shape
    a = chance.between(0.2, 1.8)
    b = a + chance.between(-0.1, 0.1)
    ends = (
        (0, a * height, 2 * width, b * height)
        if chance(0.5)
        else (a * width, 0, b * width, 2 * height)
    )
    line = blurred(drawn(sheet.shape, lambda pen: pen.line(ends, 255, 6)), chance.between(1.5, 6))
    line *= (1 + 0.5 * chance.noise(sheet.shape, 40)) / line.max()
    sheet.pixels *= 1 + chance.between(0.05, 0.22) * (0.5 * np.roll(line, (4, 4), (0, 1)) - line)


def _stain_colour(chance: Chance) -> np.ndarray:
    return chance.between(0, 1) * rgb(0.45, 0.22, 0)
