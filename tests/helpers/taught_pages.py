"""Drawn pages whose two kinds of mark share a hue, and points on each as a person gives them."""

from typing import NamedTuple

import imagecodecs
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import binary_dilation, gaussian_filter

SHAPE = (640, 800)
FINE = 3  # Marks are drawn at this many times the size.
PAPER = np.array([242, 237, 222])
WORDS = "the of survey river parish account received north timber council 1874 Mill Road"


class Page(NamedTuple):
    pixels: np.ndarray
    masks: dict  # by class: the pixels that are at least half covered by it, and by no other


def cover_of(draw):
    canvas = Image.new("L", (FINE * SHAPE[1], FINE * SHAPE[0]))
    draw(ImageDraw.Draw(canvas))
    return np.asarray(canvas.reduce(FINE)) / 255


def writing(random, places, length, width):
    def draw(pen):
        for x, y in places:
            t = np.arange(0, length / 3, 0.2)
            height = 10 + 7 * np.sin(t / 3.7 + random.uniform(0, 6))
            points = np.column_stack([x + 3 * t + 8 * np.cos(t), y + height * np.sin(t)])
            pen.line((FINE * points).ravel().tolist(), 255, round(FINE * width), "curve")

    return cover_of(draw)


def ruled(random, ruling=(0.45, 1.7), pen=(0.8, 3.0), slope=0.01):
    """One blue at two strengths and widths. The writing sits on the rules and crosses them."""
    rows, blue = np.arange(40, SHAPE[0] - 20, 42), np.array([1.0, 0.75, 0.25])

    def draw(pen):
        for y in rows:
            line = np.array([0, y, SHAPE[1], y + slope * SHAPE[1]])
            pen.line((FINE * line).tolist(), 255, round(FINE * ruling[1]))

    places = [(random.uniform(20, 150), y - 6) for y in rows[::2]]
    pressure = 1 + 4 * gaussian_filter(random.normal(size=SHAPE), 15)
    return {
        "ruling": (cover_of(draw), ruling[0] * blue),
        "pen": (writing(random, places, 600, pen[1]), pen[0] * pressure[..., None] * blue),
    }


def printed(random, size=26, spacing=56, top=15):
    face = ImageFont.load_default(FINE * size)

    def draw(pen):
        for y in range(top, SHAPE[0] - 40, spacing):
            pen.text((FINE * 20, FINE * y), " ".join(random.choice(WORDS.split(), 12)), 255, face)

    return cover_of(draw)


def pencilled(random, type=0.85, pencil=0.45, size=26):
    """Grainy pencil between and across lines of print."""
    places = [(random.uniform(20, 250), y) for y in range(58, SHAPE[0] - 30, 112)]
    grain = (1 + 0.9 * gaussian_filter(random.normal(size=SHAPE), 0.7)).clip(0.2, 1.8)
    return {
        "pencil": (writing(random, places, 480, 2.7), pencil * grain[..., None] * np.ones(3)),
        "print": (printed(random, size), type * np.ones(3)),
    }


def page_of(kind, seed, blur=0.7, noise=2.5, quality=None, times=1, **marks):
    random = np.random.default_rng(seed)
    drawn, light = kind(random, **marks), np.ones((*SHAPE, 3))
    for cover, darkness in drawn.values():
        light *= 1 - (cover[..., None] * darkness).clip(0, 1)
    pixels = PAPER * gaussian_filter(light, (blur, blur, 0)) + random.normal(0, noise, light.shape)
    pixels = pixels.round().clip(0, 255).astype(np.uint8)
    if quality:
        pixels = imagecodecs.jpeg8_decode(imagecodecs.jpeg8_encode(pixels, level=quality))
    masks = {name: cover >= 0.5 for name, (cover, _) in drawn.items()}
    crossed = np.all(list(masks.values()), axis=0)
    page = Page(pixels, {name: mask & ~crossed for name, mask in masks.items()})
    return enlarged(page, times) if times > 1 else page


def enlarged(page, times):
    """Its top left, as if it had been scanned at a higher resolution."""
    part = np.s_[: 3 * SHAPE[0] // 2 // times, : 3 * SHAPE[1] // 2 // times]
    image = Image.fromarray(page.pixels[part])
    image = image.resize((times * image.width, times * image.height), Image.Resampling.BICUBIC)
    masks = {name: own[part].repeat(times, 0).repeat(times, 1) for name, own in page.masks.items()}
    return Page(np.asarray(image), masks)


def points_on(mask, seed, count=8):
    """Any of its pixels, with no care for edges or crossings."""
    chosen = np.random.default_rng(seed).choice(np.argwhere(mask), count)
    return chosen[:, ::-1].tolist()


def hints_of(samples=None, **keys):
    listed = [{"class": name, "points": points} for name, points in (samples or {}).items()]
    return {"format": "streamseg-hints", "version": 1, **keys, "samples": listed}


def taught(page, seed):
    samples = {name: points_on(mask, seed) for name, mask in page.masks.items()}
    return hints_of(samples)


def pixels_of(result, name):
    return np.isin(np.asarray(result.labels), [c.label for c in result.classes if c.name == name])


def scores_of(page, result):
    """For each class, the share of its pixels that got it, and of those that did, that are its."""
    found = {name: pixels_of(result, name) for name in page.masks}
    near = {name: binary_dilation(mask, iterations=2) for name, mask in page.masks.items()}
    return {
        name: (found[name][mask].mean(), near[name][found[name]].mean() if found[name].any() else 0)
        for name, mask in page.masks.items()
    }
