"""A scan and its labels side by side, as one small picture."""

from __future__ import annotations

from functools import partial

import numpy as np

from streamseg.engine.plan import Demand
from streamseg.engine.planes import LARGEST_SCALE, Plane
from streamseg.errors import UsageError
from streamseg.geometry import round_up
from streamseg.locations import is_url
from streamseg.readers import Header, Patch
from streamseg.segmenter import Segmenter
from streamseg.store.codecs import RAW
from streamseg.store.outputs import Files, holding
from streamseg.writers.base import Made, Writer
from streamseg.writers.shrinking import (
    as_rgb,
    block_means,
    in_palette,
    shrink,
    shrinking_demand,
    step_for,
)

SIDE = 800  # of each half, at most
GAP = 8
COLOURS = "colours"  # the plane that holds the scan, reduced
DEMAND = shrinking_demand(SIDE, held_bytes=12 * SIDE**2).but(passes=0)


class PreviewWriter(Writer):
    suffix = ".png"

    def __init__(self, location: str, segmenter: Segmenter) -> None:
        super().__init__(location, segmenter)
        if is_url(location) or not location.lower().endswith(".png"):
            raise UsageError(f"{location}: a preview must be a local file that ends in .png")

    def planes(self, header: Header) -> list[Plane]:
        half_step = max(1, step_for(header.shape, SIDE) // 2)
        scale = min(1 << half_step.bit_length() - 1, LARGEST_SCALE)
        return [Plane(COLOURS, np.uint8, 3, scale, codec=RAW, of_pixels=partial(_colours, scale))]

    def demand(self, header: Header) -> Demand:
        return DEMAND

    def files(self, made: Made) -> Files:
        from imagecodecs import png_encode

        colours, labels = made.planes[COLOURS], made.labels
        step = round_up(step_for(labels.header.shape, SIDE), colours.scale)
        with made.job.tile_pass("preview", colours, DEMAND) as tile_pass:
            before = shrink(tile_pass, "preview of the scan", step // colours.scale)
        with made.job.tile_pass("preview of labels", labels, DEMAND) as tile_pass:
            paint = partial(in_palette, made.legend.palette(labels.header.dtype))
            after = shrink(tile_pass, "preview of the labels", step, paint)
        return {self.location: holding(bytes(png_encode(joined(before, after), level=4)))}


def joined(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Left and right, or one above the other where they are long strips."""
    axis = 0 if before.shape[1] > 3 * before.shape[0] else 1
    gap = np.full_like(before.take([0] * GAP, axis), 128)
    return np.concatenate([before, gap, after], axis)


def _colours(scale: int, patch: Patch) -> np.ndarray:
    return block_means(as_rgb(patch), scale)
