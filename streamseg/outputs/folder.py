"""A folder of scratch files, local or remote, in which a torn write reads as no write."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import fsspec
import msgspec
import numpy as np
from isal.isal_zlib import crc32


@dataclass(frozen=True)
class Folder:
    """It is made when first written to."""

    files: fsspec.AbstractFileSystem
    path: str

    @classmethod
    def at(cls, location: str) -> Folder:
        if "://" in location:
            return cls(*fsspec.url_to_fs(location, use_listings_cache=False))
        return cls(fsspec.filesystem("file"), os.path.abspath(location))

    def __truediv__(self, name: str) -> Folder:
        return Folder(self.files, f"{self.path}/{name}")

    @property
    def is_local(self) -> bool:
        return "file" in self.files.protocol

    def names(self) -> list[str]:
        try:
            return sorted(os.path.basename(path) for path in self.files.ls(self.path, detail=False))
        except FileNotFoundError:
            return []

    def write(self, name: str, content: bytes | bytearray) -> None:
        try:
            self.files.pipe_file(f"{self.path}/{name}", content)
        except FileNotFoundError:
            if self.files.async_impl:  # Object stores have no folders; this would make a bucket.
                raise
            self.files.makedirs(os.path.dirname(f"{self.path}/{name}"), exist_ok=True)
            self.files.pipe_file(f"{self.path}/{name}", content)

    def read(self, name: str, start: int | None = None, stop: int | None = None) -> bytes:
        if not self.is_local:
            return self.files.cat_file(f"{self.path}/{name}", start=start, end=stop)
        with open(f"{self.path}/{name}", "rb") as file:  # fsspec takes longer than a small read.
            file.seek(start or 0)
            return file.read(-1 if stop is None else stop - (start or 0))

    def save(self, name: str, value: Any) -> None:
        """Store numbers, text, lists and arrays."""
        self.write(name, sealed(value))

    def load(self, name: str) -> Any:
        """What `save` stored, or None where that is absent or damaged."""
        try:
            return unsealed(self.read(name))
        except FileNotFoundError:
            return None

    def remove(self) -> None:
        """Delete this folder, or the file of this name."""
        with suppress(FileNotFoundError):
            if self.is_local:  # fsspec would read brackets and stars in the name as a pattern.
                _remove_local(self.path)
            else:
                for path in self.files.find(self.path):
                    self.files.rm_file(path)


def _remove_local(path: str) -> None:
    (shutil.rmtree if os.path.isdir(path) and not os.path.islink(path) else os.remove)(path)


def sealed(value: Any) -> bytearray:
    """MessagePack with a checksum. Unlike a pickle, it cannot run code when it is read."""
    content = bytearray()
    _ENCODER.encode_into(value, content)
    content += crc32(content).to_bytes(4)
    return content


def unsealed(content: bytes) -> Any:
    body = memoryview(content)[:-4]
    intact = len(body) and crc32(body).to_bytes(4) == content[-4:]
    return _with_arrays(msgspec.msgpack.decode(body)) if intact else None


def _as_mapping(array: Any) -> dict[str, Any]:
    array = np.asarray(array)
    return {"dtype": array.dtype.str, "shape": array.shape, "data": array.ravel().view("B").data}


def _with_arrays(value: Any) -> Any:
    if isinstance(value, dict):
        return np.frombuffer(value["data"], value["dtype"]).reshape(value["shape"]).copy()
    return list(map(_with_arrays, value)) if isinstance(value, list) else value


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_as_mapping)
