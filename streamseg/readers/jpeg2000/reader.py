"""JPEG 2000. Plain grey and colour come straight from OpenJPEG, and the rest through GDAL."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from streamseg.geometry import Box, Grid, ceil_div
from streamseg.readers.base import Header, Metadata, Patch, Pieces, assemble, shares
from streamseg.readers.files import File
from streamseg.readers.gdal.georeferencing import annotations_of
from streamseg.readers.jpeg2000 import openjpeg
from streamseg.readers.jpeg2000.boxes import Jp2
from streamseg.readers.stored import STREAM_THREADS, Encoding, Stored, band_shape, blame
from streamseg.readers.whole import Cut, WholeSource, cuts_of

DRIVER = "JP2OpenJPEG"
WINDOW = 512, 2048
GDAL_WINDOW = 1024
PIXELS_FOR_A_WINDOW = 1 << 27  # Each window walks every block's record, so more need a wider one.
WINDOW_BYTES = 21  # for each sample: as coefficients, as integers twice, and the blocks around it
TILE_BYTES = 5  # for each sample of a tile that is decoded whole
WHOLE_BYTES = 10  # for each sample of a picture that is decoded whole
SETTINGS_BYTES = 10_000  # that a decoder holds for every tile of the file
MOST_STRANDS = 8


def open_image(file: File) -> Stored:
    with closing(File(file.local_path)) as local:  # Its many small reads would each be a request.
        jp2 = Jp2.of(local)
    # OpenJPEG decodes a window of HTJ2K to flat grey, without complaint.
    by_windows = jp2.tiles.size == 1 and not jp2.is_high_throughput
    if jp2.is_plain and openjpeg.is_reachable():
        return WindowSource(file, jp2) if by_windows else TileSource(file, jp2)
    needs_windows = jp2.tiles.size == 1 and max(jp2.tile) > GDAL_WINDOW
    is_offset = jp2.tiles.size > 1 and (jp2.area.top, jp2.area.left) != (0, 0)
    is_odd = is_offset or (jp2.is_subsampled and not _is_even_420(jp2))  # GDAL fails on these.
    if (needs_windows and not by_windows) or is_odd:
        return _whole(file, jp2)
    from streamseg.readers.gdal.pictures import open_picture

    def amended(header: Header, encoding: Encoding) -> tuple[Header, Encoding]:
        own = replace(jp2.encoding, nodata=encoding.nodata)
        if jp2.is_subsampled:  # GDAL converts this kind of YCbCr, and no other.
            own = replace(own, model="plain")
        # Without a table of channels, only GDAL's guess tells alpha from colour.
        encoding = (
            own if jp2.is_mapped else replace(own, colours=encoding.colours, alpha=encoding.alpha)
        )
        window = (13 if by_windows else TILE_BYTES) * header.chunk_area * header.channels
        header = replace(
            header,
            format=_format_of(jp2),
            decode_bytes=jp2.tile_bytes + window + STREAM_THREADS * SETTINGS_BYTES * jp2.tiles.size,
            metadata=replace(header.metadata, resolution=jp2.resolution),
        )
        return header, encoding

    return open_picture(file, DRIVER, amended)


def _is_even_420(jp2: Jp2) -> bool:
    """The one subsampling that GDAL reads."""
    steps = [(component.across, component.down) for component in jp2.components]
    is_even = not any(side % 2 for side in jp2.area.shape)
    return steps == [(1, 1), (2, 2), (2, 2)] and is_even and jp2.components[0].depth == 7


def _whole(file: File, jp2: Jp2) -> Stored:
    """imagecodecs applies the palette, the table of channels and sYCC itself."""
    import imagecodecs

    if jp2.encoding.model == "palette":
        raise ValueError("a palette is not supported in this layout of JPEG 2000")
    channels, shape = len(jp2.components), jp2.area.shape
    dtype = np.dtype(np.uint8 if jp2.components[0].depth < 8 else np.uint16)
    held = file.size + jp2.tile_bytes + jp2.area.area * channels * WHOLE_BYTES
    header = Header(
        shape,
        channels,
        dtype,
        shape,
        _format_of(jp2),
        decode_bytes=held,
        metadata=Metadata(jp2.resolution),
    )
    colours = jp2.encoding.colours and tuple(range(len(jp2.encoding.colours)))
    model: Any = jp2.encoding.model.replace("YCbCr", "plain")

    def decode() -> Cut:
        pixels = imagecodecs.jpeg2k_decode(file.read(0, file.size), numthreads=STREAM_THREADS)
        return cuts_of(pixels.reshape(*shape, channels))

    return WholeSource(file, header, replace(jp2.encoding, model=model, colours=colours), decode)


def _format_of(jp2: Jp2) -> str:
    kind = "HTJ2K" if jp2.is_high_throughput else "JPEG 2000"
    return f"{kind}, {'one tile' if jp2.tiles.size == 1 else 'tiled'}"


class _Plain(Stored):
    def __init__(self, file: File, jp2: Jp2) -> None:
        self.name, self.file, self._jp2, self._path = file.name, file, jp2, file.local_path
        bits, is_annotated = jp2.components[0].depth + 1, jp2.is_placed
        geotags, nodata = annotations_of(file, DRIVER) if is_annotated else ((), None)
        self.encoding = replace(jp2.encoding, nodata=nodata)
        self.header = Header(
            shape=jp2.area.shape,
            channels=len(jp2.components),
            dtype=np.dtype(np.uint8 if bits <= 8 else np.uint16),
            chunks=jp2.tile,
            format=_format_of(jp2),
            forward_only=True,  # It is far too slow to decode twice.
            libraries=frozenset({"GDAL"} if is_annotated else ()),
            metadata=Metadata(jp2.resolution, geotags=geotags),
        )

    def pieces(self) -> Pieces:
        return self.strands(1)[0]

    def _decoder(self, threads: int) -> closing[openjpeg.Decoder]:
        with blame(self.name):
            return closing(openjpeg.Decoder(self._path, self._jp2.is_boxed, threads))

    def _filled(self, box: Box, decode: Any, part: Box | int) -> np.ndarray:
        pixels = np.empty((*box.shape, self.header.channels), self.header.dtype)
        with blame(self.name, box):
            decode(part, pixels)
        return pixels


class WindowSource(_Plain):
    """One tile, read by windows. Each lies below the last, since those share many code blocks."""

    def __init__(self, file: File, jp2: Jp2) -> None:
        super().__init__(file, jp2)
        (height, width), header = self.header.shape, self.header
        widest = WINDOW[1] * ceil_div(header.area, PIXELS_FOR_A_WINDOW)
        window = min(WINDOW[0], height), min(widest, width)
        self.header = replace(
            header,
            chunks=window,
            most_strands=min(MOST_STRANDS, Grid(header.shape, window).size),
            decode_bytes=jp2.tile_bytes + WINDOW_BYTES * math.prod(window) * header.channels,
        )

    def read(self, box: Box) -> Patch:
        ((_, patch),) = self._decoded([box], threads=1)
        return patch

    def strands(self, count: int) -> list[Pieces]:
        boxes = Grid(self.header.shape, self.header.chunks).boxes()
        downwards = sorted(boxes, key=lambda box: box.left)
        return [self._decoded(share, STREAM_THREADS // count) for share in shares(downwards, count)]

    def _decoded(self, boxes: Sequence[Box], threads: int) -> Pieces:
        with self._decoder(threads) as decoder:
            for box in boxes:
                yield box, Patch(self._filled(box, decoder.window, box.moved(*self._jp2.area[:2])))


class TileSource(_Plain):
    """Read by whole tiles, which are handed on in bands."""

    def __init__(self, file: File, jp2: Jp2) -> None:
        super().__init__(file, jp2)
        header = self.header
        samples = header.chunk_area * (TILE_BYTES * header.channels + header.pixel_bytes)
        self.header = replace(
            header,
            chunks=band_shape(jp2.tile, header.pixel_bytes),
            most_strands=min(MOST_STRANDS, jp2.tiles.size),
            decode_bytes=jp2.tile_bytes + samples + SETTINGS_BYTES * jp2.tiles.size,
        )

    def read(self, box: Box) -> Patch:
        return assemble(box, self.header, self._decoded(self._jp2.tiles_under(box), threads=1))

    def strands(self, count: int) -> list[Pieces]:
        numbers = range(self._jp2.tiles.size)
        return [self._decoded(share, STREAM_THREADS // count) for share in shares(numbers, count)]

    def _decoded(self, numbers: Sequence[int], threads: int) -> Pieces:
        with self._decoder(threads) as decoder:
            for number in numbers:
                box = self._jp2.tile_box(number)
                pixels = self._filled(box, decoder.tile, number)
                for band in Grid(box.shape, self.header.chunks).boxes():
                    # A view would keep the whole tile alive.
                    yield band.moved(box.top, box.left), Patch(pixels[band.slices].copy())
                del pixels
