"""A TIFF page whose compressed strips are too large to decode whole."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import imagecodecs
import numpy as np
import tifffile

from streamseg.geometry import Box
from streamseg.readers import streams
from streamseg.readers.base import Header, Patch, Pieces
from streamseg.readers.files import File
from streamseg.readers.jpeg import bands as jpeg_bands
from streamseg.readers.jpeg import markers as jpeg_markers
from streamseg.readers.stored import Encoding, Forward, band_shape, blame, check_room
from streamseg.readers.tiff.samples import Unpacker, join_planes
from streamseg.readers.tiff.segments import Segments
from streamseg.readers.tiff.tags import JPEG, jpeg_spaces

DECODERS = {5: streams.lzw, 32773: streams.packbits} | dict.fromkeys(
    (8, 32946, 50013), streams.inflate
)
BEST_RATIO = 4096  # None of these compresses better.


def can_stream(file: File, page: tifffile.TiffPage, segments: Segments) -> bool:
    if segments.tiled or segments.absent.any():
        return False
    if page.compression == JPEG and segments.planes == 1 and not page.extrasamples:
        return jpeg_bands.can_stream(_open_jpeg(file, page, segments, 0)[0])
    return page.compression in DECODERS


class StripSource(Forward):
    def __init__(
        self,
        file: File,
        page: tifffile.TiffPage,
        segments: Segments,
        header: Header,
        encoding: Encoding,
    ) -> None:
        self.name, self.file, self.encoding = file.name, file, encoding
        self._page, self._segments = page, segments
        segments.check_ends()
        width = header.shape[1]
        check_room(header.shape, file, BEST_RATIO * 8 / page.bitspersample)
        if page.compression == JPEG:
            bands = jpeg_bands.Bands(_open_jpeg(file, page, segments, 0)[0])
            step, working = bands.unit_height, bands.working_bytes
        else:
            step = Unpacker(page, width, segments.planes - 1).block[1]
            working = segments.planes * streams.STREAM_BYTES
        chunks = band_shape(header.shape, header.pixel_bytes, step)
        working += 4 * chunks[0] * width * header.pixel_bytes
        self.header = replace(header, chunks=chunks, forward_only=True, decode_bytes=working)

    def pieces(self) -> Pieces:
        grid, height = self._segments.grid, self.header.chunks[0]
        decode = self._jpeg_bands if self._page.compression == JPEG else self._bands
        for cell, strip in enumerate(grid.boxes()):
            numbers = range(cell, len(self._segments.counts), grid.size)
            planes = [decode(number, strip.shape[0], height) for number in numbers]
            for top in range(strip.top, strip.bottom, height):
                box = Box(top, 0, min(top + height, strip.bottom), strip.right)
                with blame(self.name, box):
                    pixels = join_planes([next(plane) for plane in planes])
                yield box, Patch(pixels)

    def _bands(self, number: int, rows: int, height: int) -> Iterator[np.ndarray]:
        assert self.file
        page, segments = self._page, self._segments
        unpack = Unpacker(page, page.imagewidth, number // segments.grid.size)
        blocks = self.file.blocks(*segments.extent(number))
        if page.fillorder == 2:
            blocks = (bytes(imagecodecs.bitorder_decode(block)) for block in blocks)
        decoder = DECODERS[page.compression]
        reader = streams.Reader(decoder(blocks))
        for top in range(0, rows, height):
            count = min(height, rows - top)
            pixels = unpack(reader.take(unpack.size(count)), count)
            while top + count == rows and decoder is streams.inflate and reader.take(1 << 16):
                pass  # The checksum comes last.
            yield pixels

    def _jpeg_bands(self, number: int, rows: int, height: int) -> Iterator[np.ndarray]:
        assert self.file
        page = self._page
        markers, scan = _open_jpeg(self.file, page, self._segments, number)
        frame = jpeg_markers.frame_of(markers)
        found = min(frame.height, rows), frame.width, len(frame.sampling), frame.bits
        if found != (rows, page.imagewidth, page.samplesperpixel, page.bitspersample):
            raise ValueError("the strip's JPEG header contradicts the TIFF's")
        spaces = jpeg_spaces(page, markers)
        for index, band in enumerate(jpeg_bands.Bands(markers, **spaces).decode(scan, height)):
            yield band[: rows - index * height]


def _open_jpeg(
    file: File, page: tifffile.TiffPage, segments: Segments, number: int
) -> tuple[jpeg_markers.Markers, streams.Reader]:
    """A strip's header, the tables that strips share included, and a reader of what follows."""

    def blocks() -> streams.Blocks:
        yield page.jpegtables or b""
        yield from file.blocks(*segments.extent(number))

    reader = streams.Reader(blocks())
    return list(jpeg_markers.read_markers(reader.take)), reader
