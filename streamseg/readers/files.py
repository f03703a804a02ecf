"""Byte ranges of a local or remote file, for any number of threads."""

from __future__ import annotations

import errno
import io
import os
import re
import shutil
import stat
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from streamseg.locations import filesystem_of, is_http, is_url
from streamseg.portable import Handle, change_time

MIB = 1 << 20
ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")


def is_folder(location: str) -> bool:
    if not is_url(location):
        return os.path.isdir(location)
    if re.search(r"\.zarr(/|$)", location, re.IGNORECASE):
        return True
    filesystem, path = filesystem_of(location)
    # Listing may be forbidden, and a server may answer every path, so only metadata can tell.
    for name in () if "?" in path else ZARR_MARKERS:
        with suppress(Exception):
            start = _start_of(filesystem, f"{path.rstrip('/')}/{name}")
            if start.lstrip().startswith(b"{") and b"zarr_format" in start:
                return True
    with suppress(PermissionError):
        return not is_http(location) and filesystem.isdir(path)
    return False


def _start_of(filesystem: Any, path: str) -> bytes:
    with filesystem.open(path, block_size=0 if "http" in filesystem.protocol else None) as file:
        return bytes(file.read(MIB))


def client_libraries(location: str) -> set[str]:
    return {"HTTP" if is_http(location) else "object store"} if is_url(location) else set()


def sidecars_of(path: str, exists: Callable[[str], bool] = os.path.isfile) -> list[str]:
    """The world files, and GDAL's .aux.xml and .msk, that lie beside a local file."""
    stem, suffix = os.path.splitext(path)
    worlds = (f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld", ".tab")
    endings = {
        f"{suffix}.aux.xml",
        f"{suffix}.msk",
        *map(str.lower, worlds),
        *map(str.upper, worlds),
    }
    return sorted(stem + ending for ending in endings if exists(stem + ending))


def files_in(folder: str) -> Iterator[os.DirEntry[str]]:
    with os.scandir(folder) as entries:  # Not os.walk, which would list a million names at once.
        for entry in entries:
            yield from files_in(entry.path) if entry.is_dir() else [entry]


def stamp_of(details: dict[str, Any]) -> str:
    """What changes, among fsspec's details of a file, when it is rewritten."""
    keys = ("size", "ETag", "etag", "Last-Modified", "LastModified", "mtime", "created")
    return " ".join(str(details[key]) for key in keys if key in details)


class File:
    def __init__(self, location: str) -> None:
        self.name = location
        self._filesystem = None
        self._releases: list[weakref.finalize] = []
        if is_url(location):
            self._open_remote()
        else:
            self._open_local()

    def _open_local(self) -> None:
        self._path = os.path.abspath(self.name)
        if not stat.S_ISREG(os.stat(self._path).st_mode):  # Opening a pipe would block.
            raise OSError("not a regular file")
        self._handle = Handle(self._path)
        self._releases.append(weakref.finalize(self, self._handle.close))
        self.size: int = self._handle.size

    def _open_remote(self) -> None:
        self._filesystem, self._path = filesystem_of(self.name)
        try:
            details = self._filesystem.info(self._path)
        except FileNotFoundError as error:  # Over HTTP, fsspec calls every failure this.
            raise OSError(str(error.__cause__ or "No such file")) from error
        if details["size"] is None:
            raise OSError("the server does not say how long the file is")
        self.size = details["size"]
        # Unlike `cat_file`, this fails where a server ignores ranges and sends the whole file.
        with self._filesystem.open(self._path, cache_type="none") as probe:
            probe.seek(1)
            probe.read(1)

    def identity(self) -> str:
        """The state of the file and its sidecars now."""
        if self._filesystem:
            return f"{self.name} {stamp_of(self._filesystem.info(self._path))}"
        states = ((path, os.stat(path)) for path in (self._path, *sidecars_of(self._path)))
        return " ".join(
            f"{path} {s.st_size} {s.st_mtime_ns} {change_time(path)}" for path, s in states
        )

    def read(self, offset: int, count: int) -> bytes:
        """Exactly these bytes."""
        if offset + count > self.size:
            raise EOFError(f"truncated: byte {offset + count:,} is needed, of {self.size:,}")
        if self._filesystem and count:
            data = self._filesystem.cat_file(self._path, start=offset, end=offset + count)
        else:
            data = self._handle.read(offset, count) if count else b""
        if len(data) != count:
            raise OSError(errno.EIO, f"got {len(data):,} bytes at {offset:,}, and not {count:,}")
        return data

    def blocks(self, offset: int, count: int, size: int = MIB // 2) -> Iterator[bytes]:
        for start in range(offset, offset + count, size):
            yield self.read(start, min(size, offset + count - start))

    def stream(self) -> io.BufferedReader:
        """A file object with a position of its own, for parsers of headers."""
        return io.BufferedReader(_Cursor(self), 1 << 16 if self._filesystem else 1 << 13)

    @cached_property
    def local_path(self) -> str:
        """For libraries that open files themselves. A remote file is copied to scratch."""
        if not self._filesystem:
            is_utf8 = os.name == "nt" or os.fsencode(self._path) == self._path.encode(
                errors="replace"
            )
            return self._path if is_utf8 else self._alias()
        descriptor, path = tempfile.mkstemp(prefix="streamseg-")
        self._releases.append(weakref.finalize(self, os.remove, path))
        with open(descriptor, "wb") as copy:
            copy.writelines(self.blocks(0, self.size, 4 * MIB))
        return path

    @cached_property
    def sidecars(self) -> list[str]:
        return [] if self._filesystem else sidecars_of(self._path)

    def _alias(self) -> str:
        """Links under a plain name. rasterio takes only UTF-8, and old archives use Latin-1."""
        folder = tempfile.mkdtemp(prefix="streamseg-")
        self._releases.append(weakref.finalize(self, shutil.rmtree, folder))
        stem = os.path.splitext(self._path)[0]

        def link(path: str) -> str:
            ending = path.removeprefix(stem).encode("ascii", "backslashreplace").decode()
            os.symlink(path, alias := os.path.join(folder, f"image{ending}"))
            return alias

        for sidecar in self.sidecars:
            link(sidecar)
        return link(self._path)

    def close(self) -> None:
        for release in self._releases:
            release()


class _Cursor(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = max(0, min(len(buffer), self._file.size - self._position))
        if count:
            buffer[:count] = self._file.read(self._position, count)
        self._position += count
        return count
