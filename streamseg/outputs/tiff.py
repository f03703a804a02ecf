"""Tiled Deflate TIFF, copied from stored tiles."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import tifffile

from streamseg.outputs.canvas import Canvas
from streamseg.outputs.folder import Folder
from streamseg.outputs.legend import Legend, nodata_label

CLASSIC_LIMIT = 2**32 - 2**26  # leaves room for the tags
GDAL_NODATA = 42113


def write(levels: Sequence[Canvas], legend: Legend, target: Folder) -> None:
    size = sum(level.encoded_bytes + 8 * level.grid.size for level in levels)
    dtype = levels[0].header.dtype
    shared: dict[str, Any] = {"photometric": "minisblack", "extratags": []}
    if legend.classes:
        shared["photometric"] = "palette"
        shared["colormap"] = legend.palette(dtype).T.astype("uint16") * 257
        if levels[0].counts[nodata_label(dtype)]:
            shared["extratags"] = [(GDAL_NODATA, "s", 0, str(nodata_label(dtype)), False)]
    first = {
        "description": json.dumps({"streamseg": legend.record}),
        "extratags": [*shared["extratags"], *((*tag, False) for tag in legend.metadata.geotags)],
    }
    if legend.metadata.resolution:
        first |= {"resolution": legend.metadata.resolution, "resolutionunit": "inch"}
    with tifffile.TiffWriter(target.path, bigtiff=size > CLASSIC_LIMIT) as file:
        for depth, level in enumerate(levels):
            file.write(
                level.encoded_tiles(),
                shape=level.grid.image,
                dtype=dtype,
                tile=level.grid.cell,
                compression="zlib",
                software="streamseg",
                metadata=None,
                **shared | ({"subfiletype": 1} if depth else first),
            )
