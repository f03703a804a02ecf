"""One plane of a Zarr array."""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import zarr

from streamseg.sources.arrays import ArraySource
from streamseg.sources.base import Metadata
from streamseg.sources.files import client_bytes, is_http, is_url, remote, stamp_of
from streamseg.sources.planes import Selection, choose_plane, name_axes, open_axes
from streamseg.sources.stored import MB, blame
from streamseg.sources.zarr_stores import find_image

LIBRARY_BYTES = 30 * MB


class ZarrSource(ArraySource):
    def __init__(
        self, root: str | zarr.Array | zarr.Group, page: int | None, select: str | None
    ) -> None:
        self.name = root if isinstance(root, str) else "the Zarr array"
        selection = Selection.parse(select)
        with blame(self.name):
            image = find_image(self.name, root, selection.path)
            array = image.array
            axes = name_axes(array.shape, image.axes)
            plane = choose_plane(self.name, array.shape, axes, selection, page)
            self._adopt(array, plane, array.chunks)
            self.header = replace(
                self.header,
                format=f"Zarr v{array.metadata.zarr_format}{', sharded' * bool(array.shards)}",
                resident_bytes=LIBRARY_BYTES + client_bytes(self.name),
                metadata=Metadata(image.resolution),
            )

    def _cut(self, index: tuple[int | slice, ...]) -> np.ndarray:
        return self._array[index]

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


def _local_stamps(folder: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                yield from _local_stamps(entry.path)
            else:
                status = entry.stat()
                yield f"{entry.path} {status.st_size} {status.st_mtime_ns}"


def _remote_stamps(location: str) -> Iterator[str]:
    filesystem, path = remote(location)
    for _, _, files in filesystem.walk(path, detail=True, on_error="raise"):
        yield from (f"{details['name']} {stamp_of(details)}" for details in files.values())
