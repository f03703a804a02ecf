"""A picture with a separate mask of its valid pixels."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streamseg.geometry import Box
from streamseg.readers.base import Patch, Pieces
from streamseg.readers.stored import Stored


class Masked(Stored):
    """As GDAL writes them: in a TIFF's next directory, or in a .msk file."""

    def __init__(self, page: Stored, mask: Stored) -> None:
        self._page, self._mask = page, mask
        self.name, self.file, self.encoding = page.name, page.file, page.encoding
        header, self.part = page.header, page.part
        masks = 2 * header.chunk_area + mask.header.decode_bytes
        self.header = replace(
            header,
            masked=True,
            decode_bytes=header.decode_bytes + masks,
            resident_bytes=header.resident_bytes + mask.header.resident_bytes,
        )

    def close(self) -> None:
        self._page.close()
        self._mask.close()

    def read(self, box: Box) -> Patch:
        return self._hide(box, self._page.read(box))

    def pieces(self) -> Pieces:
        return ((box, self._hide(box, patch)) for box, patch in self._page.pieces())

    def _hide(self, box: Box, patch: Patch) -> Patch:
        valid = np.not_equal(self._mask.read(box).pixels[..., 0], 0)
        if patch.valid is not None:
            valid &= patch.valid
        return Patch(patch.pixels, None if valid.all() else valid)
