"""A page in the making, with the truth about each of its pixels."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from streamseg.documents.ground import grey
from streamseg.geometry import Box, Shape
from streamseg.training.marks import Marks


@dataclass
class Sheet:
    pixels: np.ndarray  # 3 × height × width: the light that is returned, from 0 to 1
    ink: np.ndarray
    surround: np.ndarray
    fill: np.ndarray
    picture: np.ndarray
    negative: np.ndarray  # where the marks are lighter than their ground
    unjudged: np.ndarray  # what only the whole page tells from ink, as a hole from a bullet

    @classmethod
    def of(cls, paper: np.ndarray) -> Sheet:
        return cls(paper, *np.zeros((6, *paper.shape[1:]), bool))

    @property
    def shape(self) -> Shape:
        return self.pixels.shape[1], self.pixels.shape[2]

    def part(self, box: Box) -> Sheet:
        """A view: what is laid on it is laid on this sheet."""
        return Sheet(*(getattr(self, field.name)[..., *box.slices] for field in fields(self)))

    def tint(self, cover: np.ndarray | float, colour: np.ndarray | float) -> None:
        """Lay on something translucent, which lets `colour` through where `cover` is 1."""
        self.pixels *= 1 - cover * (1 - colour)

    def paint(self, cover: np.ndarray | float, colour: np.ndarray | float) -> None:
        """Lay on something opaque."""
        self.pixels += cover * (colour - self.pixels)

    def print(self, marks: Marks, colour: np.ndarray, opaque: bool = False) -> None:
        """An opaque ink keeps its own hue on yellowed paper."""
        if opaque:
            self.paint(marks.cover, colour * grey(self.pixels))
        else:
            self.tint(marks.cover, colour)
        self.ink |= marks.truth

    def hide(self, cover: np.ndarray, colour: np.ndarray | float) -> None:
        """Put something that is not the page in its place."""
        self.paint(cover, colour)
        hidden = cover > 0.5
        self.surround |= hidden
        for truth in (self.ink, self.fill, self.picture, self.negative):
            truth &= ~hidden
