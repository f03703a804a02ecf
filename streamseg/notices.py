"""Lets the command line know when kernels are being compiled, without importing numba."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_waiting: list[Callable[[], None]] = []
_begun: list[float] = []  # numba compiles in one thread at a time, but one kernel inside another.
_spent = [0.0]


@contextmanager
def on_compiling(tell: Callable[[], None]) -> Iterator[None]:
    """Call `tell` once, if a kernel is compiled inside this block."""
    _waiting.append(tell)
    try:
        yield
    finally:
        _waiting.clear()


def compiling() -> None:
    _begun.append(time.monotonic())
    while _waiting:
        _waiting.pop()()


def compiled() -> None:
    if len(_begun) == 1:
        _spent[0] += time.monotonic() - _begun[0]
    _begun.pop()


def working_time() -> float:
    """A clock, in seconds, that stands still while a kernel is compiled."""
    return min(_begun, default=time.monotonic()) - _spent[0]
