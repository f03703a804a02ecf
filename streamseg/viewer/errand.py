"""Work that outlasts a request. The page asks now and then how far it has come."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from streamseg.engine.tile_pass import Progress
from streamseg.viewer.pyramid import Closed

R = TypeVar("R")


class Errand(Generic[R]):
    def __init__(self, work: Callable[[Progress], R]) -> None:
        self._stage, self._share, self._is_stopped = "starting", 0.0, False
        self._outcome: list[R] = []
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    @property
    def progress(self) -> dict[str, Any]:
        return {"done": False, "stage": self._stage, "share": self._share}

    def outcome(self, seconds: float) -> R | None:
        """What the work gave or raised, or None if it goes on for longer."""
        self._thread.join(seconds)
        if self._failure:
            raise self._failure.with_traceback(None)
        return next(iter(self._outcome), None)

    def stop(self) -> None:
        self._is_stopped = True
        self._thread.join()

    def _run(self, work: Callable[[Progress], R]) -> None:
        try:
            self._outcome.append(work(self._note))
        except Exception as error:
            self._failure = error

    def _note(self, stage: str, done: int, total: int) -> None:
        if self._is_stopped:
            raise Closed("stopped")
        self._stage, self._share = stage, done / max(total, 1)
