"""The formats that labels can be written in, by suffix."""

from __future__ import annotations

import importlib
import os
from collections.abc import Sequence
from typing import NamedTuple

from streamseg.errors import UsageError
from streamseg.locations import is_url
from streamseg.outputs.canvas import Canvas
from streamseg.outputs.codecs import DEFLATE, ZSTD, Codec
from streamseg.outputs.folder import Folder
from streamseg.outputs.legend import Legend


class Format(NamedTuple):
    module: str  # in this package; it has `write`, and is imported on demand
    codec: Codec
    has_overviews: bool

    def write(self, levels: Sequence[Canvas], legend: Legend, target: Folder) -> None:
        importlib.import_module(f"streamseg.outputs.{self.module}").write(levels, legend, target)


TIFF = Format("tiff", DEFLATE, has_overviews=True)
ZARR = Format("ome_zarr", ZSTD, has_overviews=True)
PNG = Format("png", DEFLATE, has_overviews=False)
BY_SUFFIX = {".tif": TIFF, ".tiff": TIFF, ".zarr": ZARR, ".png": PNG}


def format_of(location: str) -> Format:
    chosen = BY_SUFFIX.get(os.path.splitext(location.rstrip("/"))[1].lower())
    if chosen is None:
        raise UsageError(f"{location}: the output's name must end in .tif, .zarr or .png")
    if is_url(location) and chosen is not ZARR:
        raise UsageError(f"{location}: only .zarr can be written to remote storage")
    return chosen
