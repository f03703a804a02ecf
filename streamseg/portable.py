"""File operations whose calls differ between Windows and the other systems."""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from typing import Any, Self

FILE_BASIC_INFO, CHANGE_TIME = 0, 3  # what Windows is asked for, and where in it the time lies


def change_time(path: str) -> int:
    """When the file last changed. A copy can keep the time of the last write, but not this."""
    if sys.platform != "win32":
        return os.stat(path).st_ctime_ns
    import msvcrt

    times = (ctypes.c_int64 * 5)()  # There, `st_ctime` is when the file was made.
    with open(path, "rb", buffering=0) as file:
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
        ask = ctypes.windll.kernel32.GetFileInformationByHandleEx
        if not ask(handle, FILE_BASIC_INFO, times, ctypes.sizeof(times)):
            raise ctypes.WinError()
    return times[CHANGE_TIME]


class Handle:
    """An open file that any number of threads read and write, each at its own offsets."""

    def __init__(self, path: str, writable: bool = False) -> None:
        flags = os.O_RDWR | os.O_CREAT if writable else os.O_RDONLY
        self._descriptor = os.open(path, flags | getattr(os, "O_BINARY", 0), 0o666)
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        return os.fstat(self._descriptor).st_size

    def read(self, offset: int, count: int) -> bytes:
        """Fewer bytes only where the file ends."""
        if hasattr(os, "pread"):
            return os.pread(self._descriptor, count, offset)
        with self._lock:
            os.lseek(self._descriptor, offset, os.SEEK_SET)
            return os.read(self._descriptor, count)

    def write(self, offset: int, content: Any) -> int:
        with self._lock:
            os.lseek(self._descriptor, offset, os.SEEK_SET)
            return os.write(self._descriptor, content)

    def resize(self, size: int) -> None:
        os.ftruncate(self._descriptor, size)

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1  # Another file may soon get its number.
        if descriptor >= 0:
            os.close(descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
