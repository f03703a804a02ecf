"""SVG in the upright image's pixels, with a group for each layer."""

from __future__ import annotations

import html
import os
import shutil
from collections.abc import Iterator
from functools import partial

import numpy as np

from streamseg.readers.placement import Placement, Polynomial
from streamseg.text import printable
from streamseg.tracing.features import Features, Measures
from streamseg.tracing.formats.base import VERSION, Sheet, VectorFile, Write
from streamseg.tracing.formats.text import Field, Punctuation, append, fields_of, spelled

POLYGON = Punctuation('" d="', "M", ",", " ", "Z", "", '"/>\n')
LINE = POLYGON._replace(close_ring="")
DECIMALS = 2
MILLIMETRES = 25.4  # in an inch
ROUND = 'fill="none" stroke-linecap="round" stroke-linejoin="round"'


class Svg(VectorFile):
    def __init__(self, path: str, sheet: Sheet, placement: Placement) -> None:
        super().__init__(path, sheet, placement)
        self._groups: dict[tuple[bool, str], tuple[int, str]] = {}  # a rank, and a scratch file

    @classmethod
    def coordinates(cls, sheet: Sheet) -> Placement:
        return Placement(Polynomial.affine(np.eye(3)), sheet.placement.shape)

    def encode(self, block: Features, measures: Measures) -> Iterator[Write]:
        rank, classes = int(block.ranks[0]), self.sheet.classes
        group = block.are_lines, self.sheet.layer_of(rank, block.are_lines)
        _, path = self._groups.setdefault(group, (rank, f"{self.path}-{len(self._groups)}"))
        opening = f'<path data-class="{classes[rank].label}" data-name="{_text(classes[rank].name)}'
        if classes.share_a_layer:
            opening += f'" {self._paint(rank, block.are_lines)[:-1]}'
        fields = fields_of(measures, self.sheet.placement, opening, '" data-{}="')
        if block.widths is not None:
            fields.append(Field('" stroke-width="', block.widths, DECIMALS))
        punctuation = LINE if block.are_lines else POLYGON
        for text in spelled(block, self.placement.transform, DECIMALS, punctuation, fields):
            yield partial(append, path, text)

    def finish(self) -> None:
        height, width = self.placement.shape
        size = [str(width), str(height)]
        if self.sheet.resolution:
            sides = zip((width, height), self.sheet.resolution, strict=True)
            size = [f"{side / dots * MILLIMETRES:.4f}mm" for side, dots in sides]
        with open(self.path, "wb") as file:
            file.write(
                '<?xml version="1.0" encoding="UTF-8"?>\n<svg xmlns="http://www.w3.org/2000/svg" '
                'xmlns:inkscape="http://www.inkscape.org/namespaces/inkscape" '
                f'width="{size[0]}" height="{size[1]}" viewBox="0 0 {width} {height}" '
                f'preserveAspectRatio="none" data-streamseg="{VERSION}">\n'.encode()
            )
            ordered = sorted(self._groups.items(), key=lambda item: (item[0][0], item[1][0]))
            for (are_lines, name), (rank, path) in ordered:
                style = f"{self._paint(rank, are_lines)} {ROUND * are_lines}".strip()
                layer = f'inkscape:groupmode="layer" inkscape:label="{_text(name)}"'
                file.write(f"<g {layer} {style}>\n".encode())
                with open(path, "rb") as group:
                    shutil.copyfileobj(group, file)
                os.remove(path)
                file.write(b"</g>\n")
            file.write(b"</svg>\n")

    def _paint(self, rank: int, are_lines: bool) -> str:
        return f'{"stroke" if are_lines else "fill"}="{_text(self.sheet.classes[rank].colour)}"'


def _text(name: str) -> str:
    return html.escape(printable(name))
