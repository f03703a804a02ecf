"""The planes that show a page itself, for the writers that deliver one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from streamseg.engine.plan import TILE, Demand
from streamseg.engine.planes import Plane
from streamseg.geometry import Shape
from streamseg.readers import Header, Patch
from streamseg.store.codecs import DEFLATE, RAW, Codec
from streamseg.store.receipts import text_digest
from streamseg.writers.shrinking import as_rgb

PIXELS, CLEANED = "pixels", "cleaned"
MOST_RAW_PIXELS = 1 << 26  # Scratch is compressed only where it would be large.


@dataclass(frozen=True)
class CleanedPlane(Plane):
    """The page on white, as a positive. Only `layers` makes it."""

    drop: tuple[str, ...] = ()  # the names and labels of the classes that are painted out

    @property
    def variant(self) -> str:
        return text_digest(f"{self.channels} {self.drop} {self.codec is RAW}")[:12]


def cleaned_plane(
    header: Header, grey: bool = False, drop: tuple[str, ...] = (), codec: Codec | None = None
) -> CleanedPlane:
    channels = 1 if grey else _channels(header)
    return CleanedPlane(
        CLEANED, np.uint8, channels, codec=codec or scratch_codec(header.shape), drop=drop
    )


class _PixelsPlane(Plane):
    @property
    def demand(self) -> Demand:
        """It is a few copies of a tile without its halo."""
        return super().demand.but(pixel_bytes=0) + Demand(worker_bytes=3 * 3 * TILE**2, passes=0)


def pixels_plane(header: Header) -> Plane:
    """The scan in 8-bit grey or RGB. Invalid pixels are white."""
    return _PixelsPlane(
        PIXELS, np.uint8, _channels(header), codec=scratch_codec(header.shape), of_pixels=_shown
    )


def _channels(header: Header) -> int:
    return 1 if header.channels == 1 else 3


def scratch_codec(shape: Shape) -> Codec:
    return RAW if shape[0] * shape[1] <= MOST_RAW_PIXELS else DEFLATE


def _shown(patch: Patch) -> np.ndarray:
    return as_rgb(patch)[..., : 1 if patch.pixels.shape[2] == 1 else 3]
