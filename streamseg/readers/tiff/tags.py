"""What a TIFF page's tags say about its colours and its place in the world."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from tifffile import TiffPage

from streamseg.readers.exif import rationals
from streamseg.readers.jpeg.markers import JFIF, Markers, frame_of
from streamseg.readers.stored import ColourModel, Encoding

OLD_JPEG, JPEG = 6, 7
PACKBITS, LERC = 32773, 34887
JPEG_COMPRESSIONS = {OLD_JPEG, JPEG, 33007, 34892}
# By photometric interpretation: the model, and how many samples it takes (None for any number).
MODELS: dict[int, tuple[ColourModel, int | None]] = {
    0: ("min-is-white", None),
    1: ("plain", None),
    2: ("plain", 3),
    3: ("palette", 1),
    4: ("plain", 1),
    5: ("CMYK", 4),
    6: ("YCbCr", 3),
    8: ("CIELab", 3),
    9: ("ICCLab", 3),
}
ASSOCIATED, UNASSOCIATED = 1, 2


def encoding_of(page: TiffPage) -> Encoding:
    samples, photometric = page.samplesperpixel, page.photometric
    if 262 not in page.tags:  # As libtiff guesses: a fax is min-is-white.
        photometric = 2 if samples >= 3 else int(page.bitspersample > 1)
    if photometric not in MODELS:
        raise ValueError(f"the colour model {name_of(photometric)} is not supported")
    model, needed = MODELS[photometric]
    if samples == 1 and photometric in (2, 6, 8, 9):  # Lightness alone.
        model, needed = "plain", 1
    elif model == "YCbCr" and page.compression in JPEG_COMPRESSIONS and page.planarconfig == 1:
        model = "plain"  # The JPEG decoder has converted it.
    if samples < (needed or 1):
        raise ValueError(f"{name_of(photometric)} with {samples} samples is not supported")
    extras = page.extrasamples or ((UNASSOCIATED,) if (photometric, samples) == (2, 4) else ())
    kinds = dict(zip(range(samples - 1, (needed or 1) - 1, -1), reversed(extras), strict=False))
    alphas = sorted(sample for sample, kind in kinds.items() if kind in (ASSOCIATED, UNASSOCIATED))
    return Encoding(
        model=model,
        bits=_bits_of(page),
        colours=tuple(sample for sample in range(needed or samples) if sample not in alphas),
        alpha=alphas[0] if alphas else None,
        premultiplied=bool(alphas) and kinds[alphas[0]] == ASSOCIATED and model == "plain",
        palette=_palette_of(page) if model == "palette" else None,
        nodata=nodata_of(page),
        luma=rationals(page, 529, 3) or Encoding.luma,
        reference=rationals(page, 532, 6),
        profile=profile if isinstance(profile := page.tags.valueof(34675), bytes) else None,
    )


def jpeg_spaces(page: TiffPage, markers: Markers) -> dict[str, Any]:
    """Three samples are stored as they are, unless the TIFF or JFIF says that they are YCbCr."""
    is_plain = page.photometric in (0, 1, 2) and JFIF not in dict(markers)
    is_plain &= len(frame_of(markers).sampling) == 3
    return {"colorspace": "RGB", "outcolorspace": "RGB"} if is_plain else {}


def shape_of(page: TiffPage) -> tuple[int, int]:
    return page.imagelength, page.imagewidth


def nodata_of(page: TiffPage) -> tuple[float] | None:
    if page.bitspersample == 1 and page.software == "streamseg":
        return None  # Our masks call their paper nodata only so that a GIS shows it clear.
    try:
        nodata = float(page.tags.valueof(42113, "").replace(",", "."))
    except ValueError:
        return None
    largest = math.copysign(np.finfo(np.float32).max, nodata)  # Often written with too few digits.
    return (
        largest if page.dtype == "f4" and math.isclose(nodata, largest, rel_tol=1e-5) else nodata,
    )


def name_of(code: Any) -> str:
    return getattr(code, "name", str(code))


def _bits_of(page: TiffPage) -> int | None:
    bits = page.bitspersample
    if page.sampleformat == 3:
        return None
    if bits not in (8, 16, 32, 64):
        return bits
    # MaxSampleValue is often a mere statistic or a careless default. Only a whole depth counts.
    stated = math.log2(int(np.max(page.tags.valueof(281, 0))) + 1)
    whole = page.sampleformat == 1 and stated.is_integer() and 8 < stated < bits
    return int(stated) if whole else None


def _palette_of(page: TiffPage) -> np.ndarray:
    if page.colormap is None or page.bitspersample > 16:
        raise ValueError("the palette is missing")
    palette = np.reshape(page.colormap, (3, -1)).T[: 1 << page.bitspersample]
    if len(palette) < min(1 << page.bitspersample, 256):
        raise ValueError(f"the palette has only {len(palette)} colours")
    # Some writers store 8-bit colours in the 16-bit entries.
    return (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
