"""One plane of a Zarr array."""

from __future__ import annotations

import hashlib
import math
import operator
import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import zarr

from streamseg.geometry import ceil_div
from streamseg.sources.arrays import ArraySource
from streamseg.sources.base import Metadata
from streamseg.sources.files import MB, client_bytes, is_http, is_url, remote, stamp_of
from streamseg.sources.planes import Selection, choose_plane, name_axes, open_axes
from streamseg.sources.stored import blame
from streamseg.sources.zarr_chunks import direct_reader
from streamseg.sources.zarr_stores import find_image

LIBRARY_BYTES = 30 * MB
LARGE_CHUNK_BYTES = 8 * MB


class ZarrSource(ArraySource):
    def __init__(
        self, root: str | zarr.Array | zarr.Group, page: int | None, select: str | None
    ) -> None:
        self.name = root if isinstance(root, str) else "the Zarr array"
        self.reopen = ZarrSource, (root, page, select)
        selection = Selection.parse(select)
        with blame(self.name):
            image = find_image(self.name, root, selection.path)
            array = image.array
            axes = name_axes(array.shape, image.axes)
            plane = choose_plane(self.name, array.shape, axes, selection, page)
            self._adopt(array, plane, array.chunks)
            self._direct = direct_reader(array)
            self.header = replace(
                self.header,
                format=f"Zarr v{array.metadata.zarr_format}{', sharded' * bool(array.shards)}",
                decode_bytes=self._decode_bytes(),
                resident_bytes=LIBRARY_BYTES + client_bytes(self.name),
                metadata=Metadata(image.resolution),
            )

    def _decode_bytes(self) -> int:
        array, header = self._array, self.header
        block = math.prod(header.chunks) * header.pixel_bytes
        chunk = math.prod(array.chunks) * header.dtype.itemsize
        if self._direct is None:  # zarr-python works on ten chunks at once, and copies them.
            return block + 4 * chunk * min(10, ceil_div(block, chunk) * 2 - 1) + 4 * MB
        stored = chunk
        if chunk > LARGE_CHUNK_BYTES:  # Then they are few, and their true size matters.
            stored = min(chunk, max(status.st_size for _, status in _files(self._direct.folder)))
        # Only a chunk that is the block, in the same order, is returned without a copy.
        same = (
            chunk == block
            and self._plane.axes[-1] != "y"
            and (header.channels == 1 or self._plane.axes[-1] == "c")
        )
        same = same and not any(map(operator.mod, array.shape, array.chunks))
        return 2 * stored + (0 if same else chunk + block)

    def _cut(self, index: tuple[int | slice, ...]) -> np.ndarray:
        return (self._direct or self._array)[index]

    def identity(self) -> str | None:
        array, digest = self._array, 0
        with blame(self.name):
            if isinstance(array.store, zarr.storage.LocalStore):
                location = os.path.abspath(array.store.root / array.path)
                stamps = _local_stamps(location)
            elif is_url(self.name) and not is_http(self.name):  # HTTP cannot list the chunks.
                location = f"{self.name.rstrip('/')}/{array.path}"
                stamps = _remote_stamps(location)
            else:
                return None
            for stamp in stamps:  # In any order.
                digest ^= int.from_bytes(
                    hashlib.blake2b(os.fsencode(stamp), digest_size=16).digest()
                )
        return f"{location} {self._plane} {digest:x}"


def count_planes(location: str) -> int:
    image = find_image(location, location, "")
    shape = image.array.shape
    return math.prod(open_axes(shape, name_axes(shape, image.axes)).values())


def _files(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    with os.scandir(folder) as entries:  # Not os.walk, which would list a million names at once.
        for entry in entries:
            yield from _files(entry.path) if entry.is_dir() else [(entry.path, entry.stat())]


def _local_stamps(folder: str) -> Iterator[str]:
    return (f"{path} {status.st_size} {status.st_mtime_ns}" for path, status in _files(folder))


def _remote_stamps(location: str) -> Iterator[str]:
    filesystem, path = remote(location)
    for _, _, files in filesystem.walk(path, detail=True, on_error="raise"):
        yield from (f"{details['name']} {stamp_of(details)}" for details in files.values())
