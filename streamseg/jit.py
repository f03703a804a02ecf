"""The one home of numba's compile options."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from streamseg import notices


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and keep the result on disk.

    The disk cache misses edits to other files, so a kernel calls only kernels of its own file.
    Fast-math stays off: it would let a label depend on where in a tile its pixel lies.
    """
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:  # A read-only install, and no home folder.
        with suppress(OSError, RuntimeError):  # If nothing is writable, every run compiles.
            numba.config.CACHE_DIR = _private_temporary_folder()  # type: ignore[attr-defined]
            compiled._cache = _Cache(function)
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """A part of a kernel, for hot loops: it allocates nothing, so it counts no references."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(forceinline=True, error_model="numpy", **options)(function)


def aligned_zeros(size: int, dtype: Any) -> np.ndarray:
    """Scratch that starts on a cache line, so that no vector straddles two."""
    spare = np.zeros(size + 64, dtype)
    return spare[-spare.ctypes.data % 64 // spare.itemsize :][:size]


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba's own would first import its whole compiler and SciPy: half a second and 40 MB.
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # A torn file, or one that an older version left: compile again.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # Neither a full disk nor a bad index may fail the job.
            super().save_overload(sig, data)


class _Compilations(event.Listener):
    def on_start(self, started: event.Event) -> None:
        notices.compiling()

    def on_end(self, ended: event.Event) -> None:
        pass


def _private_temporary_folder() -> str:
    folder = os.path.join(tempfile.gettempdir(), f"streamseg-kernels-{os.getuid()}")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    if os.lstat(folder).st_uid != os.getuid():  # Never load code that another user wrote.
        raise PermissionError(folder)
    return folder


event.register("numba:compile", _Compilations())
