"""The shapes that ink takes: type, handwriting, rules, contours, engravings, stamps and solids."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from streamseg.documents.ground import grey
from streamseg.documents.morphology import dilated
from streamseg.geometry import Shape
from streamseg.training.chance import (
    Chance,
    blurred,
    drawn,
    in_levels,
    resized,
    turned,
    unit,
    zoomed,
)
from streamseg.training.material import Material

EM = 48  # pixels, in a galley
GALLEY_LINES, GALLEY_WIDTH = 12, 1400
GALLEYS = 160  # Setting type is slow, so this many are kept, and one is replaced now and then.
FAINTEST_HAIRLINE = 0.22  # of a pixel
HAIRLINE_REACH = 0.65  # pixels to each side that are a hairline's, so that it is unbroken
PEN_EDGE, TYPE_EDGE = 0.15, 0.55  # of a stroke's darkness: where its outline lies


class Marks(NamedTuple):
    cover: np.ndarray  # how much ink each pixel has, from 0 to 1
    truth: np.ndarray

    @classmethod
    def of(cls, cover: np.ndarray) -> Marks:
        """A pixel is ink if half covered, or if it is the best that a hairline has."""
        return cls(cover, cover > np.maximum(0.48 * dilated(cover, 1), FAINTEST_HAIRLINE))


def trimmed(truth: np.ndarray, darkness: np.ndarray, edge: float) -> np.ndarray:
    """The contests' truth takes in a stroke's soft edge, and would teach bold type."""
    return truth & (darkness > edge * dilated(darkness, 2))


class Drawer:
    def __init__(self, material: Material, chance: Chance) -> None:
        self.material, self.chance = material, chance
        self._galleys: list[np.ndarray] = []

    def type(self, shape: Shape, size: float, skew: float = 0) -> Marks:
        """Lines of text, `size` pixels to the em."""
        chance = self.chance
        if len(self._galleys) < GALLEYS // 8 or chance(0.04):
            self._galleys = [*self._galleys[-GALLEYS:], self._galley()]
        galley = chance.pick(self._galleys)
        pitch = len(galley) / GALLEY_LINES * size / EM
        wide = size / EM * chance.scale(0.8, 1.2)
        galley = chance.window(galley, (len(galley), min(int(shape[1] / wide) + 2, GALLEY_WIDTH)))
        galley = resized(
            galley,
            (round(pitch * GALLEY_LINES), round(galley.shape[1] * wide)),
            Image.Resampling.BOX if size < EM else Image.Resampling.BICUBIC,
        )
        cover, ragged = np.zeros(shape, np.uint8), chance.pick([0.1, 0.2, 0.9])
        step, high = pitch * (chance.between(1, 2.5) if chance(0.2) else 1), int(pitch)
        for top in np.arange(0, max(shape[0] - high, 0) + 1, step).astype(int):
            first = round(pitch * chance.whole(0, GALLEY_LINES - 1))
            line = np.roll(galley[first : first + high], chance.whole(0, 999), 1)[: shape[0] - top]
            long = int(shape[1] * (chance.between(0.3, 1) if chance(ragged) else 1))
            cover[top : top + len(line), :long] = chance.window(line, (len(line), long))
        return Marks.of(unit(turned(cover, skew) if skew else cover))

    def headline(self, shape: Shape) -> Marks:
        chance, canvas = self.chance, Image.new("L", shape[::-1])
        path, alphabet = chance.pick(chance.pick(self.material.families))
        size = int(min(shape[0] * chance.between(0.5, 1.1), chance.scale(60, 400))) + 4
        font, bold = ImageFont.truetype(path, size), size * chance.pick([0, 0, 0.02, 0.05])
        for top in range(0, max(shape[0] - size, 0) + 1, int(1.2 * size)):
            text = self._words(alphabet.upper() if chance(0.6) else alphabet, 2 * shape[1] // size)
            place = chance.whole(0, shape[1] // 5), top + size // 2
            ImageDraw.Draw(canvas).text(place, text, 255, font, "lm", stroke_width=int(bold))
        return Marks.of(unit(np.asarray(canvas)))

    def dotted(self, shape: Shape, size: float) -> Marks:
        """The type of a dot-matrix printer."""
        pitch = max(size / self.chance.between(8, 12), 2.5)
        dots = self.type((int(shape[0] / pitch) + 2, int(shape[1] / pitch) + 2), 11).truth
        y, x = (np.arange(side, dtype=np.float32) / pitch for side in shape)
        distance = pitch * np.hypot(y[:, None] % 1 - 0.5, x % 1 - 0.5)
        cover = (pitch * self.chance.between(0.33, 0.6) + 0.5 - distance).clip(0, 1)
        return Marks.of(cover * dots[y.astype(int)][:, x.astype(int)])

    def writing(self, shape: Shape, size: float) -> Marks:
        """Real strokes, cut out by their truth."""
        page, zoom = self.chance.pick(self.material.pages), min(max(size / 40, 0.4), 2)
        both = np.stack([page.strokes, page.ink * np.uint8(255)])
        part = self.chance.window(both, (int(shape[0] / zoom) + 1, int(shape[1] / zoom) + 1))
        cover, truth = resized(part, shape, Image.Resampling.BICUBIC)
        truth, cover = trimmed(truth > 127, cover, PEN_EDGE), unit(cover)
        if self.chance(0.3):  # A pointed pen's hairlines are far paler than its downstrokes.
            cover *= 0.4 + 0.6 * dilated(cover, 1) ** 2
        return Marks(cover, truth)

    def ruling(self, shape: Shape, pitch: float, skew: float = 0) -> Marks:
        chance = self.chance
        y, x = np.ogrid[: shape[0], : shape[1]]
        y, x, slope = y.astype(np.float32), x.astype(np.float32), np.float32(np.radians(skew))
        width, cover = chance.scale(0.9, min(4, pitch / 4 + 1)), np.zeros(shape, np.float32)
        across = pitch * chance.pick([1, 1, 3, 7, 30])
        for place, step in [(y + slope * x, pitch), (x - slope * y, across)][: chance.whole(1, 2)]:
            distance = np.abs((place + chance.between(0, step)) % step - step / 2)
            cover = np.maximum(cover, (width / 2 + 0.5 - distance).clip(0, 1))
        if chance(0.15):  # dashes, or the dots that lead to a page number
            period = max(width, 1.5) * chance.scale(2.5, 9)
            cover *= (period * chance.between(0.2, 0.7) - (x + y) % period).clip(0, 1)
        return Marks.of(cover)

    def margin(self, shape: Shape) -> Marks:
        """One or two rules down the whole page, near its side."""
        chance, cover = self.chance, np.zeros(shape, np.float32)
        left, width = int(shape[1] * chance.between(0.03, 0.2)), round(chance.scale(1, 6))
        for line in range(chance.whole(1, 2)):
            cover[:, left + 3 * line * width :][:, :width] = 1
        return Marks.of(cover if chance(0.6) else cover[:, ::-1])

    def frame(self, shape: Shape) -> Marks:
        """Rules along some sides of a box."""
        cover, width = np.zeros(shape, np.float32), round(self.chance.scale(1, 7))
        sides = [cover[:width], cover[-width:], cover[:, :width], cover[:, -width:]]
        for side in sides if self.chance(0.4) else [self.chance.pick(sides)]:
            side[:] = 1
        return Marks(cover, cover > 0)

    def contours(self, shape: Shape) -> Marks:
        chance, size = self.chance, self.chance.scale(50, 400)
        height = chance.noise(shape, size) + chance.between(0, 0.1) * chance.noise(shape, size / 7)
        height *= size / chance.scale(12, 300)
        slope = np.hypot(*np.gradient(height)) + 1e-4
        width = chance.between(0.8, 3)
        cover = (width / 2 + 0.5 - np.abs(height % 1 - 0.5) / slope).clip(0, 1)
        cover *= slope < 0.45 / width
        return Marks.of(cover * (chance.noise(shape, 6) > -0.3) if chance(0.15) else cover)

    def relief(self, shape: Shape) -> Marks:
        """Hairline contours, of which every fifth is bolder."""
        chance, size = self.chance, self.chance.scale(50, 200)
        height = chance.noise(shape, size) + chance.between(0, 0.15) * chance.noise(shape, size / 5)
        slope = np.hypot(*np.gradient(height)) + 1e-6
        gain = 1 / (chance.between(2.6, 5) * np.quantile(slope, 0.9))
        height, slope = height * gain, slope * gain
        width = chance.between(0.5, 1) * np.where(np.floor(height) % 5, 1, chance.between(1, 2.4))
        distance = np.abs(height % 1 - 0.5) / slope
        cover = np.minimum(width / 2 + 0.5 - distance, width).clip(0, 1).astype(np.float32)
        return Marks(cover, distance < np.maximum(width / 2, HAIRLINE_REACH))

    def photograph(self, shape: Shape) -> np.ndarray:
        photograph = self.chance.pick(self.material.photographs)
        zoom = max(np.divide(shape, photograph.shape[1:])) * self.chance.between(1, 1.5)
        part = self.chance.window(photograph, (int(shape[0] / zoom) + 1, int(shape[1] / zoom) + 1))
        return unit(resized(part, shape, Image.Resampling.BICUBIC))

    def engraving(self, shape: Shape) -> Marks:
        """A photograph's outlines, shaded with lines that swell; or a printer's ornament."""
        chance, tone = self.chance, grey(self.photograph(shape))
        pitch = chance.scale(3.5, 12)
        soft = blurred(tone, pitch / 4)
        outlines = (blurred(tone, pitch * 0.8) - soft) / (tone.std() + 0.02) * 14 - 0.4
        y, x = (np.arange(side, dtype=np.float32) for side in shape)
        bend = chance.noise(shape, 12 * pitch)
        cover = outlines
        for angle in [chance.between(0, 3.1) for _ in range(chance.whole(1, 2))]:
            phase = (y[:, None] * float(np.cos(angle)) + x * float(np.sin(angle))) / pitch + bend
            swell = (np.median(soft) - soft + chance.between(0, 0.3)).clip(-0.2, 0.6) / 2
            cover = np.maximum(cover, (swell - np.abs(phase % 1 - 0.5)) * pitch + 0.5)
        if chance(0.35):
            cover = (chance.between(0.3, 0.8) - np.abs(chance.noise(shape, 1.6 * pitch))) * pitch
            cover = np.where(x < shape[1] / 2, cover, cover[:, ::-1])
        return Marks.of(cover.clip(0, 1) * (self.outline(shape) if chance(0.5) else 1))

    def stamp(self, shape: Shape) -> Marks:
        chance, (height, width) = self.chance, shape
        box = width // 5, height // 5, 9 * width // 5, 9 * height // 5
        wide = int(chance.scale(3, 3 + min(shape) / 7))
        oval = chance(0.7)
        ring = drawn(shape, lambda p: (p.ellipse if oval else p.rectangle)(box, None, 255, wide))
        inner = ring[height // 4 : -height // 4, width // 5 : -width // 5]
        legend = (
            self.headline((len(inner) * 2 // 3, inner.shape[1]))
            if chance(0.35)
            else self.type(inner.shape, height / chance.between(3, 12))
        ).cover
        inner[: len(legend)] = np.maximum(inner[: len(legend)], legend)
        return Marks.of(turned(ring, chance.between(-40, 40)))

    def bars(self, shape: Shape) -> Marks:
        """Thick rules, bullets, or a bar code."""
        chance, cover = self.chance, np.zeros(shape, np.float32)
        bars = cover if chance(0.6) else cover.T
        thick, top = chance.scale(4, 40), 0
        while top < len(bars):
            high, first = int(thick * chance.between(0.7, 1.3)), chance.whole(0, bars.shape[1] // 8)
            bars[top : top + high, first : chance.whole(first + high, bars.shape[1])] = 1
            top += int(high * chance.between(1.7, 5))
        return Marks(cover, cover > 0)

    def bullets(self, shape: Shape) -> Marks:
        """Discs, squares, triangles and dashes, scattered or down a column."""
        chance, usual = self.chance, self.chance.scale(4, 45)

        def draw(pen: ImageDraw.ImageDraw) -> None:
            column, corners = chance.whole(0, 2 * shape[1]) * chance(0.5), chance.pick([3, 4, 0, 0])
            for _ in range(chance.whole(3, 25)):
                x, y = column or chance.whole(0, 2 * shape[1]), chance.whole(0, 2 * shape[0])
                radius = usual * chance.scale(0.7, 1.3)
                if chance(0.2):
                    pen.rectangle((x, y, x + radius * chance.scale(2, 30), y + 2 * radius), 255)
                elif corners:
                    pen.regular_polygon((x, y, 1.3 * radius), corners, chance.pick([0, 45]), 255)
                else:
                    pen.circle((x, y), radius, 255)

        return Marks.of(drawn(shape, draw))

    def brush(self, shape: Shape) -> Marks:
        """Loops, ticks and crossings-out of a felt pen, a crayon or a brush."""
        chance, wide = self.chance, self.chance.scale(3, 40)

        def draw(pen: ImageDraw.ImageDraw) -> None:
            for _ in range(chance.whole(1, 4)):
                path = chance.noise((2, 120), 1, chance.scale(15, 120)) * 0.6 + 1
                points = (path.T * shape[::-1]).ravel().tolist()
                pen.line(points, 255, int(2 * wide), "curve")

        return Marks.of(drawn(shape, draw))

    def outline(self, shape: Shape) -> np.ndarray:
        """The cover of an oval, a polygon or a blob that fills much of `shape`."""
        chance, (height, width) = self.chance, shape
        if chance(0.35):
            return drawn(shape, lambda pen: pen.ellipse((0, 0, 2 * width, 2 * height), 255))
        corners, rough = chance.pick([(3, 0.1), (4, 0), (5, 0.3), (8, 0.4), (40, 0.15), (60, 0.3)])
        angles = np.arange(corners) * 2 * np.pi / corners + chance.between(0, 6)
        radii = 1 - rough * chance.generator.random(corners)
        x, y = width * (1 + radii * np.cos(angles)), height * (1 + radii * np.sin(angles))
        return drawn(shape, lambda pen: pen.polygon(list(zip(x, y, strict=True)), 255))

    def _words(self, alphabet: str, letters: int) -> str:
        spaced = list(alphabet + " " * (len(alphabet) // 6))
        return "".join(self.chance.generator.choice(spaced, letters + 1))

    def _galley(self) -> np.ndarray:
        chance = self.chance
        path, alphabet = chance.pick(chance.pick(self.material.families))
        font, pitch = ImageFont.truetype(path, EM), int(EM * chance.between(1, 1.5))
        canvas = Image.new("L", (GALLEY_WIDTH, GALLEY_LINES * pitch))
        for line in range(GALLEY_LINES):
            text = self._words(alphabet, int(1.3 * GALLEY_WIDTH / font.getlength(alphabet[:6]) * 6))
            ImageDraw.Draw(canvas).text((0, (line + 0.5) * pitch), text, 255, font, "lm")
        galley = np.asarray(canvas)
        if chance(0.4):
            return galley
        # Metal type spreads or starves, and leaves a rough edge.
        spread = blurred(unit(galley), chance.between(0.8, 1.5)) - chance.between(0.15, 0.45)
        rough = zoomed(chance.grain((len(galley) // 3 + 1, GALLEY_WIDTH // 3 + 1)), 3)
        rough = chance.window(rough, galley.shape) * chance.between(0, 0.08) * (spread > -0.12)
        return in_levels(4 * (spread + rough) + 0.5)
