"""What lies around a page: beds, desks, a book's edges and boards, holes, fingers and targets."""

from __future__ import annotations

import numpy as np

from streamseg.geometry import Box, Shape
from streamseg.training.chance import Chance, blurred, drawn, resized, rgb
from streamseg.training.content import anywhere
from streamseg.training.marks import Drawer
from streamseg.training.sheet import Sheet


def surrounded(page: Sheet, drawer: Drawer, torn: bool = False) -> Sheet:
    """The page on a larger scan. A side without a margin runs off the image."""
    chance, (height, width) = drawer.chance, page.shape
    widest = chance.weighted({0.03: 3, 0.06: 3, 0.12: 3, 0.3: 2, 0.7: 1})
    top, left, bottom, right = margins = [
        int(chance(0.8) * chance.between(0.15, 1) * widest * max(page.shape)) for _ in range(4)
    ]
    pads = [(top, bottom), (left, right)]
    truths = (page.ink, page.surround, page.fill, page.picture, page.negative, page.unjudged)
    sheet = Sheet(np.pad(page.pixels, [(0, 0), *pads], "edge"), *(np.pad(t, pads) for t in truths))
    paper = np.median(page.pixels[:, ::16, ::16], axis=(1, 2))[:, None, None]
    beyond = _beyond(sheet.shape, Box(top, left, top + height, left + width), margins, chance)
    backdrop = Sheet.of(_backdrop(drawer, sheet.shape, mounted=torn and chance(0.6)))
    outside = np.maximum(*beyond)
    if torn:
        rough = chance.clouds(sheet.shape, chance.scale(20, 250))
        outside += chance.scale(3, 80) * (rough + 0.7)
    elif chance(0.55):
        _book(backdrop, beyond, paper, chance)
    if chance(0.4):
        backdrop.tint(np.exp(-np.abs(outside) / chance.scale(1.5, 14)), chance.between(0.3, 0.8))
    if chance(0.2):
        _target(backdrop, drawer)
    if chance(0.4):  # Edges are handled most, and brown first.
        browning = np.exp(-np.abs(outside) / chance.scale(2, 40)) * chance.between(0.1, 0.6)
        sheet.tint(browning, rgb(0.4, 0.25, 0.1))
    sheet.hide((outside / chance.scale(1, 3) + 0.5).clip(0, 1), backdrop.pixels)
    if chance(0.15):
        _holes(sheet, backdrop, left + chance.whole(8, 30), chance)
    if chance(0.1):
        _finger(sheet, chance)
    return sheet


def gutter(sheet: Sheet, chance: Chance) -> None:
    """The shadow of a binding, near one side or between two pages."""
    width = sheet.shape[1]
    place = chance.pick([0, 1, 0.04, 0.96, 0.5]) + chance.between(-0.03, 0.03)
    distance = np.abs(np.arange(width, dtype=np.float32) - place * width)[None]
    sheet.tint(np.exp(-distance / chance.scale(8, 90)), chance.between(0.2, 0.85))
    fold = np.exp(-distance / chance.scale(1, 5)) * (
        0.8 + 0.2 * chance.noise((len(sheet.ink), 1), 40)
    )
    sheet.tint(fold.clip(0, 1), chance.between(0.3, 1))


def _beyond(shape: Shape, page: Box, margins: list[int], chance: Chance) -> list[np.ndarray]:
    """How far each pixel lies above or below the page, and how far to its left or right."""
    y, x = (np.arange(side, dtype=np.float32) for side in shape)
    distances = [page.top - y[:, None], page.left - x, y[:, None] - page.bottom, x - page.right]
    lean = chance.pick([0.003, 0.01, 0.02, 0.1])
    for side, margin in enumerate(margins):
        along = y[:, None] if side % 2 else x[None]
        slope = chance.between(-lean, lean) * (along - along.mean())
        wave = chance.between(0, 2) * chance.noise(along.shape, chance.scale(30, 300))
        distances[side] = distances[side] + slope + wave - 1000 * (margin == 0)
    return [np.maximum(distances[k], distances[k + 2]) for k in range(2)]


def _backdrop(drawer: Drawer, shape: Shape, mounted: bool) -> np.ndarray:
    chance = drawer.chance
    if mounted:
        return chance.colour((0, 0.2), (0.75, 1.1)) * (1 + 0.01 * chance.clouds(shape, 200))
    kind = chance.weighted({"black": 5, "grey": 1.5, "white": 1.5, "desk": 2.5, "room": 0.7})
    if kind == "room":
        return blurred(drawer.photograph(shape), chance.scale(4, 20))
    colour = {
        "black": chance.colour((0, 0.3), (0, 0.22)),
        "grey": chance.colour((0, 0.15), (0.2, 0.6)),
        "white": chance.colour((0, 0.03), (0.92, 1.1)),
        "desk": chance.colour((0.1, 0.6), (0.2, 0.85))
        if chance(0.4)
        else chance.between(0.25, 0.8) * chance.browned(0.1, 0.6),
    }[kind]
    rough = chance.scale(0.02, 0.2) if kind == "desk" else chance.scale(0.001, 0.02)
    texture = chance.noise(shape, chance.scale(1.5, 8), chance.pick([1, 1, 25]))
    if kind == "desk" and chance(0.4):  # cloth
        y, x = (np.arange(side, dtype=np.float32) * chance.between(-1, 1) for side in shape)
        texture = 0.5 * texture + 1.5 * np.cos(y[:, None] + x)
    return colour * (1 + rough * (texture + 0.5 * chance.clouds(shape, 200)))


def _book(backdrop: Sheet, beyond: list[np.ndarray], paper: np.ndarray, chance: Chance) -> None:
    """The edges of the other leaves, and the board under them."""
    leaves = np.maximum(beyond[0] * chance.scale(1.5, 10), beyond[1])
    thick, shape = chance.scale(4, 50), backdrop.shape
    if chance(0.6):
        board = np.maximum(beyond[0], beyond[1] - thick) < chance.scale(3, 25)
        leather = chance.colour((0.1, 0.7), (0.1, 0.6)) if chance(0.5) else paper * 0.6
        backdrop.paint(board, leather * (1 + chance.scale(0.03, 0.3) * chance.noise(shape, 5)))
    stripes = chance.noise((1, 256), chance.scale(1, 3))[0][leaves.clip(0, 255).astype(np.uint8)]
    stripes = chance.between(0.05, 0.2) * (stripes + 0.6 * chance.noise(shape, 30, 0.08))
    colour = paper * (chance.colour((0.2, 0.7), (0.6, 1)) if chance(0.2) else 1)
    backdrop.paint((thick - leaves).clip(0, 1), colour * (chance.between(0.5, 0.95) + stripes))


def _target(backdrop: Sheet, drawer: Drawer) -> None:
    """A colour chart or a ruler, along one side."""
    chance, (height, width) = drawer.chance, backdrop.shape
    thick, long = chance.whole(20, 70), chance.whole(150, 500)
    box = anywhere(chance, backdrop.shape, (thick, long) if chance(0.5) else (long, thick))
    if box.shape[0] < box.shape[1]:
        box = box.moved(chance.pick([3, height - box.shape[0] - 3]) - box.top, 0)
    else:
        box = box.moved(0, chance.pick([3, width - box.shape[1] - 3]) - box.left)
    part = backdrop.part(box)
    patches = chance.generator.random((3, *(side // 24 + 1 for side in part.shape)), np.float32)
    part.pixels[:] = resized(patches, part.shape, 0) if chance(0.6) else 0.9  # type: ignore
    part.print(drawer.type(part.shape, 12), rgb(0.1, 0.1, 0.1))


def _holes(sheet: Sheet, backdrop: Sheet, left: int, chance: Chance) -> None:
    side, count = chance.whole(12, 40), chance.whole(2, 4)
    hole = drawn((side, side), lambda pen: pen.ellipse((0, 0, 2 * side - 1, 2 * side - 1), 255))
    for k in range(count):
        box = Box.of((side, side)).moved(sheet.shape[0] * (2 * k + 1) // (2 * count), left)
        if box & Box.of(sheet.shape) == box:
            sheet.part(box).hide(hole, backdrop.part(box).pixels)
            sheet.part(box).unjudged[:] = True


def _finger(sheet: Sheet, chance: Chance) -> None:
    (height, width), wide = sheet.shape, chance.whole(30, 90)
    x, long = chance.whole(0, 2 * width), chance.whole(2 * wide, 5 * wide)
    box = (x - wide, 2 * height - long, x + wide, 2 * height + long)
    cover = drawn(sheet.shape, lambda pen: pen.ellipse(box, 255))
    skin = chance.between(0.35, 0.95) * rgb(
        1, chance.between(0.55, 0.75), chance.between(0.45, 0.6)
    )
    sheet.hide(cover, skin * blurred(cover, wide / 5))
