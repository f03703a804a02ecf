"""Tiled Deflate TIFF, copied from stored tiles."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tifffile

from streamseg.geometry import Box, Grid
from streamseg.outputs.canvas import Canvas
from streamseg.outputs.folder import Folder
from streamseg.outputs.legend import Legend, nodata_label
from streamseg.sources.upright import Turn

CLASSIC_LIMIT = 2**32 - 2**26  # leaves room for the tags
ORIENTATION, GDAL_NODATA = 274, 42113


def write(levels: Sequence[Canvas], legend: Legend, target: Folder) -> None:
    """Pixels go in the input's stored order, under its orientation tag.

    So the two overlay in viewers that honour the tag and in those that do not, and the input's
    georeferencing, which refers to the stored order, holds as it is.
    """
    metadata, dtype = legend.metadata, levels[0].header.dtype
    turn, turned = Turn.to_upright(metadata.orientation).inverse, metadata.orientation != 1
    tags: list[tuple[Any, ...]] = [(ORIENTATION, "H", 1, metadata.orientation)] if turned else []
    if legend.classes and levels[0].counts[nodata_label(dtype)]:
        tags.append((GDAL_NODATA, "s", 0, str(nodata_label(dtype))))
    shared: dict[str, Any] = {"photometric": "minisblack", "extratags": tags}
    if legend.classes and dtype.itemsize == 1:  # Pillow and image editors refuse a wider palette.
        shared |= {"photometric": "palette", "colormap": legend.palette(dtype).T * np.uint16(257)}
    first: dict[str, Any] = {
        "description": json.dumps({"streamseg": legend.record}),
        "extratags": [*tags, *metadata.geotags],
    }
    if metadata.resolution:
        first |= {"resolution": turn.pair(metadata.resolution), "resolutionunit": "inch"}
    # Turned tiles are compressed anew, and may come out larger.
    size = sum(level.encoded_bytes * (1 + 3 * turned) + 8 * level.grid.size for level in levels)
    with tifffile.TiffWriter(target.path, bigtiff=size > CLASSIC_LIMIT) as file:
        for depth, level in enumerate(levels):
            grid = Grid(turn.pair(level.grid.image), turn.pair(level.grid.cell))
            file.write(
                _turned_tiles(level, turn, grid) if turned else level.encoded_tiles(),
                shape=grid.image,
                dtype=dtype,
                tile=grid.cell,
                compression="zlib",
                software="streamseg",
                metadata=None,
                **shared | ({"subfiletype": 1} if depth else first),
            )


def _turned_tiles(level: Canvas, turn: Turn, grid: Grid) -> Iterator[bytes]:
    for box in grid.boxes():
        upright = level.read(turn.inverse.box(box, grid.image)).pixels[..., 0]
        tile = np.zeros(grid.cell, level.header.dtype)
        tile[Box.of(box.shape).slices] = turn.array(upright)
        yield level.packer.codec.encode(tile)
