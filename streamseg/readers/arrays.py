"""NumPy and Dask arrays, and anything else with a shape, a dtype and slicing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamseg.errors import InputError, UsageError
from streamseg.geometry import Box
from streamseg.readers.axes import Plane, Selection, choose_plane, name_axes
from streamseg.readers.base import Header, Patch
from streamseg.readers.colours import interleave
from streamseg.readers.labelled_arrays import geotags_of_array, nodata_in
from streamseg.readers.stored import Encoding, Stored, blame, check_size, grouped


class ArraySource(Stored):
    def __init__(self, array: Any, page: int | None, select: str | None) -> None:
        if not all(hasattr(array, name) for name in ("shape", "dtype", "__getitem__")):
            raise UsageError(
                f"expected a path, a URL, an array or a Pillow image, not {type(array).__name__}"
            )
        self.name = "the array"
        axes = name_axes(array.shape, getattr(array, "dims", None), most_channels=16)
        plane = choose_plane(self.name, array.shape, axes, Selection.parse(select), page)
        chunks = getattr(array, "chunks", None)
        if chunks:  # Dask lists every block along each axis.
            chunks = [int(np.max(sizes)) for sizes in chunks]
        with blame(self.name):
            self._adopt(array, plane, chunks)
            if hasattr(array, "dims"):  # xarray
                self.encoding = replace(self.encoding, nodata=nodata_in(array.attrs))
                self.amend(geotags=geotags_of_array(array))

    def _adopt(self, array: Any, plane: Plane, chunks: Sequence[int] | None) -> None:
        self._array, self._plane = array, plane
        dtype = np.dtype(array.dtype)
        if dtype.kind not in "buif":
            raise InputError(f"{self.name}: pixels of type {dtype} are not supported")
        if dtype.kind == "b":
            self.encoding, dtype = Encoding(bits=1), np.dtype(np.uint8)
        height, width, channels = (plane.size(array.shape, axis) for axis in "yxc")
        check_size((height, width), channels)
        cell = (plane.size(chunks, "y"), plane.size(chunks, "x")) if chunks else (1, 1)
        block = grouped(cell, (height, width))
        block_bytes = math.prod(block) * channels * dtype.itemsize
        # A lazy array makes a whole chunk, other planes included, and then copies our part.
        chunk_bytes = math.prod(chunks) * dtype.itemsize if chunks else 0
        self.header = Header(
            shape=(height, width),
            channels=channels,
            dtype=dtype.newbyteorder("="),
            chunks=block,
            masked=isinstance(getattr(array, "_meta", array), np.ma.MaskedArray),
            decode_bytes=2 * block_bytes + 2 * chunk_bytes,
        )

    def read(self, box: Box) -> Patch:
        with blame(self.name, box):
            block = self._plane.arrange(self._cut(self._plane.slices(box)))
        mask: Any = np.ma.getmask(block) if self.header.masked else np.False_
        valid = ~mask.any(axis=2) if mask.any() else None
        if block.shape[2] > 1 and block.strides[2] > block.strides[1]:
            block = interleave(list(np.moveaxis(np.asarray(block), 2, 0)))
        return Patch(np.ascontiguousarray(block, self.header.dtype), valid)

    def _cut(self, index: tuple[int | slice, ...]) -> np.ndarray:
        block = self._array[index]
        if hasattr(block, "compute"):  # The engine's workers are the parallelism.
            block = block.compute(scheduler="synchronous")
        return np.asanyarray(block)
