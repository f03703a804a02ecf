"""BMP, through GDAL, which does not report the resolution."""

from __future__ import annotations

import struct

from streamseg.readers.files import File
from streamseg.readers.gdal.pictures import open_picture
from streamseg.readers.stored import Stored, dots_per_inch


def open_image(file: File) -> Stored:
    source = open_picture(file, "BMP")
    source.amend(resolution=dots_per_inch(*struct.unpack("<ii", file.read(38, 8))))
    return source
