"""What is printed and written on a synthetic page."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from streamseg.documents.ground import grey
from streamseg.geometry import Box, Shape
from streamseg.training.chance import Chance, blurred, rgb
from streamseg.training.marks import Drawer, Marks
from streamseg.training.sheet import Sheet

SMALLEST_BLOCK = 24
SCREEN_TYPE = 14  # Smaller type than this would drown in a halftone screen.
DARKEST_HIGHLIGHTER = 0.62  # of the light; a darker stroke is a felt pen's


class Compositor:
    """Sets one page, in one main ink and one size of type."""

    def __init__(self, drawer: Drawer) -> None:
        self.drawer, self.chance = drawer, drawer.chance
        chance = self.chance
        self.size = chance.scale(8, 22) if chance(0.45) else chance.scale(18, 75)
        self.size *= chance.between(2, 4) if chance(0.08) else 1
        self.skew = chance.between(-2, 2) * chance(0.5)
        self.strength = chance.between(0.6, 0.97) if chance(0.8) else chance.between(0.2, 0.6)
        hue = chance.weighted({"black": 6, "brown": 2.5, "any": 1.5})
        darkness = {
            "black": 1 - chance.colour((0, 0.6), (0, 0.12)),
            "brown": rgb(chance.between(0.65, 0.95), 0.93, 1),
            "any": 1 - chance.colour((0.6, 1), (0.3, 0.75)),
        }[hue]
        self.colour = 1 - self.strength * darkness

    def compose(self, sheet: Sheet) -> None:
        chance, (height, width) = self.chance, sheet.shape
        margin = chance.pick([0, 0.04, 0.1, 0.1, 0.15, 0.25])
        top, left, bottom, right = (margin * chance.between(0.2, 1) for _ in range(4))
        area = Box(
            *map(int, (top * height, left * width, (1 - bottom) * height, (1 - right) * width))
        )
        plain = {
            self.text: 10,
            self.headline: 1.5,
            self.solid: 0.5,
            self.blank: 1.5,
            self.engraving: 1.3,
        }
        rich = {self.panel: 5, self.reversed: 2.5, self.picture: 4, self.chart: 1.5, self.map: 1}
        kinds = plain | rich | {self.solid: 1.6, self.headline: 2} if chance(0.55) else plain
        if chance(0.08):
            self.map(sheet.part(area))
        elif chance(0.15):  # a plate or a figure, with text beside it
            blocks = sorted(self._blocks(area, chance.whole(0, 2)), key=lambda box: -box.area)
            for number, box in enumerate(blocks):
                (self.text if number else self.picture)(sheet.part(box))
        else:
            if chance(0.12):
                kinds = {self.blank: 4, self.text: 1, self.headline: chance.pick([0.5, 6])}
            for box in self._blocks(area, chance.whole(0, 4)):
                chance.weighted(kinds)(sheet.part(box))

    def specimen(self, sheet: Sheet) -> None:
        """One of the things that are too rare on whole pages to be learned from them."""
        chance, drawer = self.chance, self.drawer
        self.size = min(self.size, 60)
        grounds = {self.panel: 4, self.map: 2, self.reversed: 1, self.chart: 0.5, self.text: 6}
        pale = {self.faded: 7, self.engraved_map: 3}
        (ground := chance.weighted(grounds | pale | {self.blank: 2.5}))(sheet)
        if ground == self.blank and chance(0.3):
            sheet.print(drawer.dotted(sheet.shape, chance.between(20, 55)), self._any_ink())
        elif ground in (self.text, self.blank):
            kinds = {drawer.stamp: 4, drawer.bullets: 2, drawer.brush: 1.5, drawer.bars: 3}
            marks = chance.weighted(kinds | {drawer.contours: 1})(sheet.shape)
            colour = self._any_ink() if chance(0.6) else self._other_ink()
            sheet.print(self._worn(marks) if chance(0.6) else marks, colour, opaque=chance(0.35))

    def faded(self, sheet: Sheet) -> None:
        """A worn stamp, a pale grid or rubrics, beside the page's own ink."""
        chance, drawer, (height, width) = self.chance, self.drawer, sheet.shape
        cut = chance.whole(height // 6, height // 2)
        sheet.part(Box(0, 0, cut, width)).print(self._lettering((cut, width)), self.colour)
        rest = sheet.part(Box(cut, 0, height, width))
        kind = chance.weighted({"stamp": 3, "grid": 2, "rubrics": 3})
        if kind == "rubrics":
            red = rgb(chance.between(0, 0.35), chance.between(0.8, 1), chance.between(0.6, 1.1))
            colour = 1 - chance.between(0.2, 0.65) * red if chance(0.7) else self._other_ink()
            rest.print(self._lettering(rest.shape), colour)
            return
        darkness = 1 - chance.colour((0, 1), (0, 0.15) if chance(0.5) else (0.3, 0.9))
        if kind == "grid":
            lines = drawer.ruling(sheet.shape, chance.scale(20, 90), self.skew)
            soft = Marks(blurred(lines.cover, chance.between(0.4, 1.2)), lines.truth)
            sheet.print(soft, 1 - chance.scale(0.1, 0.3) * darkness)
            return
        cover, truth = drawer.stamp(rest.shape)
        tooth = (1 + chance.between(0.2, 0.6) * chance.noise(rest.shape, 1.8)).clip(0.2)
        pressure = np.exp(0.4 * chance.noise(rest.shape, chance.scale(30, 150)))
        rest.print(Marks(cover * tooth * pressure, truth), 1 - chance.scale(0.1, 0.3) * darkness)

    def engraved_map(self, sheet: Sheet) -> None:
        """Lines finer than a pixel, which on steep ground almost run together."""
        chance, self.size = self.chance, self.chance.scale(10, 22)
        colour = 1 - chance.between(0.5, 1) * rgb(0.3, 0.58, 0.76)
        sheet.print(self.drawer.relief(sheet.shape), colour if chance(0.7) else self._any_ink())
        for _ in range(chance.whole(0, 2)):
            cover, truth = self.drawer.contours(sheet.shape)
            sheet.print(Marks(cover * chance.between(0.5, 1), truth), self._other_ink())
        self._labels(sheet)

    def annotate(self, sheet: Sheet) -> None:
        """What others add: lines, ruling, highlighter, stamps and notes."""
        chance, drawer = self.chance, self.drawer
        if chance(0.15):
            sheet.print(drawer.contours(sheet.shape), self._other_ink())
        if chance(0.16):
            lines = drawer.ruling(sheet.shape, chance.scale(14, 90), self.skew)
            sheet.print(lines, 1 - chance.scale(0.14, 0.7) * (1 - chance.colour((0, 1), (0, 0.7))))
        if chance(0.12):
            sheet.print(drawer.margin(sheet.shape), self._any_ink())
        for _ in range(chance(0.15) * chance.whole(1, 7)):
            high = max(self.size * chance.between(1, 1.6), 14)
            part = sheet.part(self._anywhere(sheet, (int(high), chance.whole(3 * high, 800))))
            streaks = 1 + 0.06 * chance.noise(part.shape, 3, 30)
            cover = streaks * chance.between(0.7, 1) * ~part.fill
            part.tint(cover, self._bright(DARKEST_HIGHLIGHTER))
            part.fill[:] = True
        for _ in range(chance(0.3) * chance.whole(1, 2)):
            side = chance.whole(90, 500)
            part = sheet.part(self._anywhere(sheet, (side, int(side * chance.between(1, 1.5)))))
            part.print(self._worn(drawer.stamp(part.shape)), self._other_ink())
        for broad in (drawer.bullets, drawer.brush):
            if chance(0.2):
                shape = chance.whole(120, 700), chance.whole(120, 700)
                part = sheet.part(self._anywhere(sheet, shape))
                marks = broad(part.shape)
                part.print(self._worn(marks) if chance(0.5) else marks, self._any_ink())
        for _ in range(chance(0.35) * chance.whole(1, 3)):
            part = sheet.part(self._anywhere(sheet, (chance.whole(50, 250), chance.whole(90, 500))))
            size = chance.scale(22, 70)
            note = (
                drawer.writing(part.shape, size) if chance(0.4) else drawer.type(part.shape, size)
            )
            part.print(self._worn(note), self._other_ink(), opaque=chance(0.25))

    def blank(self, sheet: Sheet) -> None:
        """Bare paper, with at most a page number."""
        if self.chance(0.4):
            self.text(sheet.part(self._anywhere(sheet, (int(2 * self.size), int(4 * self.size)))))

    def text(self, sheet: Sheet) -> None:
        chance = self.chance
        sheet.print(
            self._lettering(sheet.shape), self._other_ink() if chance(0.15) else self.colour
        )
        if chance(0.2):
            sheet.print(self.drawer.frame(sheet.shape), self.colour)
        elif chance(0.08):
            pitch = self.size * chance.between(1.5, 4)
            sheet.print(self.drawer.ruling(sheet.shape, pitch, self.skew), self.colour)

    def headline(self, sheet: Sheet) -> None:
        colour = self._other_ink() if self.chance(0.3) else self.colour
        sheet.print(self._worn(self.drawer.headline(sheet.shape)), colour)

    def engraving(self, sheet: Sheet) -> None:
        sheet.print(self.drawer.engraving(sheet.shape), self.colour)
        if self.chance(0.35):  # coloured by hand
            self._washes(sheet, self.chance.whole(1, 4), self.chance.scale(60, 300))
        if self.chance(0.4):
            sheet.print(self.drawer.frame(sheet.shape), self.colour)

    def solid(self, sheet: Sheet) -> None:
        """Bars of any ink, or a shape with nothing on it."""
        chance = self.chance
        if chance(0.25):  # A pale shape is a fill.
            cover = self.drawer.outline(sheet.shape)
            sheet.tint(cover, chance.colour((0.2, 0.6), (0.7, 1)))
            sheet.fill |= cover > 0.5
            return
        if chance(0.5):
            sheet.print(self.drawer.bars(sheet.shape), self._any_ink(), opaque=chance(0.3))
            return
        part = sheet.part(self._anywhere(sheet, (chance.whole(30, 260), chance.whole(30, 500))))
        cover = self.drawer.outline(part.shape) if chance(0.5) else np.ones(part.shape, np.float32)
        part.print(Marks.of(cover), chance.colour((0, 1), (0.03, 0.25 if chance(0.7) else 0.5)))

    def panel(self, sheet: Sheet) -> None:
        """Tints or screens, mostly with text on them."""
        chance = self.chance
        screened = self.size > SCREEN_TYPE and chance(0.5)
        for part in self._rows(sheet):
            colour = chance.colour((0.15, 0.8), (0.7, 1))
            if chance(0.45):
                colour = chance.colour((0, 0.1), (0.33, 0.88))
            if screened:
                tone = np.full(part.shape, chance.between(0.08, 0.45), np.float32)
                part.tint(self._screen(tone, self.size / 3.5), self._any_ink())
            else:
                part.tint(1 + 0.03 * chance(0.3) * chance.noise(part.shape, 40), colour)
            part.fill[:] = True
            if chance(0.85) or grey(colour).item() < DARKEST_HIGHLIGHTER:
                inner = self._inset(part)
                inner.print(self._lettering(inner.shape), self.colour * chance.between(0.4, 1))
            if chance(0.25):
                part.print(self.drawer.frame(part.shape), self.colour)

    def reversed(self, sheet: Sheet) -> None:
        """Light lettering on dark panels."""
        chance = self.chance
        for part in self._rows(sheet):
            paper = part.pixels.copy()
            part.tint(1, chance.colour((0, 1), (0.04, 0.3 if chance(0.6) else 0.65)))
            part.fill[:] = part.negative[:] = True
            box = self._inner(part.shape)
            marks = self._lettering(box.shape) if chance(0.8) else self.drawer.headline(box.shape)
            inner = part.part(box)
            inner.paint(marks.cover, paper[:, *box.slices] * chance.colour((0, 0.4), (0.9, 1)))
            inner.ink |= marks.truth

    def picture(self, sheet: Sheet) -> None:
        chance, tones = self.chance, self.drawer.photograph(sheet.shape).clip(0, 1)
        tones = tones ** chance.scale(0.6, 1.7)
        if chance(0.45):
            tones = grey(tones)[None] ** rgb(chance.between(0.8, 1), 1, chance.between(1, 1.2))
        if chance(0.25):
            tones = 1 - self._screen(1 - grey(tones), 6) * (1 - 0.5 * tones)
        cover = (
            self.drawer.outline(sheet.shape) if chance(0.2) else np.ones(sheet.shape, np.float32)
        )
        sheet.tint(cover * chance.between(0.8, 1), tones)
        sheet.picture |= cover > 0.5
        if chance(0.35):
            size = chance.scale(18, 70)
            box = self._anywhere(
                sheet, (int(size * chance.between(1.6, 4)), chance.whole(120, 600))
            )
            part, marks = sheet.part(box), self.drawer.type(box.shape, size)
            light = part.pixels.mean() < 0.35 and part.picture.all()
            part.paint(marks.cover, chance.between(0.85, 1) if light else chance.between(0, 0.08))
            part.ink |= marks.truth
            part.negative[:] = light

    def chart(self, sheet: Sheet) -> None:
        chance, (height, width) = self.chance, sheet.shape
        if chance(0.5):
            sheet.tint(1, chance.colour((0.1, 0.4), (0.75, 1)))
            sheet.fill[:] = True
        wide = chance.whole(24, 90)
        for left in range(wide // 2, width - wide, int(wide * chance.between(1, 2))):
            bar = sheet.part(Box(chance.whole(0, height - 12), left, height, left + wide))
            bar.tint(1, self._bright(0.55))
            bar.fill[:] = True
            bar.print(self.drawer.frame(bar.shape), self.colour)
        self._labels(sheet)

    def map(self, sheet: Sheet) -> None:
        chance = self.chance
        self._washes(sheet, chance.whole(0, 3), chance.scale(150, 600))
        for _ in range(chance.whole(1, 3)):
            colour = self._other_ink() if chance(0.7) else self.colour
            sheet.print(self.drawer.contours(sheet.shape), colour)
        if chance(0.5):
            lines = self.drawer.ruling(sheet.shape, chance.scale(40, 300), chance.between(-9, 9))
            sheet.print(lines, self.colour)
        self._labels(sheet)

    def _washes(self, sheet: Sheet, count: int, size: float) -> None:
        chance = self.chance
        for _ in range(count):
            land = chance.clouds(sheet.shape, size) - chance.between(-0.3, 1)
            land = (land * 60).clip(0, 1) * ~sheet.fill
            sheet.tint(land, chance.colour((0.2, 0.65), (0.7, 1)))
            sheet.fill |= land > 0.5

    def _labels(self, sheet: Sheet) -> None:
        for _ in range(self.chance.whole(2, 14)):
            size = min(self.size, 36) * self.chance.between(0.9, 1.4)
            part = sheet.part(self._anywhere(sheet, (int(2 * size), int(6 * size))))
            part.print(self.drawer.type(part.shape, size), self.colour)

    def _lettering(self, shape: Shape) -> Marks:
        chance, drawer = self.chance, self.drawer
        size = min(self.size * (chance.scale(0.8, 1.8) if chance(0.3) else 1), shape[0] / 1.3)
        if size > 16 and chance(0.25):
            return drawer.writing(shape, size)
        if size > 20 and chance(0.1):
            return drawer.dotted(shape, size)
        return self._worn(drawer.type(shape, max(size, 7), self.skew))

    def _worn(self, marks: Marks) -> Marks:
        """Ink that took unevenly, or pencil on the paper's tooth."""
        chance, (cover, truth) = self.chance, marks
        for size, most in [(chance.scale(15, 200), 0.3), (chance.scale(1.2, 4), 0.25)]:
            if chance(0.45):
                wear = chance.between(0.05, most) * (chance.noise(cover.shape, size) + 0.5)
                cover = cover * (1 - wear).clip(0.35, 1)
        return Marks(cover, truth)

    def _other_ink(self) -> np.ndarray:
        chance = self.chance
        if chance(0.35):  # pencil
            return 1 - chance.scale(0.15, 0.55) * (1 - chance.colour((0, 1), (0, 0.1)))
        return 1 - chance.scale(0.28, 1) * (1 - chance.colour((0.55, 1), (0.4, 0.9)))

    def _any_ink(self) -> np.ndarray:
        """The page's own, or another that is dark enough to be no tint."""
        chance = self.chance
        if chance(0.35):
            return self.colour
        darkness = 1 - chance.colour(chance.pick([(0, 0.1), (0.6, 1), (0.6, 1)]), (0.3, 1))
        return (1 - darkness * chance.between(0.4, 0.8) / grey(darkness)).clip(0.03)

    def _bright(self, darkest: float) -> np.ndarray:
        colour = self.chance.colour((0.3, 0.8), (0.8, 1))
        return 1 - (1 - colour) * min((1 - darkest) / (1 - grey(colour).item()), 1)

    def _screen(self, tone: np.ndarray, coarsest: float) -> np.ndarray:
        chance = self.chance
        pitch = chance.between(2.8, min(coarsest, 11))
        angle = chance.pick([0, 0.26, 0.785, 0.785, chance.between(0, 1.57)])
        y, x = (np.arange(side, dtype=np.float32) * (2 * np.pi / pitch) for side in tone.shape)
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        spot = np.cos(y[:, None] * cos + x * sin) + np.cos(x * cos - y[:, None] * sin)
        # At this level of the spot function, the dots cover about `tone` of the paper.
        return blurred(((1.3 * tone - 0.6 + spot / 4) * pitch + 0.5).clip(0, 1), 0.4)

    def _rows(self, sheet: Sheet) -> Iterator[Sheet]:
        """The whole block, or bands of it as in a table."""
        height, width = sheet.shape
        high = height if self.chance(0.4) else int(max(self.size * self.chance.scale(1.4, 6), 16))
        for top in range(0, max(height - high, 0) + 1, int(high * self.chance.between(1, 2.2))):
            yield sheet.part(Box(top, 0, top + high, width))

    def _inner(self, shape: Shape) -> Box:
        inset = self.chance.whole(1, min(shape) // 7)
        right = shape[1] - inset if self.chance(0.7) else self.chance.whole(shape[1] / 3, shape[1])
        return Box(inset, inset, shape[0] - inset, right)

    def _inset(self, sheet: Sheet) -> Sheet:
        return sheet.part(self._inner(sheet.shape))

    def _anywhere(self, sheet: Sheet, shape: Shape) -> Box:
        return anywhere(self.chance, sheet.shape, shape)

    def _blocks(self, box: Box, depth: int) -> Iterator[Box]:
        chance = self.chance
        axis = int(chance(0.3 if box.shape[0] > box.shape[1] / 2 else 0.7))
        gap, cut = chance.whole(2, 24), int(box.shape[axis] * chance.between(0.2, 0.8))
        if not depth or min(cut, box.shape[axis] - cut) < SMALLEST_BLOCK + gap:
            yield box
            return
        first, second = list(box), list(box)
        first[2 + axis], second[axis] = box[axis] + cut - gap, box[axis] + cut
        for part in (first, second):
            yield from self._blocks(Box(*part), chance.whole(max(depth - 2, 0), depth - 1))


def anywhere(chance: Chance, page: Shape, shape: Shape) -> Box:
    """A box of this shape on the page, or as much of it as fits."""
    height, width = min(shape[0], page[0]), min(shape[1], page[1])
    top, left = chance.whole(0, page[0] - height), chance.whole(0, page[1] - width)
    return Box(top, left, top + height, left + width)
