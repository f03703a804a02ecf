"""What is written in the demo's ledger, and where: two pages, three pens and a stamp."""

from __future__ import annotations

from itertools import cycle
from typing import NamedTuple

import numpy as np

from streamseg.demo.lettering import NIB, Mark, advance, letter, traced

Colour = tuple[int, int, int]
BLACK, RED, BLUE, GREEN = (52, 46, 48), (200, 48, 44), (44, 78, 186), (30, 140, 92)
HEIGHT, WIDTH = 460, 650  # of the open book, in the units of the lettering
LINE = 17
WRITINGS = 3  # of each letter, so that the hand is not mechanical
HEADINGS = ("harbour dues", "goods landed", "vessels cleared", "stores in bond")
NOTES = ("paid", "see over", "checked", "copied", "owing", "agreed")
OPENINGS = ("received of", "paid to", "landed for", "sold to", "held for", "shipped by")
PEOPLE = ("the master", "the widow hale", "the miller", "the chandler", "the pilot", "the cooper")
AMOUNTS = ("two", "three", "five", "seven", "nine", "twelve", "twenty", "forty")
GOODS = ("casks of oil", "bales of wool", "sacks of barley", "tons of coal", "coils of rope")


class Inked(NamedTuple):
    mark: Mark  # placed on the sheet
    colour: Colour
    strength: float


class Ledger:
    def __init__(self, unit: float, seed: int) -> None:
        """`unit` is in pixels."""
        self._unit, self._random = unit, np.random.default_rng(seed)
        self._letters: dict[tuple[str, float, int], Mark] = {}
        self._headings = cycle(HEADINGS)
        self.marks: list[Inked] = []
        for left in (22, WIDTH / 2 + 22):
            self._page(left)
        self._stamp(HEIGHT * 0.86, WIDTH * 0.88)

    def _page(self, left: float) -> None:
        text, right, y = left + 52, left + 282, 42.0
        while y < HEIGHT - 5 * LINE:
            end = self._write(next(self._headings), y, text, RED, size=1.6)
            self._rule(y + 6, text, end, RED)
            y += 1.6 * LINE
            for _ in range(min(int(self._random.integers(8, 12)), int(HEIGHT - 20 - y) // LINE)):
                words = " ".join(map(self._pick, (OPENINGS, PEOPLE, AMOUNTS, GOODS)))
                while text + sum(map(advance, words)) > right:
                    words = words.rsplit(" ", 1)[0]
                end = self._write(words, y, text, BLACK)
                if self._random.random() < 0.4:
                    self._write(self._pick(NOTES), y, left, BLUE, rise=0.12)
                    self._rule(y + 3, end - self._random.uniform(40, 70), end, BLUE)
                y += LINE
            y += 1.2 * LINE

    def _stamp(self, y: float, x: float) -> None:
        for radius, nib in ((46, 0.9), (42, 0.45), (30, 0.45)):
            for arc in np.split(
                np.linspace(0, 2 * np.pi, 1280), 32
            ):  # A whole ring is a big array.
                self._line(y + radius * np.sin(arc), x + radius * np.cos(arc), GREEN, nib)
        for angle in np.linspace(0, 2 * np.pi, 36, endpoint=False):
            reach = np.linspace(34, 38, 16)
            self._line(y + reach * np.sin(angle), x + reach * np.cos(angle), GREEN, 0.7)
        self._write("archive", y + 6, x - 26, GREEN, size=1.5, rise=0.12)

    def _write(
        self, words: str, y: float, x: float, colour: Colour, size: float = 1, rise: float = 0
    ) -> float:
        """Write from a point of the baseline, and return where the writing ends."""
        strength, rise = self._random.uniform(0.9, 1), rise + self._random.normal(0, 0.003)
        for character in words:
            if character == " ":
                strength = self._random.uniform(0.85, 1)
            else:
                key = character, size, int(self._random.integers(WRITINGS))
                if key not in self._letters:
                    self._letters[key] = letter(character, size * self._unit, self._random)
                cover, top, left = self._letters[key]
                mark = Mark(cover, top + round(y * self._unit), left + round(x * self._unit))
                self.marks.append(Inked(mark, colour, strength))
            x += size * advance(character)
            y -= size * advance(character) * rise
        return x

    def _rule(self, y: float, start: float, stop: float, colour: Colour) -> None:
        x = np.arange(start, stop, NIB / 2)
        self._line(y + 0.4 * np.sin(x / 13 + y), x, colour, NIB)

    def _line(self, y: np.ndarray, x: np.ndarray, colour: Colour, nib: float) -> None:
        mark = traced(np.column_stack([y, x]) * self._unit, nib * self._unit)
        self.marks.append(Inked(mark, colour, self._random.uniform(0.85, 0.95)))

    def _pick(self, choices: tuple[str, ...]) -> str:
        return choices[self._random.integers(len(choices))]
