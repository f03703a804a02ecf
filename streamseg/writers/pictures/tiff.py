"""Deflate TIFF. Tesseract opens only strips, so tiles are for what is too large for it anyway."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tifffile

from streamseg.readers import Header, Metadata, Source
from streamseg.store.codecs import DEFLATE
from streamseg.store.paths import StorePath
from streamseg.store.tiles import TileStore
from streamseg.writers.pictures.bands import strip_rows, strips
from streamseg.writers.tiff import CLASSIC_LIMIT


def write(levels: Sequence[TileStore], metadata: Metadata, target: StorePath) -> None:
    if len(levels) == 1:
        write_strips(levels[0], metadata, target.path)
        return
    size = sum(level.encoded_bytes + 8 * level.grid.size for level in levels)
    with tifffile.TiffWriter(target.path, bigtiff=size > CLASSIC_LIMIT) as file:
        for depth, level in enumerate(levels):
            tags = {"subfiletype": 1} if depth else _tags(metadata)
            file.write(level.encoded_tiles(), tile=level.grid.cell, **_layout(level.header), **tags)


def write_strips(source: Source, metadata: Metadata, path: str) -> None:
    """A picture that Tesseract takes is under 2 GB, so this need not be a BigTIFF."""
    encoded, rows = map(DEFLATE.encode, strips(source)), strip_rows(source.header)
    tifffile.imwrite(path, encoded, rowsperstrip=rows, **_layout(source.header), **_tags(metadata))


def _layout(header: Header) -> dict[str, Any]:
    is_rgb = header.channels == 3
    return {
        "shape": (*header.shape, *[3] * is_rgb),
        "dtype": header.dtype,
        "photometric": "rgb" if is_rgb else "minisblack",
        "planarconfig": "contig" if is_rgb else None,
        "compression": "zlib",
        "software": "streamseg",
        "metadata": None,
    }


def _tags(metadata: Metadata) -> dict[str, Any]:
    resolution = {"resolution": metadata.resolution, "resolutionunit": "inch"}
    return {"extratags": metadata.geotags} | (resolution if metadata.resolution else {})
