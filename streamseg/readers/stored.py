"""What the readers share. A reader gives the samples as stored, and says what they mean."""

from __future__ import annotations

import os
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from streamseg.errors import InputError, ReadError, StreamsegError, UsageError, option
from streamseg.geometry import Box, Shape
from streamseg.locations import is_url
from streamseg.readers.base import Patch, Pieces, Source, assemble
from streamseg.readers.files import MIB, File

BAND_BYTES = 2 * MIB  # a piece of a source that is read forwards
MAX_SIDE = 1 << 24
MAX_PIXELS = 1 << 42
MAX_CHANNELS = 1024
INCHES_PER_METRE = 1 / 0.0254
# OpenJPEG's own threads, for a pass that the engine's workers cannot share.
STREAM_THREADS = min(
    4, len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
)

ColourModel = Literal["plain", "min-is-white", "palette", "YCbCr", "CMYK", "CIELab", "ICCLab"]


@dataclass(frozen=True, eq=False)
class Encoding:
    """How stored samples become the picture."""

    model: ColourModel = "plain"
    bits: int | None = None  # of each sample, where that is known to be fewer than its type has
    colours: tuple[int, ...] | None = None  # the samples that carry colour; None for all
    alpha: int | None = None  # the sample that carries opacity
    premultiplied: bool = False
    palette: np.ndarray | None = None  # entries × RGB or RGBA, of uint8
    nodata: tuple[float, ...] | None = None  # one value for all colour samples, or one for each
    luma: tuple[float, ...] = (0.299, 0.587, 0.114)  # YCbCr's shares of red, green and blue
    reference: tuple[float, ...] | None = None  # YCbCr's codes for black and white, by sample
    white: int | None = None  # where it is stated, and is not the greatest value of the bits
    profile: bytes | None = None  # ICC


class Stored(Source):
    """Samples in the file's own order and colour model."""

    encoding = Encoding()
    file: File | None = None
    part = 0  # tells the images of one file apart
    reopen: tuple[Callable[..., Stored], tuple[Any, ...]] | None = None  # how to unpickle

    def identity(self) -> str | None:
        with blame(self.name):
            return f"{self.file.identity()} {self.part}" if self.file else None

    def amend(self, **metadata: Any) -> None:
        self.header = replace(self.header, metadata=replace(self.header.metadata, **metadata))

    def close(self) -> None:
        if self.file:
            self.file.close()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.reopen or super().__reduce_ex__(protocol)


class Forward(Stored):
    """An image that decodes from the top only."""

    @abstractmethod
    def pieces(self) -> Pieces: ...

    def read(self, box: Box) -> Patch:
        def parts() -> Pieces:
            for part, patch in self.pieces():
                if (part & box).area:
                    yield part, patch
                if part.bottom >= box.bottom and part.right >= box.right:
                    return

        return assemble(box, self.header, parts())


@contextmanager
def blame(name: str, place: object = None) -> Iterator[None]:
    """Turn whatever a library raises on bad input into one line that names the file and place."""
    try:
        yield
    except StreamsegError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        where = "" if place is None else f"cannot read {describe(place)}: "
        kind = ReadError if is_url(name) or _is_from_the_system(error) else InputError
        raise kind(f"{name}: {where}{' '.join(cause.split())[:300]}") from error


def _is_from_the_system(error: BaseException | None) -> bool:
    while error and not (isinstance(error, OSError) and error.errno):
        error = error.__cause__
    return error is not None


def describe(place: Any) -> str:
    if isinstance(place, str):
        return place
    return f"rows {place.top}–{place.bottom - 1}, columns {place.left}–{place.right - 1}"


def check_size(shape: Shape, channels: int) -> None:
    height, width = shape
    if min(height, width, channels) < 1:
        raise ValueError(f"the image is empty: {width} × {height} pixels of {channels} channels")
    if max(shape) > MAX_SIDE or height * width > MAX_PIXELS or channels > MAX_CHANNELS:
        raise ValueError(
            f"the header claims {width} × {height} pixels of {channels} channels; the limits are "
            f"{MAX_SIDE:,} a side, {MAX_PIXELS:,} pixels and {MAX_CHANNELS:,} channels"
        )


def check_room(shape: Shape, file: File, pixels_per_byte: float) -> None:
    """Refuse a size that the file could not hold at its compression's very best."""
    if shape[0] * shape[1] > pixels_per_byte * file.size:
        raise ValueError(f"{file.size:,} bytes cannot hold {shape[1]} × {shape[0]} pixels")


def dots_per_inch(x: float, y: float) -> tuple[float, float] | None:
    """From dots per metre, where these are more than a placeholder."""

    def converted(dots: float) -> float:
        # 300 dpi is stored as 11,811 a metre, which is not quite 300.
        whole = round(dots / INCHES_PER_METRE)
        return whole if abs(whole * INCHES_PER_METRE - dots) < 1 else dots / INCHES_PER_METRE

    return (converted(x), converted(y)) if x > 1 and y > 1 else None


def choose_page(name: str, page: int | None, pages: int) -> int:
    """The index, from 0, of the page that the user means."""
    if page is None and pages > 1:
        raise UsageError(f"{name} has {pages} pages: pick one with {option('page', 1)} to {pages}")
    if page is not None and not 1 <= page <= pages:
        raise UsageError(
            f"{name} has {pages} page{'s' * (pages > 1)}: there is no {option('page', page)}"
        )
    return (page or 1) - 1


def grouped(cell: Shape, image: Shape) -> Shape:
    """A block of whole cells with enough pixels to be worth a task and a place in a cache."""
    side = 256
    width = min(cell[1] * max(1, side // cell[1]), image[1])
    return min(cell[0] * max(1, 2 * side * side // (width * cell[0])), image[0]), width


def band_shape(image: Shape, pixel_bytes: int, step: int = 1) -> Shape:
    """A band of the full width, whose height is a multiple of `step`."""
    rows = step * max(1, BAND_BYTES // (step * image[1] * pixel_bytes))
    return min(rows, image[0]), image[1]
