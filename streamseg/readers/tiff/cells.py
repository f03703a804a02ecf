"""A TIFF page read at random, by its tiles or its small strips."""

from __future__ import annotations

import io
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np
import tifffile

from streamseg.geometry import Box
from streamseg.readers.base import Header, Patch, Pieces, assemble
from streamseg.readers.files import MIB, File
from streamseg.readers.jpeg import markers as jpeg_markers
from streamseg.readers.stored import Encoding, Stored, blame, grouped
from streamseg.readers.tiff.samples import Unpacker, join_planes
from streamseg.readers.tiff.segments import Segments
from streamseg.readers.tiff.tags import JPEG, JPEG_COMPRESSIONS, LERC, jpeg_spaces

APERIO_YCBCR, LIBVIPS = 33003, 33004
JPEG_2000_COMPRESSIONS = {APERIO_YCBCR, LIBVIPS, 33005, 34712}
MAX_CELL_BYTES = 2000 * MIB  # One read of a file gives no more.


class CellSource(Stored):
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
        self._pictures = page.compression in tifffile.TIFF.IMAGE_COMPRESSIONS
        if self._pictures:
            self._decode_picture = page.decode  # Made once, before threads race to make it.
        else:
            width = segments.grid.cell[1]
            self._decompress = tifffile.TIFF.DECOMPRESSORS[page.compression]
            self._unpackers = [Unpacker(page, width, plane) for plane in range(segments.planes)]
        if page.compression == 1:
            self._fit_raw_segments()
        segments.check_ends()
        if (
            page.compression in JPEG_2000_COMPRESSIONS
            and encoding.model in ("plain", "YCbCr")
            and page.planarconfig == 1
        ):
            offset, count = segments.extent(int(segments.absent.argmin()))
            is_ycbcr = _holds_ycbcr(page, file.read(offset, min(count, 4096)))
            self.encoding = replace(encoding, model="YCbCr" if is_ycbcr else "plain")
        cell = segments.grid.cell
        cell_bytes = cell[0] * cell[1] * header.pixel_bytes
        if cell_bytes > MAX_CELL_BYTES:
            raise ValueError(f"{segments.kind}s of {cell[1]} × {cell[0]} pixels are too large")
        fetched = segments.planes * max(int(segments.counts.max()), MIB)
        copies = 6 if self._pictures and page.compression not in JPEG_COMPRESSIONS else 2
        self.header = replace(
            header,
            chunks=grouped(cell, header.shape),
            masked=bool(segments.absent.any()),
            decode_bytes=2 * fetched + copies * cell_bytes,
        )

    def _fit_raw_segments(self) -> None:
        segments, grid = self._segments, self._segments.grid
        rows = np.minimum(grid.cell[0], grid.image[0] - np.arange(grid.rows) * grid.cell[0])
        sizes = [unpack.size(rows).repeat(grid.columns) for unpack in self._unpackers]
        segments.trim_raw(np.concatenate(sizes))
        segments.check_ends()
        if not segments.tiled and self._unpackers[-1].block == (1, 1):
            segments.cut_raw_strips(self._unpackers[0].size(1))

    def read(self, box: Box) -> Patch:
        return assemble(box, self.header, self._cells(box))

    def _cells(self, box: Box) -> Pieces:
        segments, grid = self._segments, self._segments.grid
        cells, starts = grid.covering(box), range(0, len(segments.counts), grid.size)
        streams = [segments.fetch([start + cell for cell in cells]) for start in starts]
        for cell in cells:
            part, planes, valid = grid.box(cell), [], None
            for start, stream in zip(starts, streams, strict=True):
                try:
                    data = next(stream)
                    planes.append(self._decode(data, start + cell, *part.shape))
                except Exception:  # Naming the place costs too much to do beforehand.
                    with blame(self.name, segments.place(start + cell)):
                        raise
                if not data:
                    valid = np.zeros(part.shape, bool)
            yield part, Patch(join_planes(planes), valid)

    def _decode(self, data: bytes, number: int, height: int, width: int) -> np.ndarray:
        page, grid = self._page, self._segments.grid
        if not data:
            fill = (self.encoding.nodata or (0,))[0]
            with np.errstate(all="ignore"):
                return np.full((height, width, page.shaped[-1]), fill, self.header.dtype)
        if self._pictures:
            if page.compression in JPEG_COMPRESSIONS and not page.jpegheader:
                found = _checked_markers(data, grid.cell, (height, width))
                if page.compression == JPEG and (page.photometric < 2 or page.planarconfig == 2):
                    # tifffile would take these for colours, and convert them.
                    decoded = imagecodecs.jpeg_decode(
                        data, tables=page.jpegtables, **jpeg_spaces(page, found)
                    )
                    return np.atleast_3d(decoded)[:height, :width].astype(
                        self.header.dtype, casting="safe", copy=False
                    )
            tables = {"jpegtables": page.jpegtables, "jpegheader": page.jpegheader}
            pixels: Any = self._decode_picture(data, number, **tables)[0]
            return pixels[0, :height, :width].astype(self.header.dtype, casting="safe", copy=False)
        unpack = self._unpackers[number // grid.size]
        if page.fillorder == 2:
            data = bytes(imagecodecs.bitorder_decode(data))
        if page.compression == LERC:
            return _lerc_pixels(data, grid.cell[1])[:height, :width].astype(
                self.header.dtype, casting="equiv"
            )
        if page.compression != 1:
            # A limit on the output: damaged data may expand without end.
            data = self._decompress(data, out=unpack.size(grid.cell[0]))
        return unpack(data, height)[:, :width]


def _lerc_pixels(data: bytes, width: int) -> np.ndarray:
    pixels, valid = imagecodecs.lerc_decode(data, masks=True)
    if valid is not None:
        pixels[~valid] = np.nan if pixels.dtype.kind == "f" else 0
    return np.atleast_3d(pixels if pixels.ndim > 1 else pixels.reshape(-1, width))


def _holds_ycbcr(page: tifffile.TiffPage, tile: bytes) -> bool:
    """Aperio and libvips put YCbCr in a bare JPEG 2000 codestream, and mark the page as RGB.

    The decoder converts by itself where the chroma is subsampled, or a JP2 box names the space.
    """
    if not tile.startswith(b"\xff\x4f\xff\x51") or tile[40:42] != b"\0\3":
        return False
    is_subsampled = set(tile[46:48] + tile[49:51]) != {1}
    has_own_transform = tile[tile.index(b"\xff\x52", 51) + 8] != 0
    is_marked = page.photometric == 6 or page.compression == APERIO_YCBCR
    return not is_subsampled and (
        page.compression == LIBVIPS or (is_marked and not has_own_transform)
    )


def _checked_markers(data: bytes, cell: tuple[int, int], visible: tuple[int, int]) -> Any:
    """libjpeg makes up whatever is missing, and makes room for whatever size is claimed."""
    frame = jpeg_markers.frame_of(found := list(jpeg_markers.read_markers(io.BytesIO(data).read)))
    if not (visible[0] <= frame.height < cell[0] + 32 and visible[1] <= frame.width <= cell[1]):
        raise ValueError(f"it holds a JPEG of {frame.width} × {frame.height} pixels")
    if data.rfind(jpeg_markers.EOI) < 0:
        raise EOFError("the JPEG data ends early")
    return found
