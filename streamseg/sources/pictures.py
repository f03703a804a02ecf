"""PNG, BMP and rare kinds of JPEG 2000, through GDAL. What it does not report is read here."""

from __future__ import annotations

import struct
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from streamseg.sources.base import Header, Metadata
from streamseg.sources.files import MIB, File, client_bytes
from streamseg.sources.gdal import GdalSource, environment, open_dataset
from streamseg.sources.georeferencing import geotags_of_dataset, nodata_of
from streamseg.sources.stored import Encoding, check_room, check_size, dots_per_inch

Amend = Callable[[Header, Encoding], tuple[Header, Encoding]]


def open_picture(file: File, driver: str, amend: Amend | None = None) -> GdalSource:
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
        elif driver == "BMP":
            header = _with_dots_per_metre(header, *struct.unpack("<ii", file.read(38, 8)))
    if amend:
        header, encoding = amend(header, encoding)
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
    return Encoding("plain", bits, tuple(colours), alpha, nodata=nodata_of(dataset))


def _with_dots_per_metre(header: Header, x: float, y: float) -> Header:
    return replace(header, metadata=replace(header.metadata, resolution=dots_per_inch(x, y)))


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
