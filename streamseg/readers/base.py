"""What every image looks like to the engine, whatever file or array it comes from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from streamseg.geometry import Box, Grid, Shape

T = TypeVar("T")


class Patch(NamedTuple):
    """Pixels of one box. They may be shared, so nobody writes to them."""

    pixels: np.ndarray  # rows × columns × channels, in native byte order
    valid: np.ndarray | None = None  # rows × columns of bool; None where every pixel is valid

    def cut(self, where: tuple[slice, slice]) -> Patch:
        return Patch(self.pixels[where], None if self.valid is None else self.valid[where])


Pieces = Iterator[tuple[Box, Patch]]


class Axis(NamedTuple):
    """Where OME-Zarr puts the pixels along one axis."""

    scale: float = 1.0
    translation: float = 0.0
    unit: str | None = None


@dataclass(frozen=True)
class Metadata:
    """What an output inherits from its input."""

    resolution: tuple[float, float] | None = None  # dots per inch (x, y) of the upright picture
    orientation: int = 1  # the file's TIFF or EXIF orientation, which `read` has already applied
    geotags: tuple[tuple[int, int, int, Any], ...] = ()  # TIFF (code, type, count, value)
    axes: tuple[Axis, Axis] = (Axis(), Axis())  # of rows and of columns
    has_orientation_tag: bool = True  # If not, outputs are simply upright.


@dataclass(frozen=True)
class Header:
    """All that is known of an image before a pixel is decoded."""

    shape: Shape
    channels: int
    dtype: np.dtype
    chunks: Shape  # the least that a read decodes
    format: str = "array"  # for people, such as "TIFF, tiled, Deflate"
    declared_range: tuple[float, float] | None = None  # black and white; None to find from a sample
    min_is_white: bool = False  # only with no declared range: the range found runs white to black
    masked: bool = False  # whether some pixels may be invalid
    forward_only: bool = False  # whether `pieces` is the only cheap way in
    most_strands: int = 1  # that an image which is read forwards can be cut into
    decode_bytes: int = 0  # what one read, or `pieces`, needs beside the pixels that it returns
    resident_bytes: int = 0  # what the open source holds
    libraries: frozenset[str] = frozenset()  # that it loads; see `engine.plan.LIBRARY_BYTES`
    metadata: Metadata = Metadata()

    def needing(self, libraries: Iterable[str]) -> Header:
        return replace(self, libraries=self.libraries.union(libraries))

    @property
    def pixel_bytes(self) -> int:
        return self.channels * self.dtype.itemsize + self.masked

    @property
    def area(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def chunk_area(self) -> int:
        return self.chunks[0] * self.chunks[1]

    @property
    def reading_bytes(self) -> int:
        """What a read needs while it holds a chunk and a copy of it."""
        return self.decode_bytes + 2 * self.chunk_area * self.pixel_bytes


class Source(ABC):
    """An image as a viewer shows it.

    Any number of threads may read at once. A source pickles by location, so that a remote worker
    can reopen it. A pixel that cannot be read raises `InputError`.
    """

    name: str  # for messages
    header: Header

    @abstractmethod
    def read(self, box: Box) -> Patch:
        """The pixels of `box`, which lies inside the image."""

    def pieces(self) -> Pieces:
        """Every pixel once, in the cheapest order. No piece is larger than `header.chunks`."""
        return self._reading(Grid(self.header.shape, self.header.chunks).boxes())

    def strands(self, count: int) -> list[Pieces]:
        """The pieces, shared among at most `count` threads. Each needs the `decode_bytes`."""
        if self.header.forward_only:
            return [self.pieces()]
        grid = Grid(self.header.shape, self.header.chunks)
        return [self._reading(map(grid.box, part)) for part in shares(range(grid.size), count)]

    def _reading(self, boxes: Iterable[Box]) -> Pieces:
        return ((box, self.read(box)) for box in boxes)

    def identity(self) -> str | None:
        """Text that changes when the file does, or None where that cannot be known cheaply."""
        return None

    def close(self) -> None:  # noqa: B027
        """Release files and buffers."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def shares(items: Sequence[T], count: int) -> list[Sequence[T]]:
    """At most `count` stretches of nearly equal length."""
    count = min(count, len(items))
    return [items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count)]


def assemble(box: Box, header: Header, parts: Iterable[tuple[Box, Patch]]) -> Patch:
    """The pixels of `box`, from parts that cover it. A part that is the box is not copied."""
    pixels = valid = None
    for part_box, part in parts:
        if part_box == box:
            return part
        if pixels is None:
            pixels = np.empty((*box.shape, header.channels), header.dtype)
        overlap = part_box & box
        part = part.cut(overlap.within(part_box))
        pixels[overlap.within(box)] = part.pixels
        if part.valid is not None:
            valid = np.ones(box.shape, bool) if valid is None else valid
            valid[overlap.within(box)] = part.valid
    assert pixels is not None, "an empty box has no pixels to read"
    return Patch(pixels, valid)
