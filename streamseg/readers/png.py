"""PNG, through GDAL. What GDAL does not report is read here."""

from __future__ import annotations

import struct
import zlib
from contextlib import suppress
from dataclasses import replace

from streamseg.readers.exif import exif_metadata
from streamseg.readers.files import MIB, File
from streamseg.readers.gdal.pictures import open_picture
from streamseg.readers.stored import Stored, check_room, dots_per_inch

MOST_PROFILE_BYTES = 16 * MIB


def open_image(file: File) -> Stored:
    source = open_picture(file, "PNG")
    header, metadata = source.header, source.header.metadata
    offset, kind = 8, b""
    while kind != b"IDAT":
        length, kind = struct.unpack(">I4s", file.read(offset, 8))
        if kind == b"IHDR" and file.read(offset + 20, 1) != b"\0":
            # GDAL decodes an interlaced file once for each 100 MB of its pixels.
            held = header.decode_bytes + min(header.area * header.pixel_bytes, 100 * MIB)
            header = replace(header, format="PNG, interlaced", decode_bytes=held)
        elif kind == b"iCCP" and length < MOST_PROFILE_BYTES:
            coded = file.read(offset + 8, length).partition(b"\0")[2][1:]
            with suppress(zlib.error):  # Viewers pass over a broken profile.
                profile = zlib.decompressobj().decompress(coded, MOST_PROFILE_BYTES)
                source.encoding = replace(source.encoding, profile=profile)
        elif kind == b"pHYs" and file.read(offset + 16, 1) == b"\1":
            dots = struct.unpack(">II", file.read(offset + 8, 8))
            metadata = replace(metadata, resolution=dots_per_inch(*dots))
        elif kind == b"eXIf" and length < MIB:
            orientation = exif_metadata(file.read(offset + 8, length)).orientation
            metadata = replace(metadata, orientation=orientation)
        offset += length + 12
    check_room(header.shape, file, 8 * 1032)  # Deflate's best, at one bit a pixel.
    source.header = replace(header, metadata=metadata)
    return source
