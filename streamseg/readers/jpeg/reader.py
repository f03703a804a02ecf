"""A JPEG file."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import Any

import imagecodecs
import numpy as np
import simplejpeg

from streamseg.geometry import Grid
from streamseg.readers.base import Header, Metadata, Patch, Pieces
from streamseg.readers.exif import exif_metadata
from streamseg.readers.files import MIB, File
from streamseg.readers.jpeg import markers
from streamseg.readers.jpeg.bands import MOST_SLACK, Bands, can_stream
from streamseg.readers.stored import (
    BAND_BYTES,
    Encoding,
    Forward,
    band_shape,
    blame,
    check_room,
    check_size,
)
from streamseg.readers.streams import Reader

PROFILE_MARK = b"ICC_PROFILE\0"
DAMAGE = re.compile("corrupt|premature|progression", re.IGNORECASE)


def open_image(file: File) -> JpegSource:
    return JpegSource(file)


class JpegSource(Forward):
    def __init__(self, file: File) -> None:
        self.name, self.file = file.name, file
        stream = file.stream()
        found = list(markers.read_markers(stream.read))
        self._scan = stream.tell(), file.size - stream.tell()
        frame = markers.frame_of(found)
        shape, channels = (frame.height, frame.width), len(frame.sampling)
        check_size(shape, channels)
        if frame.kind < markers.FIRST_ARITHMETIC:
            check_room(shape, file, 8 * 64)  # Huffman coding needs a bit for each block.
        self._is_checkable = (frame.kind, frame.bits) == (markers.PROGRESSIVE, 8) and channels < 4
        dtype = np.dtype(np.uint8 if frame.bits <= 8 else np.uint16)
        # Inks are stored inverted, as Photoshop has always written them.
        self._inks = channels == 4
        self._colour_spaces: dict[str, Any] = {"outcolorspace": "CMYK"} if self._inks else {}
        self._bands = Bands(found, **self._colour_spaces) if can_stream(found) else None
        bits = frame.bits if frame.bits % 8 else None
        self.encoding = Encoding("CMYK" if self._inks else "plain", bits, profile=_profile(found))
        if self._bands:
            working = self._bands.working_bytes
        else:  # The file, every coefficient in two bytes, and the pixels.
            blocks = [across * down for across, down in frame.sampling]
            per_pixel = 2 * sum(blocks) / max(blocks) + channels * dtype.itemsize
            working = file.size + int((frame.height + 32) * (frame.width + 32) * per_pixel)
        step = self._bands.unit_height if self._bands else 1
        self.header = Header(
            shape=shape,
            channels=channels,
            dtype=dtype,
            chunks=band_shape(shape, channels * dtype.itemsize, step),
            format="JPEG" if self._bands else "JPEG, progressive or otherwise loaded whole",
            forward_only=True,
            decode_bytes=working + 3 * BAND_BYTES + 2 * MIB,
            metadata=_metadata(found),
        )

    def pieces(self) -> Pieces:
        bands = self._decode()
        for box in Grid(self.header.shape, self.header.chunks).boxes():
            with blame(self.name, box):
                pixels = next(bands)
            yield box, Patch(~pixels if self._inks else pixels)

    def _decode(self) -> Iterator[np.ndarray]:
        assert self.file
        height = self.header.chunks[0]
        if self._bands:
            yield from self._bands.decode(Reader(self.file.blocks(*self._scan)), height)
            return
        data = self.file.read(0, self.file.size)
        if data.find(markers.EOI, self._scan[0]) < 0:  # libjpeg would make up the rest.
            raise EOFError("the JPEG data ends early")
        pixels = self._decode_whole(data)
        del data
        for top in range(0, len(pixels), height):
            yield pixels[top : top + height].copy()  # A view would keep the whole image alive.

    def _decode_whole(self, data: bytes) -> np.ndarray:
        if self._is_checkable:  # The same libjpeg-turbo, but this wrapper passes its warnings on.
            try:
                return simplejpeg.decode_jpeg(data, "RGB" if self.header.channels == 3 else "GRAY")
            except ValueError as warning:
                slack = re.search(r"(\d+) extraneous", str(warning))
                if int(slack[1]) > MOST_SLACK if slack else DAMAGE.search(str(warning)):
                    raise
        return np.atleast_3d(imagecodecs.jpeg_decode(data, **self._colour_spaces))


def _profile(found: markers.Markers) -> bytes:
    """It is cut into numbered parts."""
    parts = sorted(
        content
        for code, content in found
        if code == markers.ICC and content.startswith(PROFILE_MARK)
    )
    return b"".join(part[len(PROFILE_MARK) + 2 :] for part in parts)


def _metadata(found: markers.Markers) -> Metadata:
    exif, resolution = Metadata(), None
    for code, content in reversed(found):
        if code == markers.EXIF and content.startswith(b"Exif\0"):
            exif = exif_metadata(content[6:])
        elif code == markers.JFIF and content.startswith(b"JFIF\0") and len(content) >= 12:
            unit, x, y = struct.unpack_from(">BHH", content, 7)
            if x and y and (per_inch := {1: 1.0, 2: 2.54}.get(unit)):
                resolution = x * per_inch, y * per_inch
    return Metadata(resolution or exif.resolution, exif.orientation)
