"""The one home of numba's compile options."""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import event

from streamseg import notices
from streamseg.kernel_cache import KernelCache


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and keep the result on disk.

    Fast-math stays off: it would let a label depend on where in a tile its pixel lies.
    """
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    compiled._cache = KernelCache(function)
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """A part of a kernel, for hot loops: it allocates nothing, so it counts no references."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(forceinline=True, error_model="numpy", **options)(function)


def aligned_empty(size: int, dtype: Any) -> np.ndarray:
    """Scratch that starts on a cache line, so that no vector straddles two."""
    spare = np.empty(size + 64, dtype)
    return spare[-spare.ctypes.data % 64 // spare.itemsize :][:size]


def aligned_zeros(size: int, dtype: Any) -> np.ndarray:
    scratch = aligned_empty(size, dtype)
    scratch[:] = 0
    return scratch


class _Compilations(event.Listener):
    def on_start(self, started: event.Event) -> None:
        notices.compiling()

    def on_end(self, ended: event.Event) -> None:
        if isinstance(ended.data["dispatcher"]._cache, KernelCache):
            gc.collect()  # The compiler leaves tens of megabytes in cycles.
        notices.compiled()


event.register("numba:compile", _Compilations())
