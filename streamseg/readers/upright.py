"""Applies a TIFF or EXIF orientation."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from streamseg.geometry import Box, Shape
from streamseg.readers.base import Patch, Pieces, Source

T = TypeVar("T")


class Turn(NamedTuple):
    """Flips, and then a transposition."""

    flip_rows: bool
    flip_columns: bool
    transpose: bool

    @classmethod
    def to_upright(cls, orientation: int) -> Turn:
        return cls(orientation in (3, 4, 6, 7), orientation in (2, 3, 7, 8), orientation > 4)

    @property
    def inverse(self) -> Turn:
        return Turn(self.flip_columns, self.flip_rows, True) if self.transpose else self

    def pair(self, pair: tuple[T, T]) -> tuple[T, T]:
        return (pair[1], pair[0]) if self.transpose else pair

    def box(self, box: Box, image: Shape) -> Box:
        """Where `box` goes, in an image whose shape is `image` before the turn."""
        top, left, bottom, right = box
        if self.flip_rows:
            top, bottom = image[0] - bottom, image[0] - top
        if self.flip_columns:
            left, right = image[1] - right, image[1] - left
        return Box(*self.pair((top, left)), *self.pair((bottom, right)))

    def array(self, array: np.ndarray) -> np.ndarray:
        # NumPy moves a pixel as one item several times faster than it moves its channels.
        pixel = array.shape[2:]
        items = np.ascontiguousarray(array).reshape(*array.shape[:2], -1)
        items = items.view(f"V{items[0, 0].nbytes}")
        items = items[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1]
        items = np.ascontiguousarray(items.swapaxes(0, 1) if self.transpose else items)
        return items.view(array.dtype).reshape(*items.shape[:2], *pixel)

    def patch(self, patch: Patch) -> Patch:
        valid = None if patch.valid is None else self.array(patch.valid)
        return Patch(self.array(patch.pixels), valid)


class Upright(Source):
    def __init__(self, stored: Source) -> None:
        self._stored, self.name = stored, stored.name
        header, metadata = stored.header, stored.header.metadata
        self._turn = turn = Turn.to_upright(metadata.orientation)
        resolution = metadata.resolution and turn.pair(metadata.resolution)
        chunk_bytes = header.chunk_area * header.pixel_bytes
        self.header = replace(
            header,
            shape=turn.pair(header.shape),
            chunks=turn.pair(header.chunks),
            decode_bytes=header.decode_bytes + 2 * chunk_bytes,
            metadata=replace(
                metadata,
                resolution=resolution,
                orientation=metadata.orientation if metadata.has_orientation_tag else 1,
            ),
        )

    def read(self, box: Box) -> Patch:
        return self._turn.patch(self._stored.read(self._turn.inverse.box(box, self.header.shape)))

    def pieces(self) -> Pieces:
        for box, patch in self._stored.pieces():
            yield self._turn.box(box, self._stored.header.shape), self._turn.patch(patch)

    def identity(self) -> str | None:
        return self._stored.identity()

    def close(self) -> None:
        self._stored.close()
