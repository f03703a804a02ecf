"""The angle of a page's lines.

Lines that are level at some angle put their power on one ray of the spectrum. So one Fourier
transform tries every angle, with no resampling to favour any of them.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

MOST_DEGREES, STEP = 20, 0.05
BROAD = 2.0  # degrees; slanted letters raise the power over a wider range than lines do
SURE = 1.0  # A weaker peak is found on pages that have no lines.
LEAST_SIDE = 16


class Skew(NamedTuple):
    degrees: float  # by which the lines are turned anticlockwise
    confidence: float  # how far their power stands out from that at other angles, as a ratio

    @property
    def is_sure(self) -> bool:
        return self.confidence > SURE


def skew_of(darkness: np.ndarray, aspect: float = 1.0) -> Skew:
    """Of rows of text or of rules, whether they run across or down.

    `darkness` is a small grid, whose cells are `aspect` times as high as they are wide.
    """
    from scipy import ndimage

    if min(darkness.shape) < LEAST_SIDE or not np.ptp(darkness):
        return Skew(0.0, 0.0)
    degrees = np.arange(-MOST_DEGREES, MOST_DEGREES + STEP / 2, STEP)
    slopes, tapered = np.tan(np.radians(degrees)), _tapered(darkness)
    power = _along_rays(tapered, slopes / aspect) + _along_rays(tapered.T, -slopes * aspect)
    usual = ndimage.median_filter(power, round(4 * BROAD / STEP) + 1, mode="reflect")
    best = int(np.argmax(excess := power - usual))
    offset = 0.0
    if 0 < best < len(power) - 1:
        before, peak, after = excess[best - 1 : best + 2]
        offset = (after - before) / max(4 * peak - 2 * before - 2 * after, 1e-30)
    confidence = excess[best] / max(usual[best], np.median(power), 1e-30)
    return Skew(round(float(degrees[best] + STEP * offset), 2) + 0.0, float(confidence))


def _tapered(grid: np.ndarray) -> np.ndarray:
    """The grid's own edges are level lines too, unless it fades out towards them."""
    grid = grid.astype(np.float32) - np.float32(grid.mean())
    for axis, size in enumerate(grid.shape):
        inwards = np.minimum(np.arange(size), np.arange(size)[::-1]) + 0.5
        fade = np.sin(np.pi / 2 * np.minimum(16 * inwards / size, 1), dtype=np.float32) ** 2
        grid *= fade if axis else fade[:, None]
    return grid


def _along_rays(grid: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The power of the lines that rise to the right by each slope."""
    from scipy import fft

    from streamseg.writers.framing_kernels import sum_rays

    rows, columns = fft.next_fast_len(len(grid), True), fft.next_fast_len(2 * grid.shape[1])
    spectrum = fft.fft(fft.rfft(grid, rows, axis=0), columns, axis=1, overwrite_x=True)
    return sum_rays(spectrum, slopes * columns / rows) / rows**2 / columns
