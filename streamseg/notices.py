"""Lets the command line say that kernels are being compiled, without importing numba."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

_waiting: list[Callable[[], None]] = []


@contextmanager
def on_compiling(tell: Callable[[], None]) -> Iterator[None]:
    """Call `tell` once, if a kernel is compiled inside this block."""
    _waiting.append(tell)
    try:
        yield
    finally:
        _waiting.clear()


def compiling() -> None:
    while _waiting:
        _waiting.pop()()
