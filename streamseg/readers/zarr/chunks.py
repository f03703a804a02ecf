"""Reads a local Zarr's chunks directly where they are simply compressed, in or out of shards.

Through zarr-python a whole run takes 16 to 46% longer, since it spends about a millisecond on each
chunk. It also holds several copies of a large one.
"""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import imagecodecs
import numpy as np
import zarr
from google_crc32c import value as crc32c

from streamseg.portable import Handle

Coordinates = tuple[int, ...]
Step = Callable[..., Any]  # (data, out=size) to data

ABSENT = (1 << 64) - 1  # in a shard's index
DECOMPRESSORS = {
    "zstd": "zstd_decode",
    "gzip": "gzip_decode",
    "zlib": "deflate_decode",
    "blosc": "blosc_decode",
}


def direct_reader(array: zarr.Array) -> ChunkReader | None:
    """None where the array needs more than this file knows."""
    if not isinstance(array.store, zarr.storage.LocalStore):
        return None
    metadata: Any = array.metadata.to_dict()
    dtype = array.dtype
    shard: dict[str, Any] = {}
    if metadata["zarr_format"] == 2:
        if metadata["filters"] or metadata["order"] != "C":
            return None
        names = [metadata["compressor"]["id"]] if metadata["compressor"] else []
    else:
        codecs = metadata["codecs"]
        if [codec["name"] for codec in codecs] == ["sharding_indexed"]:
            shard = codecs[0]["configuration"]
            codecs, index_codecs = shard["codecs"], shard["index_codecs"]
            if [c["name"] for c in index_codecs] != ["bytes", "crc32c"] or _is_big(index_codecs[0]):
                return None
        if codecs[0]["name"] != "bytes":
            return None
        dtype = dtype.newbyteorder(">" if _is_big(codecs[0]) else "<")
        names = [codec["name"] for codec in codecs[1:]]
    if names[-1:] == ["crc32c"] and metadata["zarr_format"] == 3:
        names, steps = names[:-1], [_strip_checksum]
    else:
        steps = []
    if len(names) > 1 or not set(names) <= set(DECOMPRESSORS):
        return None
    steps += [getattr(imagecodecs, DECOMPRESSORS[name]) for name in names]
    return ChunkReader(array, dtype, steps, index_first=shard.get("index_location") == "start")


class ChunkReader:
    is_complete = False  # whether every chunk is known to have been written

    def __init__(self, array: zarr.Array, dtype: np.dtype, steps: list[Step], index_first: bool):
        self.folder = os.path.abspath(array.store.root / array.path)  # type: ignore[attr-defined]
        self._key, self._dtype, self._steps = array.metadata.encode_chunk_key, dtype, steps
        self._shape, self._chunks = array.shape, array.chunks
        self._fill = np.broadcast_to(np.array(array.fill_value or 0, dtype), array.chunks)
        self._per_shard = array.shards and [
            s // c for s, c in zip(array.shards, array.chunks, strict=True)
        ]
        self.chunk_size, self.checksummed = self._fill.size, _strip_checksum in steps
        self._index_first = index_first
        self._index = lru_cache(maxsize=4)(self._read_index)

    def __getitem__(self, index: tuple[int | slice, ...]) -> np.ndarray:
        spans = [
            range(size)[part] if isinstance(part, slice) else range(part, part + 1)
            for part, size in zip(index, self._shape, strict=True)
        ]
        shape = [
            len(span) for span, part in zip(spans, index, strict=True) if isinstance(part, slice)
        ]
        cuts = [_cuts(span, step) for span, step in zip(spans, self._chunks, strict=True)]
        block = None
        for cut in itertools.product(*cuts):
            coordinates, inside, outside = zip(*cut, strict=True)
            part = self._chunk(coordinates)[inside]
            if block is None:
                if part.size == math.prod(shape):
                    return part.reshape(shape)  # Only axes of length one go, so this is a view.
                block = np.empty([len(span) for span in spans], self._dtype)
            block[outside] = part
            del part  # It may be large.
        assert block is not None
        return block.reshape(shape)

    def _chunk(self, coordinates: Coordinates) -> np.ndarray:
        try:
            data = self._stored(coordinates)
            if data is None:  # By the standard, a chunk of nothing but the fill value is left out.
                return self._fill
            for step in self._steps:
                data = step(data, out=self._fill.nbytes)
            if len(data) != self._fill.nbytes:
                raise ValueError(f"{len(data):,} bytes, where {self._fill.nbytes:,} should be")
            return np.frombuffer(data, self._dtype).reshape(self._chunks)
        except Exception as error:
            raise ValueError(f"chunk {coordinates}: {error}") from error

    def _stored(self, coordinates: Coordinates) -> bytes | None:
        if not self._per_shard:
            return self._bytes(self._key(coordinates))
        shard, within = zip(*map(divmod, coordinates, self._per_shard), strict=True)
        key = self._key(shard)
        index = self._index(key)
        offset, count = (ABSENT, 0) if index is None else index[within].tolist()
        return None if offset == ABSENT else self._bytes(key, offset, count)

    def _read_index(self, key: str) -> np.ndarray | None:
        assert self._per_shard
        size = 16 * math.prod(self._per_shard) + 4
        data = self._bytes(key, 0 if self._index_first else -size, size)
        if data is None:
            return None
        return np.frombuffer(_strip_checksum(data), "<u8").reshape(*self._per_shard, 2)

    def _bytes(self, key: str, offset: int = 0, count: int | None = None) -> bytes | None:
        try:
            with Handle(f"{self.folder}/{key}") as file:
                size = file.size
                offset, count = offset + size * (offset < 0), size if count is None else count
                if not 0 <= offset < offset + count <= size:
                    raise EOFError(f"{key} is truncated")
                return file.read(offset, count)
        except FileNotFoundError:
            if self.is_complete:
                raise ValueError("it has been deleted") from None
            return None


def _cuts(span: range, step: int) -> list[tuple[int, slice, slice]]:
    """For each chunk along one axis: its number, and the overlap within it and within the span."""
    cuts = []
    for start in range(span.start // step * step, span.stop, step):
        low, high = max(start, span.start), min(start + step, span.stop)
        inside, outside = (
            slice(low - start, high - start),
            slice(low - span.start, high - span.start),
        )
        cuts.append((start // step, inside, outside))
    return cuts


def _is_big(codec: dict[str, Any]) -> bool:
    return codec.get("configuration", {}).get("endian") == "big"


def _strip_checksum(data: bytes, out: int = 0) -> bytes:
    content = data[:-4]
    if crc32c(content) != int.from_bytes(data[-4:], "little"):
        raise ValueError("the checksum is wrong")
    return content
