"""What runs tasks: Dask on local threads, or else a cluster."""

from __future__ import annotations

import sys
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from streamseg.engine.cluster import Cluster
from streamseg.engine.pace import Work, batched, even_runs
from streamseg.errors import UsageError, option

T = TypeVar("T")
R = TypeVar("R")
GRAPH_TASKS = 512  # A graph costs memory for each task, so a long pass is many graphs.


class Runner(Protocol):
    @property
    def workers(self) -> int: ...

    def run(
        self, tasks: Iterable[Callable[[], R]], take: Callable[[R], None], ahead: int = 2
    ) -> None:
        """Run the tasks, and give their results to `take` one at a time, in order.

        For each worker, at most `ahead` results are being made or waiting.
        """

    def map(
        self,
        function: Callable[[T], R],
        items: Iterable[T],
        take: Callable[[R], None],
        ahead: int = 2,
    ) -> None:
        """`run`, with a task for each item. A cluster's workers get `function` only once."""

    def map_runs(
        self,
        function: Callable[[list[T]], R],
        items: Iterable[T],
        take: Callable[[R], None],
        work: Work,
    ) -> None:
        """`map`, with a task for each run of items. The runner chooses their lengths."""


class _Cancelled(BaseException):
    pass


_this_thread = threading.local()


def stop_if_cancelled(*_: object) -> None:
    """For long tasks to call now and then, so that a failed or stopped run ends promptly."""
    runner = getattr(_this_thread, "runner", None)
    while runner:
        if runner.is_cancelled:
            raise _Cancelled
        runner = runner.outer


class Threads:
    """Dask's local scheduler. When `run` returns or raises, no task is still running."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.is_cancelled = False
        self.outer = getattr(_this_thread, "runner", None)  # whose task this is, if any

    def run(
        self, tasks: Iterable[Callable[[], R]], take: Callable[[R], None], ahead: int = 2
    ) -> None:
        from dask.local import get_async, get_sync

        self.is_cancelled = False
        with ThreadPoolExecutor(self.workers, "streamseg", self._join) as pool:
            try:
                for batch in batched(tasks, GRAPH_TASKS):
                    if min(self.workers, len(batch)) == 1:  # No thread is worth starting.
                        graph = _InOrder(batch, take).graph(window=1)
                        get_sync(graph, list(graph), chunksize=1)
                    else:
                        # Dask queues every task that is ready, so no thread waits to be given one.
                        graph = _InOrder(batch, take).graph(ahead * self.workers)
                        get_async(pool.submit, len(batch), graph, list(graph), chunksize=1)
            except BaseException:
                self.is_cancelled = True
                raise

    def map(
        self,
        function: Callable[[T], R],
        items: Iterable[T],
        take: Callable[[R], None],
        ahead: int = 2,
    ) -> None:
        self.run((partial(function, item) for item in items), take, ahead)

    def map_runs(
        self,
        function: Callable[[list[T]], R],
        items: Iterable[T],
        take: Callable[[R], None],
        work: Work,
    ) -> None:
        self.map(function, even_runs(items, work, self.workers), take)

    def _join(self) -> None:
        _this_thread.runner = self


class _InOrder(Generic[R]):
    """Tasks whose results are taken in order, by whichever thread completes the next one due."""

    def __init__(self, tasks: Sequence[Callable[[], R]], take: Callable[[R], None]) -> None:
        self._tasks, self._take = tasks, take
        self._waiting: dict[int, R] = {}
        self._due, self._lock = 0, threading.Lock()

    def graph(self, window: int) -> dict[Any, Any]:
        """A task depends on all that are `window` or more before it, which bounds the results."""
        from dask.task_spec import Task, TaskRef

        # A registered cache would take another graph's results for those of the same key.
        name = f"streamseg-{uuid.uuid4().hex}"
        # Of the tasks that are ready, Dask starts the one with the greatest key first.
        keys = [f"{name}-{left:03}" for left in range(len(self._tasks), 0, -1)]
        graph = {}
        for number, key in enumerate(keys):
            before = keys[: max(0, number + 1 - window)][-window:]
            graph[key] = Task(key, self._do, number, *map(TaskRef, before))
        return graph

    def _do(self, number: int, *_: None) -> None:
        stop_if_cancelled()
        self._waiting[number] = self._tasks[number]()
        with self._lock:
            while self._due in self._waiting:
                self._take(self._waiting.pop(self._due))
                self._due += 1


@contextmanager
def connect(scheduler: str | None) -> Iterator[Cluster | None]:
    """The cluster at an address, else that of the active `Client`, else None."""
    if scheduler is None:
        client = _active_client()
        yield Cluster(client) if client else None
        return
    try:
        from distributed import Client
    except ImportError:
        raise UsageError(f"{option('scheduler')} needs streamseg's `distributed` extra") from None
    try:
        client = Client(scheduler, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from error
    with client:
        yield Cluster(client)


def _active_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    from distributed import default_client
    from distributed.worker import thread_state

    try:  # Inside a worker's task, waiting for other tasks could deadlock.
        return None if hasattr(thread_state, "key") else default_client()
    except ValueError:
        return None
