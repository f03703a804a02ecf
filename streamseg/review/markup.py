"""Fills HTML templates. Every value is escaped, so users' names stay text."""

from __future__ import annotations

from base64 import b64encode
from functools import cache
from typing import Any

import imagecodecs
import jinja2
import numpy as np

from streamseg.review.explanations import CORRECTED
from streamseg.segmenter import NOTABLE, WORTH_A_LOOK
from streamseg.text import megabytes, printable


def template(path: str) -> jinja2.Template:
    """`path` starts from the package's folder."""
    return _environment().get_template(path)


def as_png(picture: np.ndarray) -> str:
    return "data:image/png;base64," + base64(imagecodecs.png_encode(np.ascontiguousarray(picture)))


def as_jpeg(picture: np.ndarray, quality: int = 85) -> str:
    # Subsampled colour would wash out thin strokes of ink.
    coded = imagecodecs.jpeg8_encode(np.ascontiguousarray(picture), quality, subsampling="444")
    return "data:image/jpeg;base64," + base64(coded)


def base64(content: Any) -> str:
    return b64encode(content).decode()


def percent(share: float) -> str:
    return "<0.01%" if 0 < share < 0.0001 else f"{share:.2%}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def area(pixels: int) -> str:
    return f"{pixels / 1e9:,.2f} Gpx" if pixels >= 1e9 else f"{pixels / 1e6:.1f} Mpx"


def _spelled_out(value: Any) -> Any:
    return printable(value) if type(value) is str else value  # Not markup, which is a subclass.


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("streamseg", "."),
        autoescape=True,
        finalize=_spelled_out,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (as_png, as_jpeg, percent, duration, area, megabytes)
    environment.filters |= {function.__name__: function for function in filters}
    environment.filters["commas"] = "{:,}".format
    environment.globals |= {
        "notable": NOTABLE,
        "worth_a_look": WORTH_A_LOOK,
        "corrected": CORRECTED,
    }
    return environment
