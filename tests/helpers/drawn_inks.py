"""Pages of overprinted inks with a mask for each. Training shares no code with this drawer."""

from typing import NamedTuple

import imagecodecs
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter

SHAPE = (512, 640)
PAPER = np.array([240, 234, 216])
WORDS = "the of survey river parish account received north timber council 1874 Mill Road"
COLOURS = {  # on white
    "black": (28, 27, 30),
    "grey": (140, 140, 143),
    "brown": (172, 108, 58),
    "red": (208, 48, 52),
    "blue": (42, 88, 196),
    "light blue": (135, 180, 228),
    "green": (38, 140, 76),
    "violet": (132, 72, 184),
}


class Page(NamedTuple):
    pixels: np.ndarray
    masks: dict  # by the name of the ink
    colours: dict  # of each ink on the paper

    @property
    def flat(self):
        planes = np.moveaxis(self.pixels * (224 / PAPER), 2, 0)
        return np.ascontiguousarray(planes.round().clip(0, 255), np.uint8)

    @property
    def strokes(self):
        return np.any(list(self.masks.values()), axis=0)


def mask_of(draw):
    canvas = Image.new("1", SHAPE[::-1])
    draw(ImageDraw.Draw(canvas))
    return np.array(canvas)


def waves(random, count, gap, swing, width=2, upright=False):
    """Lines that run across the page, side by side, `gap` apart."""
    along = np.arange(-5.0, max(SHAPE) + 5, 4)
    periods, phases = random.uniform([45, 18], [90, 35]), random.uniform(0, 6, 2)
    start = random.uniform(0.2, 0.8) * gap

    def draw(pen):
        for k in range(count):
            turn = phases + k * gap / 150
            across = start + k * gap + swing * np.sin(along[:, None] / periods + turn) @ [1, 0.3]
            points = np.column_stack((across, along) if upright else (along, across))
            pen.line(points.round().ravel().tolist(), 1, width, "curve")

    return mask_of(draw)


def words(random, places, size, count):
    def draw(pen):
        for place in places:
            pen.text(
                place,
                " ".join(random.choice(WORDS.split(), count)),
                1,
                ImageFont.load_default(size),
            )

    return mask_of(draw)


def loops(random, places, length, width):
    """Something like joined handwriting."""

    def draw(pen):
        for x, y in places:
            t = np.arange(0, length / 3, 0.25)
            height = 9 + 6 * np.sin(t / 4.1 + random.uniform(0, 6))
            points = np.column_stack([x + 3 * t + 8 * np.cos(t), y + height * np.sin(t)])
            pen.line(points.ravel().tolist(), 1, width, "curve")

    return mask_of(draw)


def printed(random):
    return words(random, [(20, y) for y in range(15, SHAPE[0] - 30, 34)], 24, 10)


def topographic(random):
    labels = random.uniform(0, [SHAPE[1] - 100, SHAPE[0] - 30], (6, 2)).tolist()
    grid = waves(random, 4, 150, 0) | waves(random, 4, 170, 0, upright=True)
    return {
        "brown": waves(random, 40, random.uniform(13, 24), 22),
        "blue": waves(random, 4, 160, 35, upright=True),
        "red": waves(random, 2, 260, 90),
        "black": grid | words(random, labels, 24, 1),
    }


def stamped(random):
    (x, y), radius = random.uniform(170, 340, 2), random.uniform(80, 130)

    def draw(pen):
        for ring in (radius, radius - 12):
            pen.ellipse((x - ring, y - ring, x + ring, y + ring), None, 1, 2)
        pen.text((x, y), "PAID 74", 1, ImageFont.load_default(radius / 3), "mm")

    return {"black": printed(random), str(random.choice(["red", "blue", "violet"])): mask_of(draw)}


def pencilled(random):
    places = random.uniform(30, [400, 480], (3, 2))
    return {"black": printed(random), "grey": loops(random, places, 200, 3)}


def ruled(random):
    ruling = waves(random, 13, 40, 0)
    places = [(random.uniform(20, 200), y - 8) for y in np.flatnonzero(ruling[:, 0])[2::4]]
    return {"light blue": ruling, "blue": loops(random, places, 380, 3)}


KINDS = {"map": topographic, "stamp": stamped, "pencil": pencilled, "ruling": ruled}


def page_of(kind, seed, blur=1.0, noise=2.0, quality=None, opaque=False):
    random = np.random.default_rng(seed)
    masks = KINDS[kind](random)
    light, colours = np.ones((*SHAPE, 3)), {}
    for name, mask in masks.items():
        passed = np.clip(COLOURS[name] + random.normal(0, 4, 3), 0, 255) / 255
        light[mask] = passed if opaque else light[mask] * passed
        colours[name] = PAPER * passed
    pixels = PAPER * gaussian_filter(light, (blur, blur, 0)) + random.normal(0, noise, light.shape)
    pixels = pixels.round().clip(0, 255).astype(np.uint8)
    if quality:
        pixels = imagecodecs.jpeg8_decode(imagecodecs.jpeg8_encode(pixels, level=quality))
    return Page(pixels, masks, colours)


class Score(NamedTuple):
    iou: float
    crossings: float  # the share of its pixels under or over another ink that its mask holds


def scores_of(page, found):
    """For each true ink, the score of the mask among `found` that fits it best."""
    crossed = np.sum(list(page.masks.values()), axis=0) > 1
    scores = {}
    for name, truth in page.masks.items():
        iou, mask = max(
            (((mask & truth).sum() / (mask | truth).sum(), mask) for mask in found),
            key=lambda pair: pair[0],
        )
        scores[name] = Score(iou, mask[truth & crossed].mean())
    return scores
