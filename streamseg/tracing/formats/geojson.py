"""GeoJSON as RFC 7946 has it: longitude and latitude in WGS 84, and shells counterclockwise."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial

import numpy as np

from streamseg.errors import InputError
from streamseg.readers.placement import Placement
from streamseg.tracing.features import Features, Measures
from streamseg.tracing.formats.base import VERSION, Sheet, VectorFile, Write
from streamseg.tracing.formats.text import Punctuation, append, decimals_for, fields_of, spelled

GEOMETRY = '},"geometry":{"type":"%s","coordinates":'
POLYGON = Punctuation(GEOMETRY % "Polygon" + "[", "[[", ",", "],[", "]]", ",", "]}}")
LINE = Punctuation(GEOMETRY % "LineString", "[[", ",", "],[", "]]", ",", "}}")
PRECISION = 1e-4  # pixels; smooth outlines may come within twenty times this of each other
DEGREE = 111_320  # metres, at most


class GeoJson(VectorFile):
    def __init__(self, path: str, sheet: Sheet, placement: Placement) -> None:
        super().__init__(path, sheet, placement)
        pixel = placement.pixel_size / (DEGREE if placement.radians else 1)
        self._decimals, self._is_empty = decimals_for(PRECISION * pixel), True
        append(path, b'{"type":"FeatureCollection","streamseg":%d,"features":[' % VERSION)

    @classmethod
    def coordinates(cls, sheet: Sheet) -> Placement:
        if sheet.placement.crs is None:
            return sheet.placement
        if not (placement := sheet.placement.in_degrees()).pixel_size > 0:
            raise _off_the_earth(sheet)
        return placement

    def encode(self, block: Features, measures: Measures) -> Iterator[Write]:
        traced = self.sheet.classes[block.ranks[0]]
        opening = ',\n{"type":"Feature","properties":'
        opening += f'{{"class":{traced.label},"name":{json.dumps(traced.name)}'
        fields = fields_of(measures, self.sheet.placement, opening, ',"{}":')
        transform = partial(self._placed, block) if self.placement.crs else self.placement.transform
        punctuation = LINE if block.are_lines else POLYGON
        for text in spelled(block, transform, self._decimals, punctuation, fields):
            yield partial(append, self.path, text[self._is_empty :])  # The first needs no comma.
            self._is_empty = False

    def finish(self) -> None:
        append(self.path, b"\n]}\n")

    def _placed(self, block: Features, points: np.ndarray) -> np.ndarray:
        """A feature that lies wholly past the antimeridian is brought round."""
        placed = self.placement.transform(points)
        if not np.isfinite(placed).all():
            raise _off_the_earth(self.sheet)
        if np.abs(placed[:, 0]).max() > 180:
            bounds = block.measured(self.placement).bounds
            turns = (bounds[:, 1] <= -180).astype(int) - (bounds[:, 0] >= 180)
            sizes = np.diff(block.starts[block.firsts])
            placed[:, 0] += 360 * (turns.repeat(sizes) if len(turns) > 1 else turns)
        return placed


def _off_the_earth(sheet: Sheet) -> InputError:
    return InputError(
        f"{sheet.name}: its coordinates cannot be turned into longitude and latitude, "
        "as GeoJSON needs: write a .gpkg"
    )
