"""JPEG 2000. A plain image of one tile, as archives keep their masters, has a reader of its own."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from streamseg.geometry import Box, Grid, ceil_div
from streamseg.sources.base import Header, Metadata, Patch, Pieces, shares
from streamseg.sources.files import File, client_bytes
from streamseg.sources.georeferencing import GDAL_BYTES, geotags_of_file
from streamseg.sources.jp2_boxes import Jp2
from streamseg.sources.stored import STREAM_THREADS, Encoding, Stored, blame

DRIVER = "JP2OpenJPEG"
WINDOW = 512, 2048
PIXELS_FOR_A_WINDOW = 1 << 27  # Each window walks every block's record, so more need a wider one.
SAMPLE_BYTES = 21  # of a window: as coefficients, as integers twice, and the blocks around it
MOST_STRANDS = 8
SETTINGS_BYTES = 10_000  # that a decoder holds for every tile of the file


def open_jp2(file: File) -> Stored:
    with closing(File(file.local_path)) as local:  # Its many small reads would each be a request.
        jp2 = Jp2.of(local)
    if jp2.tiles == 1 and jp2.is_plain:
        return OneTileSource(file, jp2)
    from streamseg.sources.pictures import open_picture

    def amended(header: Header, encoding: Encoding) -> tuple[Header, Encoding]:
        if jp2.model and jp2.components[-1].down == 1:  # GDAL converts only subsampled YCbCr.
            encoding = replace(encoding, model=jp2.model)
        window = (13 if jp2.tiles == 1 else 5) * header.chunk_area * header.channels
        header = replace(
            header,
            format=_format_of(jp2),
            decode_bytes=jp2.tile_bytes + window + STREAM_THREADS * SETTINGS_BYTES * jp2.tiles,
            metadata=replace(header.metadata, resolution=jp2.resolution),
        )
        return header, encoding

    return open_picture(file, DRIVER, amended)


def _format_of(jp2: Jp2) -> str:
    return "JPEG 2000, one tile" if jp2.tiles == 1 else "JPEG 2000, tiled"


class OneTileSource(Stored):
    """Read by windows, each below the last, since those share many code blocks."""

    def __init__(self, file: File, jp2: Jp2) -> None:
        self.name, self.file, self._jp2, self._path = file.name, file, jp2, file.local_path
        (height, width), channels = jp2.area.shape, len(jp2.components)
        bits = jp2.components[0].depth + 1
        self.encoding = Encoding(jp2.model or "plain", bits if bits % 8 else None)
        widest = WINDOW[1] * ceil_div(height * width, PIXELS_FOR_A_WINDOW)
        rows, columns = min(WINDOW[0], height), min(widest, width)
        is_placed = jp2.is_placed or bool(file.sidecars)
        self.header = Header(
            shape=(height, width),
            channels=channels,
            dtype=np.dtype(np.uint8 if bits <= 8 else np.uint16),
            chunks=(rows, columns),
            format=_format_of(jp2),
            forward_only=True,  # It is far too slow to decode twice.
            most_strands=min(MOST_STRANDS, ceil_div(height, rows) * ceil_div(width, columns)),
            decode_bytes=jp2.tile_bytes + SAMPLE_BYTES * rows * columns * channels,
            resident_bytes=client_bytes(file.name) + GDAL_BYTES * is_placed,
            metadata=Metadata(
                jp2.resolution, 1, geotags_of_file(file, DRIVER) if is_placed else ()
            ),
        )

    def read(self, box: Box) -> Patch:
        ((_, patch),) = self._decoded([box], threads=1)
        return patch

    def pieces(self) -> Pieces:
        return self.strands(1)[0]

    def strands(self, count: int) -> list[Pieces]:
        boxes = Grid(self.header.shape, self.header.chunks).boxes()
        downwards = sorted(boxes, key=lambda box: box.left)
        return [self._decoded(share, STREAM_THREADS // count) for share in shares(downwards, count)]

    def _decoded(self, boxes: Sequence[Box], threads: int) -> Pieces:
        from streamseg.sources.openjpeg import decoder

        top, left = self._jp2.area[:2]
        with blame(self.name), decoder(self._path, self._jp2.is_boxed, threads) as decode:
            for box in boxes:
                pixels = np.empty((*box.shape, self.header.channels), self.header.dtype)
                on_grid = Box(box.top + top, box.left + left, box.bottom + top, box.right + left)
                with blame(self.name, box):
                    decode(on_grid, pixels)
                yield box, Patch(pixels)
