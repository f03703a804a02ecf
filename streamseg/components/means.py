"""Mean colours, from sums of whole numbers that no tiling can change."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamseg.engine.levels import frozen
from streamseg.errors import InputError
from streamseg.readers import Patch, Source

FRACTION_STEPS = 1 << 24  # a float is summed as its whole part and this many steps of the rest
LARGEST = 1 << 32
NAMES = {1: ["grey"], 3: ["red", "green", "blue"]}


class Means(NamedTuple):
    image: str
    channels: int
    is_float: bool
    masked: bool

    @classmethod
    def of(cls, image: Source) -> Means:
        header = image.header
        return cls(image.name, header.channels, header.dtype.kind == "f", header.masked)

    @property
    def names(self) -> list[str]:
        return [f"mean_{name}" for name in NAMES.get(self.channels, range(self.channels))]

    @property
    def columns(self) -> int:
        return self.channels * (1 + self.is_float) + self.masked

    def summands(self, patch: Patch) -> np.ndarray:
        """The channels, then the fractions of floats, then 1 where a masked image is valid."""
        pixels, valid = patch
        if valid is not None:
            pixels = np.where(valid[..., None], pixels, 0)
        if self.is_float or pixels.itemsize > 4:
            if max(float(pixels.max()), -float(pixels.min())) > LARGEST:
                raise InputError(f"{self.image}: values past {LARGEST:,} cannot be averaged")
            steps = np.rint(pixels * np.float64(FRACTION_STEPS)).astype(np.int64)
            planes = [*np.divmod(steps, FRACTION_STEPS)][: 1 + self.is_float]
        else:
            planes = [pixels]
        if self.masked:
            planes.append(np.ones(pixels.shape[:2], bool) if valid is None else valid)
        return frozen(np.dstack(planes) if len(planes) > 1 else planes[0])

    def averages(self, sums: np.ndarray, areas: np.ndarray) -> np.ndarray:
        """NaN for a region that has no valid pixel in the image."""
        totals = sums[:, : self.channels]
        if self.is_float:
            totals = totals + sums[:, self.channels : 2 * self.channels] / FRACTION_STEPS
        with np.errstate(invalid="ignore"):
            return totals / (sums[:, -1] if self.masked else areas)[:, None]
