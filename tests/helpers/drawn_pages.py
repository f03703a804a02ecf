"""Pages with known truth: inks are laid on paper, which is then soiled and scanned."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter

BLACK, RED, BLUE = (30, 28, 28), (200, 40, 35), (35, 60, 175)
GREEN, VIOLET = (30, 135, 70), (150, 90, 190)
CREAM = (238, 230, 208)
BROWN_STAIN = np.array([0.65, 0.95, 1.4], np.float32)  # darkness in R, G and B
LETTERS = list("aaabcddeeeefghiiiklmnnooprrssttuvwy.,ABEHMST1479      ")


class Sheet:
    """`truth` is 0 for paper, and numbers the inks from 1 in the order of their first use."""

    def __init__(self, shape=(700, 900), paper=CREAM, seed=0):
        self.shape = shape
        self.random = np.random.default_rng(seed)
        self.pixels = np.full((*shape, 3), paper, np.float32)
        self.truth = np.zeros(shape, np.uint8)
        self.inks = []

    def cover(self, draw, zoom=1):
        """The share of each pixel that `draw(pen)` covers, on a canvas `zoom` times as fine."""
        canvas = Image.new("L", (self.shape[1] * zoom, self.shape[0] * zoom))
        pen = ImageDraw.Draw(canvas)
        pen.ink = 255
        draw(pen)
        return np.asarray(canvas.reduce(zoom), np.float32) / 255

    def lay(self, ink, cover, density=1):
        if ink not in self.inks:
            self.inks.append(ink)
        self.pixels += (cover * density)[..., None] * (np.float32(ink) - self.pixels)
        self.truth[cover >= 0.5] = 1 + self.inks.index(ink)
        return self

    def writing(self, box, size=28, bold=0, font=None):
        """The cover of lines of random letters in (top, left, bottom, right)."""
        top, left, bottom, right = box
        face = ImageFont.truetype(font, size) if font else ImageFont.load_default(size)

        def draw(pen):
            for y in range(top, bottom - size, int(size * 1.35)):
                line = "".join(self.random.choice(LETTERS, int(2.1 * (right - left) / size)))
                pen.text((left, y), line, 255, face, stroke_width=bold)

        return self.cover(draw)

    def text(self, ink, box, size=28, bold=1):
        return self.lay(ink, self.writing(box, size, bold))

    def line(self, ink, points, width=2):
        """`points` are (x, y), as in Pillow."""
        return self.lay(ink, self.cover(lambda pen: pen.line(points, 255, width)))

    def solid(self, ink, box, oval=False):
        corners = (box[1], box[0], box[3] - 1, box[2] - 1)
        cover = self.cover(lambda pen: (pen.ellipse if oval else pen.rectangle)(corners, 255))
        return self.lay(ink, cover)

    def stamp(self, ink, centre, radius=34, width=3):
        y, x = centre

        def draw(pen):
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), None, 255, width)
            pen.line((x - radius // 2, y, x + radius // 2, y), 255, width)

        return self.lay(ink, self.cover(draw))

    def shade(self, cover, darkness, blur):
        """Darken without ink. `darkness` is one number, or one for each of R, G and B."""
        self.pixels *= 1 - gaussian_filter(cover, blur)[..., None] * np.float32(darkness)
        return self

    def spots(self, count, radii, darkness, blur, hue=BROWN_STAIN):
        """Stains and foxing."""

        def draw(pen):
            for _ in range(count):
                y, x = self.random.uniform(0, self.shape)
                a, b = self.random.uniform(*radii) * self.random.uniform(0.8, 1.2, 2)
                pen.ellipse((x - a, y - b, x + a, y + b), 255)

        return self.shade(self.cover(draw), darkness * hue, blur)

    def show_through(self, darkness=0.2, blur=2.0, size=28, bold=1):
        return self.shade(self.writing((9, 9, *self.shape), size, bold)[:, ::-1], darkness, blur)

    def scan(self, blur=0.8, noise=3.0, falloff=0.3):
        """The page as 8-bit RGB, under light that falls by `falloff` from corner to corner."""
        y, x = (np.linspace(0, 0.5, size, dtype=np.float32) for size in self.shape)
        pixels = gaussian_filter(self.pixels, (blur, blur, 0))
        pixels *= (1 - falloff * (y[:, None] + x))[..., None]
        pixels += noise * self.random.standard_normal(pixels.shape, np.float32)
        return np.clip(np.rint(pixels), 0, 255).astype(np.uint8)
