"""Tiled Deflate TIFF, copied from stored tiles."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tifffile

from streamseg.geometry import Box, Grid, round_up
from streamseg.readers.upright import Turn
from streamseg.store.legend import Legend, nodata_label
from streamseg.store.paths import StorePath
from streamseg.store.tiles import TileStore

CLASSIC_LIMIT = 2**32 - 2**26  # leaves room for the tags
TILE_STEP = 16  # TIFF's tiles are multiples of this
ORIENTATION, GDAL_NODATA = 274, 42113


def write(levels: Sequence[TileStore], legend: Legend, target: StorePath) -> None:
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
            rows, columns = (round_up(side, TILE_STEP) for side in turn.pair(level.grid.cell))
            grid = Grid(turn.pair(level.grid.image), (rows, columns))
            is_ready = not turned and grid == level.grid
            file.write(
                level.encoded_tiles() if is_ready else _recoded_tiles(level, turn, grid),
                shape=grid.image,
                dtype=dtype,
                tile=grid.cell,
                compression="zlib",
                software="streamseg",
                metadata=None,
                **shared | ({"subfiletype": 1} if depth else first),
            )


def _recoded_tiles(level: TileStore, turn: Turn, grid: Grid) -> Iterator[bytes]:
    for box in grid.boxes():
        upright = level.read(turn.inverse.box(box, grid.image)).pixels[..., 0]
        tile = np.zeros(grid.cell, level.header.dtype)
        tile[Box.of(box.shape).slices] = turn.array(upright)
        yield level.shard_writer.codec.encode(tile)
