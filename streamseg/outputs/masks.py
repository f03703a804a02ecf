"""Chosen classes as a 1-bit image, black on white, in the forms that OCR engines read."""

from __future__ import annotations

import io
import os
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from streamseg.errors import UsageError
from streamseg.geometry import Box, Grid, Shape, ceil_div
from streamseg.locations import is_url
from streamseg.outputs import png
from streamseg.outputs.canvas import Canvas
from streamseg.sources.base import Metadata

STRIP_PIXELS = 1 << 20
CLASSIC_PIXELS = 1 << 32  # G4 stays under 4 GB for this many pixels, whatever they are.


def check_suffix(location: str) -> None:
    if is_url(location) or _suffix(location) not in (".tif", ".tiff", ".png"):
        raise UsageError(f"{location}: a mask must be a local file that ends in .tif or .png")


def needed_bytes(width: int, stored_rows: int) -> int:
    return stored_rows * ceil_div(width, 8) + 8 * max(STRIP_PIXELS, width)


def write(
    labels: Canvas, classes: Collection[int], metadata: Metadata, name: str, path: str
) -> None:
    """Write to `path` in the format that the suffix of `name` asks for."""
    shape, rows = labels.grid.image, labels.band_rows(STRIP_PIXELS)
    strips = _strips(labels, classes, rows)
    if _suffix(name) == ".png":
        png.write_rows(path, shape, 1, map(np.invert, strips), metadata.resolution)
    else:
        _write_tiff(strips, shape, rows, metadata, path)


def _suffix(location: str) -> str:
    return os.path.splitext(location)[1].lower()


def _strips(labels: Canvas, classes: Collection[int], rows: int) -> Iterator[np.ndarray]:
    """Packed bits, set for ink. A row of tiles is held at an eighth of its size."""
    (height, width), grid = labels.grid.image, labels.grid
    for band in Grid((height, width), (grid.cell[0], width)).boxes():
        bits = np.empty((band.shape[0], ceil_div(width, 8)), np.uint8)
        for box in map(grid.box, grid.covering(band)):
            tile, chosen = labels.read(box).pixels[..., 0], np.zeros(box.shape, bool)
            for label in classes:
                chosen |= tile == label
            bits[:, box.left // 8 : ceil_div(box.right, 8)] = np.packbits(chosen, axis=1)
        yield from (bits[top : top + rows] for top in range(0, len(bits), rows))


def _write_tiff(
    strips: Iterable[np.ndarray], shape: Shape, rows: int, metadata: Metadata, path: str
) -> None:
    import imagecodecs
    import tifffile

    def encoded(bits: np.ndarray) -> bytes:
        ink = np.unpackbits(bits, axis=1, count=shape[1]).view(bool)
        file = imagecodecs.tiff_encode(
            ink, compression="ccittfax4", photometric="miniswhite", rowsperstrip=len(ink)
        )
        page = tifffile.TiffFile(io.BytesIO(file)).pages.first
        return bytes(file[page.dataoffsets[0] :][: page.databytecounts[0]])

    # A mask is upright, and georeferencing refers to the stored order.
    geotags = metadata.geotags if metadata.orientation == 1 else ()
    # tifffile refuses compressed bits, even ready-made. So they go in under other tags.
    tifffile.imwrite(
        path,
        map(encoded, strips),
        shape=shape,
        dtype="uint8",
        compression="zlib",
        photometric="miniswhite",
        rowsperstrip=rows,
        resolution=metadata.resolution,
        resolutionunit="inch" if metadata.resolution else None,
        extratags=[(*tag, True) for tag in geotags],
        software="streamseg",
        metadata=None,
        bigtiff=Box.of(shape).area > CLASSIC_PIXELS,
    )
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages.first.tags["BitsPerSample"].overwrite(1)
        file.pages.first.tags["Compression"].overwrite(tifffile.COMPRESSION.CCITTFAX4.value)
