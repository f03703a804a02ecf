"""Indexed PNG, streamed from stored tiles. No library at hand writes one without holding it."""

from __future__ import annotations

import json
import struct
from collections.abc import Iterable, Sequence

import numpy as np
from isal import isal_zlib

from streamseg.errors import UsageError
from streamseg.geometry import Grid, Shape
from streamseg.store.legend import Legend, nodata_label
from streamseg.store.paths import StorePath
from streamseg.store.tiles import TileStore

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, INDEXED = 0, 2, 3
BAND_BYTES = 4 << 20  # In a very wide image, this means decoding a tile more than once.


def write(levels: Sequence[TileStore], legend: Legend, target: StorePath) -> None:
    labels = levels[0]
    dtype, (_, width) = labels.header.dtype, labels.grid.image
    if dtype.itemsize > 2:
        raise UsageError("PNG holds at most 16 bits: write these labels as .tif or .zarr")
    indexed = bool(legend.classes) and dtype.itemsize == 1
    chunks = {b"PLTE": legend.palette(dtype).tobytes()} if indexed else {}
    if legend.classes and labels.counts[nodata_label(dtype)]:
        chunks[b"tRNS"] = b"\xff" * 255 + b"\0" if indexed else nodata_label(dtype).to_bytes(2)
    chunks[b"tEXt"] = b"Description\0" + json.dumps({"streamseg": legend.record}).encode()
    boxes = Grid(labels.grid.image, (labels.band_rows(BAND_BYTES // dtype.itemsize), width)).boxes()
    stored = dtype.newbyteorder(">")
    bands = (labels.read(box).pixels[..., 0].astype(stored, copy=False) for box in boxes)
    resolution = legend.metadata.resolution
    write_rows(target.path, labels.grid.image, 8 * dtype.itemsize, bands, resolution, chunks)


def write_rows(
    path: str,
    shape: Shape,
    bits: int,
    bands: Iterable[np.ndarray],
    resolution: tuple[float, float] | None = None,
    chunks: dict[bytes, bytes] | None = None,
    is_rgb: bool = False,
) -> None:
    """A PNG from bands of packed, big-endian rows. One channel is grey, unless there is a PLTE."""
    chunks = chunks or {}
    kind = RGB if is_rgb else INDEXED if b"PLTE" in chunks else GREY
    chunks = {b"IHDR": struct.pack(">IIBB3x", shape[1], shape[0], bits, kind)} | chunks
    if resolution:
        per_metre = (min(round(dots / 0.0254), 2**31 - 1) for dots in resolution)
        chunks[b"pHYs"] = struct.pack(">IIB", *per_metre, 1)
    compressor = isal_zlib.compressobj(1)
    with open(path, "wb") as file:
        file.writelines([SIGNATURE, *(_chunk(*item) for item in chunks.items())])
        for band in bands:
            # Each row starts with its filter, and none suits labels or a white page.
            lines = np.pad(np.ascontiguousarray(band).view(np.uint8), ((0, 0), (1, 0)))
            file.write(_chunk(b"IDAT", compressor.compress(lines.data)))
        file.writelines([_chunk(b"IDAT", compressor.flush()), _chunk(b"IEND", b"")])


def _chunk(kind: bytes, content: bytes) -> bytes:
    return len(content).to_bytes(4) + kind + content + isal_zlib.crc32(kind + content).to_bytes(4)
