"""A small joined-up hand, drawn with a round nib."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

# Points on each stroke of a letter: the baseline is y = 0, and small letters are 4 high. A letter
# starts at (0, 1), and its last point is where the next one starts.
_BOWL = "0,1 1.2,2.8 2.6,4 3.8,3.6|3.8,3.6 2.6,4 1.2,2.6 1,.8 2,0 3.2,1.2 3.9,3.6|"
_HOOK = "3.8,1 4.5,0 6,1"
_LOOP = "0,1 2,4.5 2.9,8 2.2,9.3 1.3,7.5 "
_TAIL = "3.9,4 3.9,0 3.5,-4 2.3,-5 1.9,-3.4 3.8,-.8 6,1"
_HUMP = "0,1 .9,3.3 1.6,4 2,3 1.9,0|1.9,0 2.6,2.8 3.8,4 4.5,3 "
_CUP = "0,1 .7,2.4 1.2,4|1.2,4 1,1 1.8,0 3.1,1.3 3.9,4|"
LETTERS = {
    "a": f"{_BOWL}3.9,4 {_HOOK}",
    "b": f"{_LOOP}1.1,2 1.8,0 3.2,.8 3.6,2.8 3.1,3.8|3.1,3.8 3.6,2 5,1",
    "c": "0,1 1.2,2.8 2.5,4 3.4,3.4|2.5,4 1.2,2.6 1.2,.7 2.5,0 4.4,1",
    "d": f"{_BOWL}4.1,8.5 3.9,4 {_HOOK}",
    "e": "0,1 1.9,2.1 2.8,3.3 2.1,4 1.1,2.7 1.1,.8 2.3,0 4,1",
    "f": f"{_LOOP}1.1,1 1.1,-3.8 1.9,-4.8 2.5,-2.8 1.2,.3|1.2,.3 2.5,.3 3.8,1",
    "g": _BOWL + _TAIL,
    "h": f"{_LOOP}1.1,0|1.1,0 1.9,2.8 3.1,4 3.8,3 {_HOOK}",
    "i": "1.5,6 1.6,6.2|0,1 .8,2.4 1.3,4|1.3,4 1.1,1 1.8,0 3.2,1",
    "k": f"{_LOOP}1.1,0|1.1,1.5 2.4,3.8 3.5,3.5 3,2.3 1.6,1.9|1.6,1.9 2.7,1.4 3.7,0 5.2,1",
    "l": f"{_LOOP}1.1,2 2,0 3.7,1",
    "m": f"{_HUMP}4.4,0|4.4,0 5.1,2.8 6.3,4 7,3 6.9,1 7.6,0 9,1",
    "n": f"{_HUMP}4.4,1 5.1,0 6.5,1",
    "o": f"{_BOWL}3.9,3.6 2.8,3.9 3,2.9 4.6,2.6 5.8,1",
    "p": "0,1 .8,2.5 1.3,4.3|1.3,4.3 1,-4.8|1.2,2 2.7,4 3.9,2.8 3.3,.6 1.5,.2|1.5,.2 3.4,0 5.3,1",
    "r": "0,1 .8,2.7 1.2,4.5|1.2,4.5 1.9,3.7 3.1,3.7|3.1,3.7 2.7,1.2 3.3,0 4.7,1",
    "s": "0,1 1.1,2.6 1.8,4.4|1.8,4.4 2.9,1.8 2.4,.2 .9,.4|.9,.4 2.5,0 4.4,1",
    "t": "0,5 3.4,5.2|0,1 1,3.5 1.5,7.5|1.5,7.5 1.2,1.3 2,0 3.5,1",
    "u": f"{_CUP}3.9,4 {_HOOK}",
    "v": "0,1 .8,3.4 1.5,3.8 1.8,1.3 2.5,0 3.7,1.8 3.9,4|3.9,4 4.3,2 5.4,1",
    "w": f"{_CUP}3.9,4 3.8,1 4.6,0 5.9,1.6 6.2,4|6.2,4 6.6,2 7.6,1",
    "y": _CUP + _TAIL,
}
SPACE = 4.0
SLANT = 0.32
NIB = 0.36  # its radius


class Mark(NamedTuple):
    """How much of each pixel is inked, and where the corner lies from the pen's position."""

    cover: np.ndarray
    top: int
    left: int


def letter(character: str, unit: float, random: np.random.Generator) -> Mark:
    """One writing of a letter, in which a unit is `unit` pixels."""
    curves = []
    for points in _strokes(character):
        points[1:-1] += random.normal(0, 0.09, points[1:-1].shape)
        x, y = _smooth(points, steps=40).T
        curves.append(np.column_stack([-y, x + SLANT * y]) * unit)
    return traced(np.concatenate(curves), NIB * unit)


def advance(character: str) -> float:
    return float(LETTERS[character].rsplit(" ", 1)[1].split(",")[0]) if character != " " else SPACE


def traced(points: np.ndarray, radius: float) -> Mark:
    """The track of a nib through points, as (row, column), that lie closer than its radius."""
    radius = max(radius, 1.0)
    reach = int(radius) + 2
    top, left = np.floor(points.min(axis=0)).astype(int) - reach
    points = (points - (top, left)).astype(np.float32)
    cover = np.zeros(np.ceil(points.max(axis=0)).astype(int) + reach + 1, np.float32)
    around = np.arange(-reach, reach + 1)
    y, x = points.T[..., None, None]
    rows, columns = y.astype(int) + around[:, None], x.astype(int) + around
    depth = radius - np.hypot(rows - y, columns - x, dtype=np.float32)
    places = rows * cover.shape[1] + columns
    np.maximum.at(cover.ravel(), places.ravel(), (0.5 + depth / 2).clip(0, 1).ravel())
    return Mark(cover, int(top), int(left))


def _strokes(character: str) -> list[np.ndarray]:
    strokes = (stroke.split() for stroke in LETTERS[character].split("|"))
    return [np.array([point.split(",") for point in stroke], float) for stroke in strokes]


def _smooth(points: np.ndarray, steps: int) -> np.ndarray:
    """A Catmull-Rom curve through the points."""
    padded = np.concatenate([points[:1], points, points[-1:]])
    a, b, c, d = (padded[n : n + len(points) - 1, None] for n in range(4))
    t = np.linspace(0, 1, steps)[:, None]
    bend = (2 * a - 5 * b + 4 * c - d) + t * (3 * (b - c) + d - a)
    return (b + t * (c - a + t * bend) / 2).reshape(-1, 2)
