"""Whole pages with exact truth: synthetic ones, and real ones made harder."""

from __future__ import annotations

from dataclasses import fields

import numpy as np
from PIL import Image

from streamseg.training import paper, scanner, surround
from streamseg.training.chance import resized, unit
from streamseg.training.content import Compositor
from streamseg.training.marks import TYPE_EDGE, Drawer, trimmed
from streamseg.training.sheet import Sheet

REAL_SIDE = 640
SPECIMEN_SHAPE = 256, 320
SMALL_ZOOM = 0.6


def synthetic_page(drawer: Drawer) -> Sheet:
    """Its pixels are 8-bit planes."""
    chance, compositor = drawer.chance, Compositor(drawer)
    side, aspect = chance.between(560, 860), chance.scale(0.85, 1.3)
    new = chance(0.35)
    fragment = not new and chance(0.09)
    shape = int(side * aspect), int(side / aspect)
    sheet = Sheet.of(
        paper.papyrus(shape, chance) if fragment else paper.bare_paper(drawer, shape, new)
    )
    bare, faded = sheet.pixels.copy(), compositor.strength > 0.45 and chance(0.16)
    blank = not fragment and not faded and chance(0.12)
    (compositor.text if fragment else compositor.blank if blank else compositor.compose)(sheet)
    blur = chance.between(0.1, min(0.55 + compositor.size / 30, 2.8))
    if compositor.size > 14 and chance(0.35):  # The usual scanner.
        blur = chance.between(0.8, 1.25)
    if faded:
        paper.fade(sheet, bare, chance)
        blur = min(compositor.size / chance.between(12, 30), 2.5)
    elif chance(0.7 if blank else 0.12 if new else 0.55):
        strength = compositor.strength * chance.between(0.08, 0.3 if blank else 0.5)
        paper.show_through(sheet, drawer, compositor.size, strength)
        blur = min(blur, 1.3)  # On a softer scan, nobody could tell it from faint ink.
    if not blank or chance(0.3):
        compositor.annotate(sheet)
    if not new:
        paper.age(sheet, chance)
    if chance(0.2):
        surround.gutter(sheet, chance)
    if fragment or chance(0.35 if new else 0.6):
        sheet = surround.surrounded(sheet, drawer, torn=fragment or chance(0.1))
    scanner.light(sheet, drawer)
    noise = (
        chance.scale(0.002, 0.015 if faded else 0.05)
        * compositor.strength
        * float(sheet.pixels[:, ::8, ::8].mean())
    )
    sheet.pixels = scanner.scanned(sheet.pixels, chance, blur, noise)
    return _turned(sheet, chance.whole(1, 3) * chance(0.15))


def specimen(drawer: Drawer) -> Sheet:
    """A small cutting, which costs a tenth of a page."""
    chance, compositor = drawer.chance, Compositor(drawer)
    sheet = Sheet.of(paper.bare_paper(drawer, SPECIMEN_SHAPE, new := chance(0.55)))
    compositor.specimen(sheet)
    if chance(0.25):
        compositor.annotate(sheet)
    if not new:
        paper.age(sheet, chance)
    blur = chance.between(0.3, min(0.55 + compositor.size / 30, 1.4))
    noise = chance.scale(0.002, 0.035) * compositor.strength
    sheet.pixels = scanner.scanned(sheet.pixels, chance, blur, noise)
    return _turned(sheet, chance.whole(1, 3) * chance(0.15))


def real_page(drawer: Drawer) -> Sheet:
    """Part of a real page, at another size, and often faded, stained or backed by another."""
    chance, page = drawer.chance, drawer.chance.pick(drawer.material.pages)
    zoom = chance.scale(0.8, 1.4) if chance(0.6) else chance.scale(0.45, 2.4)
    zooms = zoom, zoom * chance.scale(0.85, 1.18)
    size = [min(int(REAL_SIDE / z), has) for z, has in zip(zooms, page.ink.shape, strict=True)]
    layers = np.concatenate([page.pixels, page.paper, page.ink[None] * np.uint8(255)])
    layers = chance.window(layers, (size[0], size[1]))
    shape = int(size[0] * zooms[0]), int(size[1] * zooms[1])
    sheet = Sheet.of(unit(resized(layers[:3], shape, Image.Resampling.BICUBIC)))
    sheet.ink = resized(layers[6], shape) > 127
    if zoom < SMALL_ZOOM:
        darkness = resized(layers[4], shape) - 255 * sheet.pixels[1]
        sheet.ink = trimmed(sheet.ink, darkness, TYPE_EDGE * chance.between(0.7, 1))
    strength = (
        1 - float(np.median(layers[1][layers[6] > 0] / layers[4][layers[6] > 0]))
        if layers[6].any()
        else 0.3
    )
    if chance(0.35):
        fading = chance.between(0, 0.45) + 0.2 * chance.noise(shape, chance.scale(30, 300))
        sheet.paint(fading.clip(0, 0.6), unit(resized(layers[3:6], shape)))
        strength *= 0.7
    if chance(0.3):
        other = unit(
            resized(
                chance.window(chance.pick(drawer.material.pages).paper, shape, "symmetric"), shape
            )
        )
        sheet.pixels *= other / np.quantile(
            other[:, ::8, ::8], 0.8, axis=(1, 2), keepdims=True
        ).astype(np.float32)
    if chance(0.45):
        paper.show_through(
            sheet, drawer, 40 * zoom * chance.scale(0.7, 1.3), strength * chance.between(0.2, 0.85)
        )
    if chance(0.3):
        Compositor(drawer).annotate(sheet)
    if chance(0.6):
        paper.age(sheet, chance)
    if chance(0.15):
        sheet = surround.surrounded(sheet, drawer)
    if chance(0.3):
        scanner.light(sheet, drawer)
    if chance(0.15):
        sheet.pixels = sheet.pixels[chance.generator.permutation(3)]
    blur = chance.between(0, 1.1) * chance(0.4)
    sheet.pixels = scanner.scanned(
        sheet.pixels, chance, blur, chance.scale(0.002, 0.04) * max(strength, 0.1)
    )
    return _turned(sheet, chance.whole(1, 3) * chance(0.3))


def _turned(sheet: Sheet, quarters: int) -> Sheet:
    """Never mirrored: that show-through runs backwards is one of the few signs of it."""
    parts = (getattr(sheet, field.name) for field in fields(sheet))
    return Sheet(*(np.ascontiguousarray(np.rot90(part, quarters, (-2, -1))) for part in parts))
