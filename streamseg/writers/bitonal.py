"""Chosen classes as a 1-bit image, black on white, in the forms that OCR engines read."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from streamseg.engine.plan import TILE, Demand
from streamseg.errors import UsageError
from streamseg.geometry import Box, Grid, Shape, ceil_div
from streamseg.locations import is_url
from streamseg.readers.base import Header, Metadata
from streamseg.store.paths import StorePath
from streamseg.store.tiles import TileStore
from streamseg.writers import png

Strips = Iterable[tuple[Box, np.ndarray]]
Black = Callable[[Box], np.ndarray]  # which pixels of one tile of the labels are set
INCH = 2  # TIFF's code for it
STRIP_PIXELS = 1 << 20
# A page is coded whole. A larger mask, or one with a place on the map, streams through GDAL.
MOST_WHOLE_PIXELS = 1 << 26
CLASSIC_PIXELS = 1 << 32  # G4 stays under 4 GB for this many pixels, whatever they are.


def check_suffix(location: str) -> None:
    if is_url(location) or _suffix(location) not in (".tif", ".tiff", ".png"):
        raise UsageError(f"{location}: a mask must be a local file that ends in .tif or .png")


def demand(header: Header, name: str) -> Demand:
    width = header.shape[1]
    streaming = Demand(
        idle_bytes=TILE * ceil_div(width, 8) + 8 * max(STRIP_PIXELS, width), passes=0
    )
    if _suffix(name) == ".png":
        return streaming
    if _is_coded_whole(header.shape, header.metadata):  # A byte a pixel, and the file in memory.
        return streaming + Demand(idle_bytes=header.area * 5 // 4, passes=0)
    return streaming.but(libraries=frozenset({"GDAL"}))


def write(labels: TileStore, black: Black, metadata: Metadata, name: str, path: StorePath) -> None:
    """Write to `path` in the format that the suffix of `name` asks for."""
    shape, rows = labels.grid.image, labels.band_rows(STRIP_PIXELS)
    strips = _strips(labels, black, rows)
    if _suffix(name) == ".png":
        png.write_rows(path.path, shape, 1, map(np.invert, strips), metadata.resolution)
        return
    boxes = Grid(shape, (rows, shape[1])).boxes()
    inks = (np.unpackbits(bits, axis=1, count=shape[1]) for bits in strips)
    write_tiff = _write_whole if _is_coded_whole(shape, metadata) else _write_by_strips
    write_tiff(zip(boxes, inks, strict=True), shape, rows, metadata, path.path)


def _geotags(metadata: Metadata) -> Any:
    """A mask is upright, and georeferencing refers to the stored order."""
    return metadata.geotags if metadata.orientation == 1 else ()


def _is_coded_whole(shape: Shape, metadata: Metadata) -> bool:
    return Box.of(shape).area <= MOST_WHOLE_PIXELS and not _geotags(metadata)


def _suffix(location: str) -> str:
    return os.path.splitext(location)[1].lower()


def _strips(labels: TileStore, black: Black, rows: int) -> Iterator[np.ndarray]:
    """Packed bits, set for ink. A row of tiles is held at an eighth of its size."""
    (height, width), grid = labels.grid.image, labels.grid
    for band in Grid((height, width), (grid.cell[0], width)).boxes():
        bits = np.empty((band.shape[0], ceil_div(width, 8)), np.uint8)
        for box in map(grid.box, grid.covering(band)):
            bits[:, box.left // 8 : ceil_div(box.right, 8)] = np.packbits(black(box), axis=1)
        yield from (bits[top : top + rows] for top in range(0, len(bits), rows))


def _write_whole(strips: Strips, shape: Shape, rows: int, metadata: Metadata, path: str) -> None:
    import imagecodecs
    import tifffile

    ink = np.empty(shape, bool)
    for box, strip in strips:
        ink[box.slices] = strip.view(bool)
    content = imagecodecs.tiff_encode(
        ink,
        compression="ccittfax4",
        photometric="miniswhite",
        rowsperstrip=rows,
        resolution=metadata.resolution,
        resolutionunit=INCH if metadata.resolution else None,
        software="streamseg",
    )
    # libtiff leaves whatever was in memory in the byte that aligns the directory after the strips.
    page, content = tifffile.TiffFile(io.BytesIO(content)).pages.first, bytearray(content)
    end = page.dataoffsets[-1] + page.databytecounts[-1]
    content[end : end + end % 2] = bytes(end % 2)
    Path(path).write_bytes(content)


def _write_by_strips(
    strips: Strips, shape: Shape, rows: int, metadata: Metadata, path: str
) -> None:
    from streamseg.readers.gdal.georeferencing import georeferencing_of
    from streamseg.readers.gdal.source import environment, open_dataset

    layout = {"height": shape[0], "width": shape[1], "count": 1, "dtype": "uint8", "nbits": 1}
    coding = {"compress": "CCITTFAX4", "photometric": "MINISWHITE", "blockysize": rows}
    coding["bigtiff"] = "YES" if Box.of(shape).area > CLASSIC_PIXELS else "NO"
    tags: dict[str, Any] = {"TIFFTAG_SOFTWARE": "streamseg"}
    if metadata.resolution:
        x, y = metadata.resolution
        tags |= {"TIFFTAG_XRESOLUTION": x, "TIFFTAG_YRESOLUTION": y, "TIFFTAG_RESOLUTIONUNIT": INCH}
    place = georeferencing_of(_geotags(metadata))
    if place:  # Paper is then clear in a GIS, so the masks of several inks can be stacked.
        place["nodata"] = 0
    with environment(), open_dataset(path, "GTiff", mode="w", **layout, **coding, **place) as mask:
        mask.update_tags(**tags)
        for box, strip in strips:
            mask.write(strip[None], window=((box.top, box.bottom), (0, shape[1])))
