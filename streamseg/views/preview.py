"""A scan and its labels side by side, as one small picture."""

from __future__ import annotations

from functools import partial

import numpy as np

from streamseg.engine.job import Job
from streamseg.engine.levels import Range
from streamseg.engine.plan import Demand
from streamseg.errors import UsageError
from streamseg.locations import is_url
from streamseg.outputs.destination import Destination
from streamseg.sources import Source
from streamseg.views.shrinking import in_palette, shrink, shrinking_demand, step_for

SIDE = 800  # of each half, at most
GAP = 8
DEMAND = shrinking_demand(SIDE, held_bytes=12 * SIDE**2)


def check_name(location: str) -> None:
    if is_url(location) or not location.lower().endswith(".png"):
        raise UsageError(f"{location}: a preview must be a local file that ends in .png")


def pair(
    job: Job,
    image: Source,
    value_range: Range | None,
    labels: Source,
    palette: np.ndarray,
    side: int = SIDE,
) -> tuple[np.ndarray, np.ndarray]:
    """RGB pictures of an image and of its labels."""
    step = step_for(image.header.shape, side)
    # Under the pipeline's name for the scan, a spool that it has left on disk is used again.
    with job.levelled_scan("image", image, DEMAND, value_range) as scan:
        before = shrink(scan, "preview of the scan", step)
    beside_image = DEMAND + Demand(shared_bytes=image.header.resident_bytes)
    with job.scan("preview", labels, beside_image) as scan:
        return before, shrink(scan, "preview of the labels", step, partial(in_palette, palette))


def joined(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Left and right, or one above the other where they are long strips."""
    axis = 0 if before.shape[1] > 3 * before.shape[0] else 1
    gap = np.full_like(before.take([0] * GAP, axis), 128)
    return np.concatenate([before, gap, after], axis)


def write(before: np.ndarray, after: np.ndarray, destination: Destination) -> None:
    from imagecodecs import png_encode

    destination.write_bytes(bytes(png_encode(joined(before, after), level=4)))
