"""Planes: the named rasters that a run makes and that writers consume."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamseg.engine.plan import Demand
from streamseg.readers import Patch
from streamseg.store.codecs import Codec
from streamseg.store.shards import SHARD_BYTES

LABELS = "labels"  # Every method makes this one.
LARGEST_SCALE = 16  # divides the sides of every tile


@dataclass(frozen=True)
class Plane:
    name: str
    dtype: Any
    channels: int = 1
    scale: int = 1  # One of its pixels covers this many of the image's each way; a power of two.
    is_labels: bool = False  # Labels are counted, and a large image of them gets overviews.
    codec: Codec | None = None  # By default the main output's, so that publishing only copies.
    # Where the normalised pixels of a tile are all that it takes, no method need know of it.
    of_pixels: Callable[[Patch], np.ndarray] | None = None

    @property
    def variant(self) -> str:
        """Tells its scratch from that of a namesake with other settings."""
        return str(self.scale)

    @classmethod
    def of_labels(cls, dtype: Any, name: str = LABELS) -> Plane:
        return cls(name, dtype, is_labels=True)

    @property
    def demand(self) -> Demand:
        """For making and storing it beside the labels."""
        pixel_bytes = 4 * self.channels * np.dtype(self.dtype).itemsize
        return Demand(pixel_bytes=pixel_bytes, worker_bytes=2 * SHARD_BYTES, passes=0)


# The labels of the inks that lie under each pixel's own, or zeros. Only `layers` makes it.
UNDERLYING = Plane("underlying", np.uint8, channels=2)
