"""A picture that its library can only decode in one piece."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from streamseg.geometry import Box, Grid
from streamseg.readers.base import Header, Patch, Pieces
from streamseg.readers.files import File
from streamseg.readers.stored import BAND_BYTES, Encoding, Forward, band_shape, blame, check_size

Cut = Callable[[Box], np.ndarray]


class WholeSource(Forward):
    def __init__(self, file: File, header: Header, encoding: Encoding, decode: Callable[[], Cut]):
        """`decode` gives what cuts bands from the picture, and needs `header.decode_bytes`."""
        check_size(header.shape, header.channels)
        self.name, self.file, self.encoding, self._decode = file.name, file, encoding, decode
        self.header = replace(
            header,
            chunks=band_shape(header.shape, header.pixel_bytes),
            forward_only=True,
            decode_bytes=header.decode_bytes + 4 * BAND_BYTES,
        )

    def pieces(self) -> Pieces:
        with blame(self.name):
            cut = self._decode()
        for box in Grid(self.header.shape, self.header.chunks).boxes():
            with blame(self.name, box):  # A copy, since a view would keep the whole picture alive.
                pixels = np.array(cut(box), self.header.dtype, order="C")
                pixels = pixels.reshape(*box.shape, self.header.channels)
            yield box, Patch(pixels)


def cuts_of(pixels: np.ndarray) -> Cut:
    return lambda box: pixels[box.slices]
