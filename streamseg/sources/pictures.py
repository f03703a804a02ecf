"""PNG, JPEG 2000 and BMP: GDAL decodes them, and what it does not report is read here."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from streamseg.sources.base import Header, Metadata
from streamseg.sources.files import MIB, File, client_bytes
from streamseg.sources.gdal import GdalSource, environment, open_dataset
from streamseg.sources.georeferencing import geotags_of_dataset
from streamseg.sources.stored import ColourModel, Encoding, check_room, check_size

INCHES_PER_METRE = 1 / 0.0254
SIZ, COD, SOT = 0xFF51, 0xFF52, 0xFF90
JP2_MODELS: dict[int, ColourModel] = {12: "CMYK", 18: "YCbCr"}


def open_picture(file: File, driver: str) -> GdalSource:
    with environment(), open_dataset(file.local_path, driver) as dataset:
        check_size(dataset.shape, dataset.count)
        header = Header(
            shape=dataset.shape,
            channels=dataset.count,
            dtype=np.result_type(*dataset.dtypes),
            chunks=dataset.block_shapes[0],
            format=driver,
            forward_only=True,  # JPEG 2000 too: it is far too slow to decode a tile twice.
            resident_bytes=client_bytes(file.name),
            metadata=Metadata(geotags=geotags_of_dataset(dataset)),
        )
        encoding = _encoding_of(dataset)
        if driver == "PNG":
            header = _png_header(file, header)
        elif driver == "JP2OpenJPEG":
            header, encoding = _jp2_header(file, dataset, header, encoding)
        elif driver == "BMP":
            header = _with_dots_per_metre(header, *struct.unpack("<ii", file.read(38, 8)))
    return GdalSource(file, file.local_path, driver, header, encoding)


def _encoding_of(dataset: Any) -> Encoding:
    roles = [role.name for role in dataset.colorinterp]
    alpha = roles.index("alpha") if "alpha" in roles[1:] else None
    bits = int(dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 0)) or None
    colours = [sample for sample in range(dataset.count) if sample != alpha]
    if {"red", "green", "blue"} <= set(roles):
        colours = [roles.index(role) for role in ("red", "green", "blue")]
    if roles[0] == "palette":
        palette = np.array(list(dataset.colormap(1).values()), np.uint8)
        return Encoding("palette", bits, (0,), alpha, palette=palette)
    nodata = None if None in dataset.nodatavals else dataset.nodatavals
    return Encoding("plain", bits, tuple(colours), alpha, nodata=nodata)


def _with_dots_per_metre(header: Header, x: float, y: float) -> Header:
    def dots_per_inch(dots: float) -> float:
        # 300 dpi is stored as 11,811 a metre, which is not quite 300.
        whole = round(dots / INCHES_PER_METRE)
        return whole if abs(whole * INCHES_PER_METRE - dots) < 1 else dots / INCHES_PER_METRE

    resolution = (dots_per_inch(x), dots_per_inch(y)) if x > 1 and y > 1 else None
    return replace(header, metadata=replace(header.metadata, resolution=resolution))


def _png_header(file: File, header: Header) -> Header:
    offset, kind = 8, b""
    while kind != b"IDAT":
        length, kind = struct.unpack(">I4s", file.read(offset, 8))
        if kind == b"IHDR" and file.read(offset + 20, 1) != b"\0":
            whole = header.area * header.pixel_bytes
            # GDAL decodes an interlaced file once for each 100 MB of its pixels.
            header = replace(header, format="PNG, interlaced", decode_bytes=min(whole, 100 * MIB))
        elif kind == b"pHYs" and file.read(offset + 16, 1) == b"\1":
            header = _with_dots_per_metre(header, *struct.unpack(">II", file.read(offset + 8, 8)))
        elif kind == b"eXIf" and length < MIB:
            from streamseg.sources.tiff_tags import exif_metadata

            orientation = exif_metadata(file.read(offset + 8, length)).orientation
            header = replace(header, metadata=replace(header.metadata, orientation=orientation))
        offset += length + 12
    check_room(header.shape, file, 8 * 1032)  # Deflate's best, at one bit a pixel.
    return header


def _jp2_header(
    file: File, dataset: Any, header: Header, encoding: Encoding
) -> tuple[Header, Encoding]:
    start, model = 0, None
    if file.read(0, 2) != b"\xff\x4f":  # Not a bare codestream.
        for kind, start in _jp2_boxes(file, 0, file.size):
            if kind == b"colr" and file.read(start, 1) == b"\1":
                model = JP2_MODELS.get(int.from_bytes(file.read(start + 3, 4)))
            elif kind == b"jp2c":
                break
    segments = dict(_codestream_header(file, start))
    tile_width, tile_height = struct.unpack_from(">II", segments[SIZ], 18)
    if model and segments[SIZ][-1] == 1:  # GDAL converts YCbCr only where it is subsampled.
        encoding = replace(encoding, model=model)
    tile = min(tile_height, header.shape[0]), min(tile_width, header.shape[1])
    whole = tile == header.shape
    # OpenJPEG holds a tile's coded bytes, a record of each code block, and a window as integers.
    samples, window = math.prod(tile) * header.channels, header.chunk_area * header.channels
    layers, _, _, across, down = struct.unpack_from(">HBBBB", segments[COD], 2)
    records = (samples >> across + down + 4) * (600 + 30 * layers)
    coded = min(file.size, 2 * samples * header.dtype.itemsize)
    tags = dataset.tags()
    if per_metre := {"2": INCHES_PER_METRE, "3": 100}.get(
        tags.get("TIFFTAG_RESOLUTIONUNIT", " ")[0]
    ):
        dots = (float(tags[f"TIFFTAG_{axis}RESOLUTION"]) * per_metre for axis in "XY")
        header = _with_dots_per_metre(header, *dots)
    header = replace(
        header,
        format="JPEG 2000, one tile" if whole else "JPEG 2000, tiled",
        decode_bytes=coded + records + (13 if whole else 5) * window,
    )
    return header, encoding


def _jp2_boxes(file: File, offset: int, end: int) -> Iterator[tuple[bytes, int]]:
    """The kind of each box and where its content starts, with those inside the header box."""
    while offset < end:
        length, kind = struct.unpack(">I4s", file.read(offset, 8))
        start = offset + 8
        if length == 1:
            length, start = int.from_bytes(file.read(start, 8)), start + 8
        offset = max(offset + length, start) if length else end
        if offset > end:
            raise EOFError(f"truncated: a box runs to byte {offset:,}, of {end:,}")
        yield from _jp2_boxes(file, start, offset) if kind == b"jp2h" else [(kind, start)]


def _codestream_header(file: File, start: int) -> Iterator[tuple[int, bytes]]:
    offset = start + 2
    while (marker := int.from_bytes(file.read(offset, 2))) != SOT:
        length = max(2, int.from_bytes(file.read(offset + 2, 2)))
        yield marker, file.read(offset + 4, length - 2)
        offset += 2 + length
