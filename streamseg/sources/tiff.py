"""A TIFF page, read by its strips or tiles."""

from __future__ import annotations

from collections.abc import Iterator

import imagecodecs
import numpy as np
import tifffile

from streamseg.geometry import Box
from streamseg.sources.base import Header, Metadata, Patch, assemble
from streamseg.sources.colours import interleave
from streamseg.sources.files import File, client_bytes
from streamseg.sources.stored import MB, Stored, blame, choose_page, grouped
from streamseg.sources.tiff_pages import list_pages, load_page, parse
from streamseg.sources.tiff_samples import Unpacker, dtype_of
from streamseg.sources.tiff_segments import Segments
from streamseg.sources.tiff_tags import encoding_of, name_of, orientation_of, resolution_of


def open_tiff(file: File, page: int | None) -> Stored:
    entries = list_pages(file)
    entry = entries[choose_page(file.name, page, len(entries))]
    return TiffSource(file, load_page(parse(file), entry.page))


class TiffSource(Stored):
    def __init__(self, file: File, page: tifffile.TiffPage) -> None:
        self.name, self._file, self._page = file.name, file, page
        self._segments = segments = Segments(file, page)
        segments.check_ends()
        self.encoding = encoding_of(page)
        grid = segments.grid
        self._unpackers = [Unpacker(page, grid.cell[1], plane) for plane in range(segments.planes)]
        dtype = dtype_of(page)
        cell_bytes = grid.cell[0] * grid.cell[1] * page.samplesperpixel * dtype.itemsize
        self.header = Header(
            shape=grid.image,
            channels=page.samplesperpixel,
            dtype=dtype,
            chunks=grouped(grid.cell, grid.image),
            format=f"TIFF, {segments.kind}s, {name_of(page.compression)}",
            decode_bytes=int(segments.counts.max()) + 2 * cell_bytes + MB,
            resident_bytes=client_bytes(file.name) + 150 * len(segments.counts),
            metadata=Metadata(resolution_of(page), orientation_of(page)),
        )

    def read(self, box: Box) -> Patch:
        with blame(self.name, box):
            return assemble(box, self.header, self._cells(box))

    def _cells(self, box: Box) -> Iterator[tuple[Box, Patch]]:
        segments, grid = self._segments, self._segments.grid
        cells = grid.covering(box)
        starts = range(0, segments.planes * grid.size, grid.size)
        streams = [segments.fetch([start + cell for cell in cells]) for start in starts]
        for cell in cells:
            part = grid.box(cell)
            height, width = part.shape
            planes = [
                self._decode(next(stream), start + cell)[:height, :width]
                for start, stream in zip(starts, streams, strict=True)
            ]
            pixels = planes[0] if len(planes) == 1 else interleave([p[..., 0] for p in planes])
            yield part, Patch(np.ascontiguousarray(pixels))

    def _decode(self, data: bytes, number: int) -> np.ndarray:
        page, rows = self._page, self._segments.rows(number)
        if page.compression in tifffile.TIFF.IMAGE_COMPRESSIONS:
            return page.decode(data, number, jpegtables=page.jpegtables)[0][0]  # type: ignore
        unpack = self._unpackers[number // self._segments.grid.size]
        if page.fillorder == 2:
            data = imagecodecs.bitorder_decode(data)
        if page.compression != 1:
            data = tifffile.TIFF.DECOMPRESSORS[page.compression](data, out=unpack.size(rows))
        return unpack(data, rows)

    def identity(self) -> str:
        return f"{self._file.identity} {self._page.offset}"

    def close(self) -> None:
        self._file.close()
