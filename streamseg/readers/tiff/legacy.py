"""Fax and old-style JPEG pages, which only GDAL's libtiff decodes right."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import tifffile

from streamseg.geometry import Box
from streamseg.readers.base import Header, Patch, assemble
from streamseg.readers.files import File
from streamseg.readers.gdal.source import GdalSource
from streamseg.readers.stored import Encoding
from streamseg.readers.tiff.segments import Segments
from streamseg.readers.tiff.tags import OLD_JPEG
from streamseg.readers.upright import Turn


class LegacySource(GdalSource):
    def __init__(
        self,
        file: File,
        page: tifffile.TiffPage,
        segments: Segments,
        header: Header,
        encoding: Encoding,
    ) -> None:
        segments.check_ends()
        segments.refuse(segments.absent, "was never written")
        working = 2 * int(segments.counts.max())
        if page.compression == OLD_JPEG:  # It comes through a buffer of RGBA.
            working += 8 * Box.of(segments.grid.cell).area
        header = replace(header, forward_only=True, decode_bytes=working)
        path = f"GTIFF_DIR:off:{page.offset}:{file.local_path}"
        super().__init__(file, path, "GTiff", header, encoding)
        self._grid = segments.grid
        # libtiff flips each old-style JPEG segment by the orientation, as if 5 to 8 were 1 to 4.
        flips = (header.metadata.orientation - 1) % 4 + 1
        self._unflip = (
            Turn.to_upright(flips) if page.compression == OLD_JPEG and flips > 1 else None
        )

    def _window(self, dataset: Any, box: Box) -> Patch:
        read = super()._window
        if self._unflip is None:
            return read(dataset, box)
        cells = map(self._grid.box, self._grid.covering(box))
        parts = ((cell, self._unflip.patch(read(dataset, cell))) for cell in cells)
        return assemble(box, self.header, parts)
