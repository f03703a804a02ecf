"""Turns the decompressed bytes of TIFF rows into samples."""

from __future__ import annotations

from typing import Any

import imagecodecs
import numpy as np
import tifffile

from streamseg.geometry import ceil_div
from streamseg.readers.colours import interleave
from streamseg.readers.tiff.tags import LERC, PACKBITS

FLOAT_PREDICTORS = {3, 34894, 34895}
WITHOUT_PREDICTOR = {1, PACKBITS, LERC}  # libtiff ignores the tag with these compressions.


class Unpacker:
    """Handles depth, byte order, predictors and subsampled chroma, for rows of one plane."""

    def __init__(self, page: tifffile.TiffPage, width: int, plane: int) -> None:
        self._bits, self._order = page.bitspersample, page.parent.byteorder
        self._predictor = 1 if page.compression in WITHOUT_PREDICTOR else page.predictor
        self._width, self.dtype = width, dtype_of(page)
        self._samples = page.samplesperpixel if page.planarconfig == 1 else 1
        # Subsampled rows are made of blocks: a block's luma and one chroma pair, or one chroma.
        across, down = self.block = subsampling_of(page) if self._samples > 1 or plane else (1, 1)
        if self._samples > 1 and self.block != (1, 1):
            self._samples = across * down + 2
        self._columns = ceil_div(width, across)

    def size(self, rows: Any) -> Any:
        """The bytes of so many rows, or of each in an array of row counts."""
        row_bytes = ceil_div(self._columns * self._samples * self._bits, 8)
        return ceil_div(rows, self.block[1]) * row_bytes

    def __call__(self, data: bytes | memoryview | np.ndarray, rows: int) -> np.ndarray:
        size = self.size(rows)
        if len(data) < size:
            raise ValueError(f"it holds {len(data):,} bytes of pixels, where {size:,} should be")
        lines = np.frombuffer(data, np.uint8, size).reshape(ceil_div(rows, self.block[1]), -1)
        samples = self._widen(lines).reshape(len(lines), self._columns, self._samples)
        if self._predictor != 1:
            samples = tifffile.TIFF.UNPREDICTORS[self._predictor](samples, axis=-2)
        return samples if self.block == (1, 1) else self._upsample(samples)[:rows, : self._width]

    def _widen(self, lines: np.ndarray) -> np.ndarray:
        bits, dtype, count = self._bits, self.dtype, self._columns * self._samples
        if bits == 8 * dtype.itemsize:
            if self._predictor in FLOAT_PREDICTORS:  # These have a byte order of their own.
                return lines.view(dtype)
            return lines.view(dtype.newbyteorder(self._order)).astype(dtype, copy=False)
        if bits == 1:
            return np.unpackbits(lines, axis=1, count=count).view(dtype)
        if dtype.kind == "f":
            return imagecodecs.float24_decode(lines.tobytes(), byteorder=self._order)
        if bits == 24 and self._order == "<":
            lines = lines.reshape(-1, 3)[:, ::-1]
        unsigned = f"u{dtype.itemsize}"
        values = imagecodecs.packints_decode(lines.tobytes(), unsigned, bits, runlen=count)
        spare = 8 * dtype.itemsize - bits
        return (values << spare).view(dtype) >> spare if dtype.kind == "i" else values

    def _upsample(self, blocks: np.ndarray) -> np.ndarray:
        across, down = self.block
        chroma = [
            blocks[..., sample].repeat(across, axis=1).repeat(down, axis=0)
            for sample in range(self._samples)[-2:]
        ]
        if self._samples == 1:
            return chroma[0][..., None]
        luma = np.empty_like(chroma[0])
        for sample in range(across * down):
            luma[sample // across :: down, sample % across :: across] = blocks[..., sample]
        return interleave([luma, *chroma])


def join_planes(planes: list[np.ndarray]) -> np.ndarray:
    if len(planes) == 1:
        return np.ascontiguousarray(planes[0])
    return interleave([plane[..., 0] for plane in planes])


def dtype_of(page: tifffile.TiffPage) -> np.dtype:
    bits, kind = page.bitspersample, {1: "u", 2: "i", 3: "f", 4: "u"}.get(page.sampleformat)
    depths = (16, 24, 32, 64) if kind == "f" else (*range(1, 33), 64)
    if kind is None or bits not in depths:
        raise ValueError(f"samples of {bits} bits in format {page.sampleformat} are not supported")
    return np.dtype(f"{kind}{next(size for size in (1, 2, 4, 8) if bits <= 8 * size)}")


def subsampling_of(page: tifffile.TiffPage) -> tuple[int, int]:
    if page.photometric != 6 or page.samplesperpixel != 3:
        return 1, 1
    across, down = page.tags.valueof(530, (2, 2))
    if not {across, down} <= {1, 2, 4}:
        raise ValueError(f"chroma subsampling of {across} × {down} is not valid")
    return across, down
