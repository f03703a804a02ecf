"""One plane of a Zarr array."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import zarr
from xxhash import xxh3_128_intdigest

from streamseg.geometry import Grid, ceil_div
from streamseg.locations import filesystem_of, is_http, is_url
from streamseg.readers.arrays import ArraySource
from streamseg.readers.axes import Selection, choose_plane, name_axes, open_axes
from streamseg.readers.base import Header, Patch, Pieces
from streamseg.readers.files import MIB, files_in, stamp_of
from streamseg.readers.stored import BAND_BYTES, band_shape, blame
from streamseg.readers.zarr.chunks import direct_reader
from streamseg.readers.zarr.stores import QUIET_ZARR, find_image

HUGE_CELL_BYTES = 32 * MIB
FEW_FOLDERS = 4  # So few are channels or planes, and not rows.


class ZarrSource(ArraySource):
    def __init__(
        self, root: str | zarr.Array | zarr.Group, page: int | None, select: str | None
    ) -> None:
        self.name = root if isinstance(root, str) else "the Zarr array"
        self.reopen = ZarrSource, (root, page, select)
        selection = Selection.parse(select)
        with blame(self.name), QUIET_ZARR:
            image = find_image(self.name, root, selection.path)
            array = image.array
            axes = name_axes(array.shape, image.axes)
            plane = choose_plane(self.name, array.shape, axes, selection, page)
            self._adopt(array, plane, array.chunks)
            self._direct = direct_reader(array)
            self.encoding = replace(self.encoding, nodata=image.nodata)
            if image.is_ours and (keeper := self._direct or array.store):
                keeper.is_complete = True  # type: ignore[union-attr]
            self._cell = self.header.chunks
            self.header = replace(
                self.header,
                format=f"Zarr v{array.metadata.zarr_format}{', sharded' * bool(array.shards)}",
                libraries=frozenset({"zarr"}),
                metadata=image.metadata,
            )
            self.header = self._with_costs(self.header)

    def _with_costs(self, header: Header) -> Header:
        chunks = self._array.chunks
        chunk = math.prod(chunks) * header.dtype.itemsize
        cell = math.prod(self._cell) * header.pixel_bytes
        if self._direct is None:  # zarr-python works on ten chunks at once, and copies them.
            at_once = min(10, 2 * ceil_div(cell, chunk) - 1)
            return replace(header, decode_bytes=2 * cell + 4 * chunk * at_once + 4 * MIB)
        if cell <= HUGE_CELL_BYTES:
            return replace(header, decode_bytes=2 * cell + 3 * chunk)
        # Huge chunks are few. The engine spools them one by one, and their true size matters.
        stored = max(entry.stat().st_size for entry in files_in(self._direct.folder))
        coded = min(stored, chunk + MIB) * (1 + self._direct.checksummed)
        joined = self._plane.size(chunks, "c") < header.channels
        return replace(
            header,
            chunks=band_shape(self._cell, header.pixel_bytes),
            forward_only=True,
            decode_bytes=coded + chunk + cell * joined + BAND_BYTES,
        )

    def pieces(self) -> Pieces:
        if self._direct is None or not self.header.forward_only:
            yield from super().pieces()
            return
        for cell in Grid(self.header.shape, self._cell).boxes():
            with blame(self.name, cell):
                pixels = self._plane.arrange(self._direct[self._plane.slices(cell)])
            for top in range(cell.top, cell.bottom, self.header.chunks[0]):
                band = cell._replace(top=top, bottom=min(top + self.header.chunks[0], cell.bottom))
                yield band, Patch(np.array(pixels[band.within(cell)], self.header.dtype, order="C"))
            del pixels

    def _cut(self, index: tuple[int | slice, ...]) -> np.ndarray:
        if self._direct is None:
            return self._array[index]
        block = self._direct[index]  # A view of part of a chunk would keep all of it alive.
        return block.copy() if block.size < self._direct.chunk_size else block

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
            try:
                for stamp in stamps:  # In any order.
                    digest ^= xxh3_128_intdigest(os.fsencode(stamp))
            except PermissionError:  # The chunks may be read, but not listed.
                return None
        return f"{location} {self._plane} {digest:x}"


def count_planes(location: str) -> int:
    with QUIET_ZARR:
        image = find_image(location, location, "")
    shape = image.array.shape
    return math.prod(open_axes(shape, name_axes(shape, image.axes)).values())


def _local_stamps(folder: str) -> Iterator[str]:
    return (
        f"{f.path} {f.stat().st_size} {f.stat().st_mtime_ns} {f.stat().st_ctime_ns}"
        for f in files_in(folder)
    )


def _remote_stamps(location: str) -> Iterator[str]:
    filesystem, path = filesystem_of(location)
    return (f"{file['name']} {stamp_of(file)}" for file in _remote_files(filesystem, path))


def _remote_files(filesystem: Any, path: str) -> Iterator[dict[str, Any]]:
    """Row by row. A request for each folder would be one for each chunk of an RGB array, and one
    listing of them all would not fit the budget."""
    entries = filesystem.ls(path, detail=True)
    folders = [entry["name"] for entry in entries if entry["type"] == "directory"]
    yield from (entry for entry in entries if entry["type"] != "directory")
    for folder in folders:
        if len(folders) > FEW_FOLDERS:
            yield from filesystem.find(folder, detail=True).values()
        else:
            yield from _remote_files(filesystem, folder)
