"""What inks draw. A motif is the share of each pixel that is covered, and the pressure there."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

SIDE = 160
FINE = 3  # Shapes are drawn this many times too large.
FONTS = Path("/usr/share/fonts")
LETTERS = list("aaabcddeeeefghiiiklmnnooprrssttuvwy.,-ABEHMOST1479     ")
DASHES = ((1, 0), (1, 0), (1, 0), (1, 0), (10, 3, 1, 3, 1, 3, 1, 3), (7, 4), (0.7, 3), (14, 5))


class Motif(NamedTuple):
    cover: np.ndarray
    pressure: np.ndarray | float = 1.0


def smooth_noise(random: Generator, scale: float) -> np.ndarray:
    """A field of about unit spread that changes over `scale` pixels."""
    cells = int(SIDE / scale) + 2
    coarse = Image.fromarray(random.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def _drawn(draw: Callable[[ImageDraw.ImageDraw], None], angle: float = 0) -> np.ndarray:
    canvas = Image.new("L", (SIDE * FINE,) * 2)
    draw(ImageDraw.Draw(canvas))
    return np.asarray(canvas.rotate(angle).reduce(FINE), np.float32) / 255


def _pen_width(random: Generator, zoom: float) -> float:
    return zoom * random.choice([1.3, 1.7, 2, 2, 2, 2.4, 3, 4])


@cache
def _fonts() -> list[Path]:
    latin = ("dejavu", "liberation", "ebgaramond", "dancingscript", "freefont")
    return sorted(path for name in latin for path in FONTS.glob(f"*/{name}/*.?tf"))


def _write(random: Generator, pen: ImageDraw.ImageDraw, size: float, rows: np.ndarray) -> None:
    size *= FINE
    fonts = _fonts()
    face = (
        ImageFont.truetype(fonts[random.integers(len(fonts))], size)
        if fonts
        else ImageFont.load_default(size)
    )
    bold = random.choice([0, 0, 0, 1, 2])
    for y in rows * FINE:
        line = "".join(random.choice(LETTERS, int(2.2 * SIDE * FINE / size) + 1))
        pen.text((random.uniform(-size, size), y), line, 255, face, stroke_width=int(bold))


def text(random: Generator, zoom: float) -> Motif:
    size = zoom * random.uniform(14, 46)
    rows = np.arange(random.uniform(-size, 0), SIDE, size * random.uniform(1.1, 2.4))
    angle = random.choice([0, 0, random.uniform(-40, 40)])
    return Motif(_drawn(lambda pen: _write(random, pen, size, rows), angle))


def stamp(random: Generator, zoom: float) -> Motif:
    def draw(pen: ImageDraw.ImageDraw) -> None:
        centre, radius = random.uniform(30, SIDE - 30, 2), random.uniform(35, 110)
        shape = pen.ellipse if random.random() < 0.7 else pen.rectangle
        for ring in (radius, radius * random.uniform(0.6, 0.9)):
            box = np.array([*centre - ring, *centre + ring]) * FINE
            shape(box.tolist(), None, 255, round(FINE * zoom * random.uniform(2, 8)))
        _write(random, pen, zoom * random.uniform(20, 70), centre[1:] - 30)

    patchy = random.uniform(0, 0.2) * smooth_noise(random, random.uniform(3, 30))
    return Motif(_drawn(draw, random.uniform(-40, 40)), np.clip(0.95 + patchy, 0.4, 1.1))


def _path(random: Generator, bend: float) -> np.ndarray:
    """Points half a pixel apart on a curve through the scene."""
    turns = ndimage.gaussian_filter1d(random.standard_normal(700), random.uniform(4, 25))
    heading = np.cumsum(turns) * bend + random.uniform(0, 2 * np.pi)
    points = np.cumsum([np.cos(heading), np.sin(heading)], axis=1).T / 2
    return points - points[350] + random.uniform(15, SIDE - 15, 2)


def _traced(paths: list[np.ndarray], width: float, dashes: np.ndarray) -> np.ndarray:
    """Lines with round ends. `dashes` are the lengths drawn and skipped, in turn."""

    def draw(pen: ImageDraw.ImageDraw) -> None:
        ends, radius = np.cumsum(dashes), width * FINE / 2
        for path in paths:
            down = np.searchsorted(ends, np.arange(len(path)) / 2 % ends[-1], "right") % 2 == 0
            for x, y in (path[down & (abs(path - SIDE / 2).max(1) < SIDE * 0.55)] * FINE).tolist():
                pen.ellipse(
                    (x - radius + 0.5, y - radius + 0.5, x + radius - 0.5, y + radius - 0.5), 255
                )

    return _drawn(draw)


def curves(random: Generator, zoom: float) -> Motif:
    """Roads, streams and boundaries, some dashed or dotted, and some double."""
    bend = random.choice([0, 0.02, 0.04, 0.08, 0.2])
    paths = [_path(random, bend) for _ in range(random.integers(1, 5))]
    width = _pen_width(random, zoom)
    if random.random() < 0.12:
        paths = paths + [path + width * random.uniform(1.3, 2) for path in paths]
    return Motif(_traced(paths, width, _dashes(random, width)))


def _dashes(random: Generator, width: float) -> np.ndarray:
    return np.array(DASHES[random.integers(len(DASHES))]) * (width + 1) * random.uniform(0.3, 0.6)


def handwriting(random: Generator, zoom: float) -> Motif:
    paths = [_path(random, random.uniform(0.3, 0.9) / zoom) for _ in range(random.integers(1, 5))]
    cover = _traced(paths, 1.2 * _pen_width(random, zoom), random.uniform([30, 5], [120, 25]))
    return Motif(cover, np.clip(0.9 + random.uniform(0, 0.2) * smooth_noise(random, 15), 0.4, 1.1))


def _level_lines(field: np.ndarray, width: np.ndarray | float) -> np.ndarray:
    slope = np.hypot(*np.gradient(field)) + 1e-6
    return np.clip(width / 2 + 0.5 - abs(field - np.rint(field)) / slope, 0, 1)


def ruling(random: Generator, zoom: float) -> Motif:
    y, x = np.indices((SIDE, SIDE))
    angle = random.choice([0, random.normal(0, 0.02), random.uniform(0, np.pi)])
    gap, width = zoom * random.uniform(25, 160), _pen_width(random, zoom)
    period, covers = width * random.uniform(2, 3.5) if random.random() < 0.25 else None, []
    for turn in (angle, angle + np.pi / 2)[: random.integers(1, 3)]:
        cover = _level_lines((y * np.cos(turn) + x * np.sin(turn)) / gap + random.random(), width)
        if period:
            cover *= _level_lines((x * np.cos(turn) - y * np.sin(turn)) / period, period / 2)
        covers.append(cover)
    return Motif(np.max(covers, axis=0))


def _gullies(random: Generator, downhill: np.ndarray) -> list[np.ndarray]:
    """Streams that rise here and there, and wind down one slope side by side."""
    along, paths = np.arange(-SIDE, SIDE, 0.5), []
    for offset in np.cumsum(random.uniform(18, 70, 8)) - 120:
        winding = ndimage.gaussian_filter1d(random.standard_normal(len(along)), 14)
        across = offset + np.cumsum(winding * 1.5 + random.normal(0, 0.12))
        across -= across[len(along) // 2] - offset
        path = SIDE / 2 + np.outer(along, downhill) + np.outer(across, downhill[::-1] * [-1, 1])
        paths.append(path[random.integers(len(along) // 2) :])
    return paths


def terrain(random: Generator, zoom: float) -> tuple[Motif, Motif]:
    """Contours, of which every fifth is heavy, and the streams at which they turn."""
    angle, is_rugged = random.uniform(0, 2 * np.pi), random.random() < 0.6
    downhill = np.array([np.cos(angle), np.sin(angle)])
    paths = _gullies(random, downhill) if is_rugged else []
    paths += [_path(random, 0.1) for _ in range(random.integers(1, 4) - is_rugged)]
    dry = ndimage.distance_transform_edt(_traced(paths, 1.5, np.array([1, 0])) < 0.3)
    valleys = ndimage.gaussian_filter(12 * (1 - np.exp(-dry / 12)), 0.7)
    field = -np.tensordot(downhill[::-1], np.indices(dry.shape, float), 1)
    field += random.uniform(0, 3) * smooth_noise(random, 16) + smooth_noise(random, 7) / 2
    field += (6 if is_rugged else 20) * smooth_noise(random, 60)
    field += valleys * (random.uniform(1, 5) if is_rugged else random.uniform(0, 1))
    width = zoom * random.uniform(1.1, 1.6 if is_rugged else 2.4)
    gaps = [2.2, 2.8, 3.5, 5] if is_rugged else [3, 4.5, 6, 9, 14]
    field /= np.quantile(np.hypot(*np.gradient(field)), 0.8) * width * random.choice(gaps)
    heavy = np.rint(field) % 5 == 0
    cover = _level_lines(field, width * (1 + heavy * random.uniform(0, 0.5)))
    contours = Motif(cover, np.where(heavy, 1, random.uniform(0.4, 1)))
    width *= random.uniform(1, 1.5)
    dashes = (
        _dashes(random, width)
        if random.random() < 0.5
        else np.array(DASHES[4]) * width * random.uniform(0.55, 1)
    )
    wet = [path for path in paths if random.random() < 0.85]
    uneven = np.exp(random.uniform(0, 0.3) * smooth_noise(random, 5))
    return contours, Motif(_traced(wet, width, dashes), uneven)


def solid(random: Generator, zoom: float) -> Motif:
    field = smooth_noise(random, zoom * random.uniform(25, 80)) - random.uniform(0.6, 1.3)
    return Motif(np.clip(0.5 + field / (np.hypot(*np.gradient(field)) + 1e-6), 0, 1))
