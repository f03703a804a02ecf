"""Settings of the whole process that a library needs while it works for us.

Each is changed when the first thread needs it and restored when the last is done, so the program
that calls streamseg finds its own settings as it left them.
"""

from __future__ import annotations

import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial


class Shared:
    """A context that any number of threads may be in, entered once for them all."""

    def __init__(self, context: Callable[[], AbstractContextManager[object]]) -> None:
        self._context, self._stack = context, ExitStack()
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._stack.enter_context(self._context())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._stack.close()


@contextmanager
def listening(library: str, handler: logging.Handler) -> Iterator[None]:
    """Give a library's warnings to `handler`, which also keeps them off standard error."""
    logger = logging.getLogger(library)
    level, propagate = logger.level, logger.propagate
    if is_silenced := logger.getEffectiveLevel() > logging.WARNING:
        logger.setLevel(logging.WARNING)
        logger.propagate = False
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        if is_silenced:
            logger.setLevel(level)
            logger.propagate = propagate


@contextmanager
def ignoring(category: type[Warning]) -> Iterator[None]:
    """`catch_warnings` would also undo the filters that other threads add meanwhile."""
    filters: list = warnings.filters  # type: ignore[assignment]
    filters.insert(0, ours := ("ignore", None, category, None, 0))
    try:
        yield
    finally:
        with suppress(ValueError):
            filters.remove(ours)


# What tifffile would log about damage is checked for and raised instead.
QUIET_TIFFFILE = Shared(partial(listening, "tifffile", logging.NullHandler()))
QUIET_PYPDF = Shared(partial(listening, "pypdf", logging.NullHandler()))
