"""A page under even light, as a source that any method can read."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streamseg.documents import study
from streamseg.documents.flatten import multiply
from streamseg.documents.morphology import eroded, filled
from streamseg.documents.page import Page
from streamseg.documents.planes import bands_of, in_bytes
from streamseg.engine.levels import frozen
from streamseg.engine.plan import Demand
from streamseg.engine.tile_pass import TilePass
from streamseg.geometry import Box
from streamseg.readers import Header, Patch, Source

PAPER_LEVEL = 240


def demand(header: Header, method: Demand) -> Demand:
    """The survey, and then what a method needs with each of its tiles flattened."""
    surveying = study.demand(header)
    flattening = Demand(pixel_bytes=3 * header.channels, shared_bytes=surveying.shared_bytes // 3)
    return surveying | (method + flattening)


def flattened(tile_pass: TilePass) -> TilePass:
    page, _ = study.survey_page(tile_pass, negative=None)
    return tile_pass.over(Flattened(tile_pass.source, page))


class Flattened(Source):
    """8-bit pixels whose paper is one light grey. A negative stays a negative."""

    def __init__(self, source: Source, page: Page) -> None:
        self.name = source.name
        self.header = replace(source.header, dtype=np.dtype(np.uint8), declared_range=(0, 255))
        self._source, self._side, self._negative = source, page.survey_side, page.negative
        # The paper is continued under fills and pictures, so that they keep their colours.
        bare, paper = eroded(page.bare, 2), page.zones[0].ground.astype(np.float32)
        self._gains = PAPER_LEVEL / (filled(paper, bare) if bare.any() else paper)

    def read(self, box: Box) -> Patch:
        pixels, valid = self._source.read(box)
        pixels, flipped = in_bytes(pixels), np.uint8(255 * self._negative)
        result = np.empty(pixels.shape, np.uint8)
        colours = {channel: k for k, band in enumerate(bands_of(pixels)) for channel in band}
        for channel, colour in colours.items():
            plane = pixels[None, ..., channel] ^ flipped
            multiply(plane, box, self._gains[colour : colour + 1], self._side)
            result[..., channel] = plane[0] ^ flipped
        return Patch(frozen(result), valid)
