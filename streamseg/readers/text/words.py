"""Words and their places. Here x runs right and y down, in pixels."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple
from unicodedata import east_asian_width

import numpy as np

Bounds = tuple[float, float, float, float]  # left, top, right, bottom
NOT_TEXT = re.compile("[\0-\x08\x0e-\x1b\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")
FARTHEST = 1e9  # No image is so large.
TALL = 2  # times its line's usual height, as a drop capital is
LEAST_SLOPING_WORDS = 4  # Fewer say more about their ascenders than about the line.


class Word(NamedTuple):
    text: str
    x: float  # of its middle
    y: float
    length: float
    height: float
    degrees: float = 0.0  # anticlockwise
    is_spaced: bool = True  # whether a space follows

    @property
    def bounds(self) -> Bounds:
        cosine, sine = (abs(f(math.radians(self.degrees))) for f in (math.cos, math.sin))
        across = (self.length * cosine + self.height * sine) / 2
        down = (self.length * sine + self.height * cosine) / 2
        return self.x - across, self.y - down, self.x + across, self.y + down


class PageText(NamedTuple):
    words: list[Word]
    size: tuple[float, float] | None  # the width and height of the page
    image: str = ""  # the name of the image that was read, if that is stated
    is_in_pixels: bool = True


def plain(text: str) -> str:
    """With single spaces, and no character that XML or PDF cannot hold."""
    return " ".join(NOT_TEXT.sub("", text).split())


def coordinates(values: Sequence[str | None]) -> list[float]:
    try:
        numbers = [float(value or "") for value in values]
    except ValueError:
        numbers = [math.nan]
    if not all(abs(number) < FARTHEST for number in numbers):
        raise ValueError(f"a place is not given in numbers: {' '.join(map(str, values))}")
    return numbers


def word_in(text: str, bounds: Bounds, degrees: float = 0.0) -> Word:
    """The word that fills a box, at the nearest right angle."""
    left, top, right, bottom = bounds
    turns, sides = round(degrees / 90) % 4, (abs(right - left), abs(bottom - top))
    length, height = sides[::-1] if turns % 2 else sides
    return Word(text, (left + right) / 2, (top + bottom) / 2, length, height, 90.0 * turns)


def spread(text: str, bounds: Bounds) -> list[tuple[str, Bounds]]:
    """The words of a line that has only its own box, each with its share of that."""
    (left, top, right, bottom), text = bounds, plain(text)
    step = (right - left) / max(len(text), 1)
    spans = ((match[0], *match.span()) for match in re.finditer(r"\S+", text))
    return [(word, (left + a * step, top, left + b * step, bottom)) for word, a, b in spans]


def line_of(boxed: Sequence[tuple[str, Bounds]], degrees: float = 0.0) -> list[Word]:
    """The words of one line, at one height, so that viewers keep them together."""
    boxed = [(text, bounds) for raw, bounds in boxed if (text := plain(raw))]
    if not boxed:
        return []
    lefts, tops, rights, bottoms = zip(*(bounds for _, bounds in boxed), strict=True)
    is_column = max(bottoms) - min(tops) > TALL * (max(rights) - min(lefts))
    if is_column and any(_is_wide(character) for text, _ in boxed for character in text):
        degrees = 270  # Chinese, Japanese and Korean may run down the page.
    words = [word_in(text, bounds, degrees) for text, bounds in boxed]
    for number, (word, following) in enumerate(pairwise(words)):
        if _is_unspaced(word.text[-1]) and _is_unspaced(following.text[0]):
            words[number] = word._replace(is_spaced=False)
    return _aligned(words)


def moved(words: Sequence[Word], matrix: np.ndarray) -> list[Word]:
    """Through an affine map of x and y."""
    (a, b, across), (c, d, down) = matrix[:2].tolist()
    result = []
    for word in words:
        cosine, sine = (f(math.radians(word.degrees)) for f in (math.cos, math.sin))
        along = a * cosine - b * sine, c * cosine - d * sine
        stretch = math.hypot(*along)
        result.append(
            word._replace(
                x=a * word.x + b * word.y + across,
                y=c * word.x + d * word.y + down,
                length=word.length * stretch,
                height=word.height * abs(a * d - b * c) / stretch,
                degrees=math.degrees(math.atan2(-along[1], along[0])),
            )
        )
    return result


def apart_from(known: Sequence[Word], found: Sequence[Word]) -> list[Word]:
    """Those of `found` that lie where no known word does."""
    left, top, right, bottom = np.reshape([word.bounds for word in known], (-1, 4)).T

    def is_known(word: Word) -> bool:
        own_left, _, own_right, _ = word.bounds
        beside = (left < own_right - word.height / 4) & (right > own_left + word.height / 4)
        return bool(((top < word.y) & (word.y < bottom) & beside).any())

    return [word for word in found if not (known and is_known(word))]


def _aligned(words: list[Word]) -> list[Word]:
    axis = "x" if words[0].degrees % 180 else "y"
    most = TALL * statistics.median(word.height for word in words)
    usual = [word for word in words if word.height <= most]

    def place(word: Word) -> tuple[float, float]:
        """Along the line, and across it."""
        return (word.y, word.x) if axis == "x" else (word.x, word.y)

    along, across = zip(*map(place, usual), strict=True)
    is_long = len(set(along)) >= LEAST_SLOPING_WORDS
    slope = statistics.linear_regression(along, across).slope if is_long else 0.0
    levels = [place(word)[1] - slope * place(word)[0] for word in usual]
    low = min(level - word.height / 2 for level, word in zip(levels, usual, strict=True))
    high = max(level + word.height / 2 for level, word in zip(levels, usual, strict=True))
    if high - low > most:  # These are no line.
        return words

    def on_line(word: Word) -> Word:
        middle, word = (low + high) / 2 + slope * place(word)[0], word._replace(height=high - low)
        return word._replace(x=middle) if axis == "x" else word._replace(y=middle)

    return [on_line(word) if word.height <= most else word for word in words]


def _is_wide(character: str) -> bool:
    return east_asian_width(character) in "WF"


def _is_unspaced(character: str) -> bool:
    """Korean is as wide as Chinese and Japanese, but has spaces."""
    return _is_wide(character) and not "가" <= character <= "힣"
