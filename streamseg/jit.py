"""The one home of numba's compile options."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from typing import Any

import numba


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
            numba.config.CACHE_DIR = folder
            compiled.enable_caching()
    except (OSError, RuntimeError):
        pass  # Nothing is writable: compile in every run.
