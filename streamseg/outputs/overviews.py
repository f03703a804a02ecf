"""Smaller copies of a label image, for viewers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from streamseg.geometry import Box, Grid, ceil_div
from streamseg.sources.base import Patch, Source, assemble

FACTOR = 4
LARGEST_WITHOUT = 8192  # a page needs no overviews, and image editors mistake them for layers
SMALLEST = 1024


class Reduced(Source):
    """Every `step`th pixel of a source, so it holds only labels that exist."""

    def __init__(self, source: Source, step: int = FACTOR) -> None:
        self._source, self._step, self.name = source, step, source.name
        header = source.header
        shape = ceil_div(header.shape[0], step), ceil_div(header.shape[1], step)
        chunks = ceil_div(header.chunks[0], step), ceil_div(header.chunks[1], step)
        self.header = replace(header, shape=shape, chunks=chunks, decode_bytes=header.reading_bytes)

    def identity(self) -> str | None:
        return self._source.identity()

    def read(self, box: Box) -> Patch:
        step, full = self._step, self._source.header
        wanted = Box(*(edge * step for edge in box)) & Box.of(full.shape)
        chunks = Grid(full.shape, full.chunks)
        parts = (Box(*(ceil_div(e, step) for e in chunks.box(n))) for n in chunks.covering(wanted))
        return assemble(box, self.header, (self._part(p & box) for p in parts if (p & box).area))

    def _part(self, box: Box) -> tuple[Box, Patch]:
        step = self._step
        last_row, last_column = (box.bottom - 1) * step, (box.right - 1) * step
        patch = self._source.read(
            Box(box.top * step, box.left * step, last_row + 1, last_column + 1)
        )
        return box, patch.cut((slice(None, None, step), slice(None, None, step)))


def needs_overview(levels: Sequence[Source]) -> bool:
    """Whether the pyramid so far needs another level."""
    return max(levels[-1].header.shape) > (SMALLEST if levels[1:] else LARGEST_WITHOUT)
