"""Orientation and resolution, from the tags of a TIFF or of the EXIF block in another format."""

from __future__ import annotations

import io

import numpy as np
from tifffile import TiffFile, TiffPage

from streamseg.readers.base import Metadata


def orientation_of(page: TiffPage) -> int:
    orientation = page.tags.valueof(274)
    return int(orientation) if orientation in range(1, 9) else 1


def resolution_of(page: TiffPage) -> tuple[float, float] | None:
    per_inch = {2: 1, 3: 2.54}.get(page.tags.valueof(296, 2))
    x, y = rationals(page, 282, 1), rationals(page, 283, 1)
    if per_inch and x and y and x[0] > 0 and y[0] > 0:
        return x[0] * per_inch, y[0] * per_inch
    return None


def exif_metadata(exif: bytes) -> Metadata:
    try:
        page = TiffFile(io.BytesIO(exif)).pages.first
        return Metadata(resolution_of(page), orientation_of(page))
    except Exception:  # Viewers show a picture whose EXIF is broken as it is stored.
        return Metadata()


def rationals(page: TiffPage, code: int, count: int) -> tuple[float, ...] | None:
    tag = page.tags.get(code)
    if tag is None or tag.count != count or isinstance(tag.value, str | bytes):
        return None
    values = np.ravel(tag.value).astype(float)
    if len(values) == 2 * count:
        with np.errstate(all="ignore"):
            values = values[::2] / values[1::2]
    return tuple(values.tolist()) if np.isfinite(values).all() else None
