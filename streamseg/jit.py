"""The one home of numba's compile options."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

from streamseg import notices


class _Compilations(event.Listener):
    def on_start(self, started: event.Event) -> None:
        notices.compiling()

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Compilations())


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and keep the result on disk.

    The disk cache misses edits to other files, so a kernel calls only kernels of its own file.
    Fast-math stays off: it would let a label depend on where in a tile its pixel lies.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # A read-only install, and no home folder.
        _cache_in_temporary_folder(compiled)
    return compiled


def _cache_in_temporary_folder(compiled: Any) -> None:
    try:
        folder = os.path.join(tempfile.gettempdir(), f"streamseg-kernels-{os.getuid()}")
        os.makedirs(folder, mode=0o700, exist_ok=True)
        if os.lstat(folder).st_uid == os.getuid():  # Never load code that another user wrote.
            numba.config.CACHE_DIR = folder  # type: ignore[attr-defined]
            compiled.enable_caching()
    except (OSError, RuntimeError):
        pass  # Nothing is writable: compile in every run.


def inlined(function: Callable[..., Any]) -> Any:
    """A part of a kernel, for hot loops: it allocates nothing, so it counts no references."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(forceinline=True, error_model="numpy", **options)(function)
