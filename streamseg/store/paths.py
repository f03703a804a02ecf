"""Paths, local or remote, and scratch files in which a torn write reads as no write."""

from __future__ import annotations

import functools
import glob
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from streamseg.locations import filesystem_of
from streamseg.portable import Handle
from streamseg.store.sealing import sealed, unsealed

if TYPE_CHECKING:
    import fsspec

T = TypeVar("T")
R = TypeVar("R")
REQUESTS, MOST_REQUESTS = 16, 128  # under way to remote storage: of a worker, and of a process


@dataclass(frozen=True)
class StorePath:
    """A file or a folder. A folder is made when it is first written to."""

    files: fsspec.AbstractFileSystem
    path: str

    @classmethod
    def at(cls, location: str) -> StorePath:
        return cls(*filesystem_of(location))

    def __truediv__(self, name: str) -> StorePath:
        return StorePath(self.files, f"{self.path}/{name}")

    @property
    def is_local(self) -> bool:
        return "file" in self.files.protocol

    @property
    def requests(self) -> int:
        """How many reads or writes are worth making at once."""
        return 1 if self.is_local else REQUESTS

    def names(self) -> list[str]:
        try:
            return sorted(os.path.basename(path) for path in self.files.ls(self.path, detail=False))
        except FileNotFoundError:
            return []

    def sizes(self) -> dict[str, int]:
        """Of the files in this folder, by name."""
        try:
            listed = self.files.ls(self.path, detail=True)
        except FileNotFoundError:
            return {}
        return {os.path.basename(entry["name"]): entry["size"] for entry in listed}

    def write(self, name: str, content: bytes | bytearray) -> None:
        try:
            self.files.pipe_file(f"{self.path}/{name}", content)
        except FileNotFoundError:
            if self.files.async_impl:  # Object stores have no folders; this would make a bucket.
                raise
            self.files.makedirs(os.path.dirname(f"{self.path}/{name}"), exist_ok=True)
            self.files.pipe_file(f"{self.path}/{name}", content)

    def read(self, name: str, start: int = 0, stop: int | None = None) -> bytes:
        path = f"{self.path}/{name}"
        if stop is None or not self.is_local:
            return self.files.cat_file(path, start=start or None, end=stop)
        # fsspec, and even `open`, take longer than the read of a tile.
        with Handle(path) as file:
            return file.read(start, stop - start)

    def content(self) -> bytes:
        return Path(self.path).read_bytes() if self.is_local else self.files.cat_file(self.path)

    def replace_content(self, content: bytes) -> None:
        """The file holds its old content until it holds all of the new."""
        folder, name = os.path.split(self.path)
        StorePath(self.files, folder).write(f"{name}.new" if self.is_local else name, content)
        if self.is_local:
            os.replace(f"{self.path}.new", self.path)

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
                for _, _, found in self.files.walk(self.path, detail=True, on_error="raise"):
                    if found:  # One request deletes many objects.
                        self.files.rm([glob.escape(file["name"]) for file in found.values()])


def overlapped(request: Callable[[T], R], items: Sequence[T], most: int) -> list[R]:
    """Make requests that mostly wait, up to `most` at once."""
    if min(most, len(items)) <= 1:
        return list(map(request, items))
    pool, under_way, futures = _request_pool(os.getpid()), threading.Semaphore(most), []
    try:
        for item in items:
            under_way.acquire()
            futures.append(pool.submit(request, item))
            futures[-1].add_done_callback(lambda _: under_way.release())
    finally:
        wait(futures)  # None may land after a failed run has cleared up.
    return [future.result() for future in futures]


@functools.lru_cache(maxsize=1)
def _request_pool(process: int) -> ThreadPoolExecutor:
    """Starting a thread costs more than a request. A forked process needs a pool of its own."""
    return ThreadPoolExecutor(MOST_REQUESTS, "streamseg-request")


def temporary_folder() -> tempfile.TemporaryDirectory[str]:
    """Scratch for a job that has no output to work beside."""
    return tempfile.TemporaryDirectory(prefix="streamseg-")


def _remove_local(path: str) -> None:
    (shutil.rmtree if os.path.isdir(path) and not os.path.islink(path) else os.remove)(path)
