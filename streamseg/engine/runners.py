"""Runs tasks on Dask: on local threads, or on a cluster."""

from __future__ import annotations

import itertools
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, Generic, Protocol, TypeVar

from streamseg.engine.machine import tame_allocator
from streamseg.errors import (
    StreamsegError,
    UsageError,
    option,
    options_are_flags,
    spell_options_as_flags,
)

R = TypeVar("R")
GRAPH_TASKS = 512  # A graph costs memory for each task, so a long pass is many graphs.
RECOUNT_SECONDS = 0.5  # how soon a cluster's new workers are noticed


class Runner(Protocol):
    @property
    def workers(self) -> int: ...

    def run(
        self, tasks: Iterable[Callable[[], R]], take: Callable[[R], None], ahead: int = 2
    ) -> None:
        """Run the tasks, and give their results to `take` one at a time, in order.

        For each worker, at most `ahead` results are being made or waiting.
        """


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

        remaining, self.is_cancelled = iter(tasks), False
        with ThreadPoolExecutor(self.workers, "streamseg", self._join) as pool:
            try:
                while batch := list(itertools.islice(remaining, GRAPH_TASKS)):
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


class Cluster:
    """A dask.distributed cluster. Workers may join it at any time, and a task whose worker dies
    is run again on another."""

    def __init__(self, client: Any) -> None:
        self._client, self._threads, self._counted = client, [1], -RECOUNT_SECONDS
        client.wait_for_workers(1)

    @property
    def workers(self) -> int:
        return sum(self._thread_counts())

    @property
    def threads_per_process(self) -> int:
        return max(self._thread_counts())

    def run(
        self, tasks: Iterable[Callable[[], R]], take: Callable[[R], None], ahead: int = 2
    ) -> None:
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        remaining, running = iter(tasks), deque[Any]()
        try:
            while True:
                room = max(0, ahead * self.workers - len(running))
                for task in itertools.islice(remaining, room):
                    running.append(
                        self._client.submit(_on_worker, task, options_are_flags(), pure=False)
                    )
                if not running:
                    return
                if _ends_soon(running[0]):
                    take(running.popleft().result())
        except (KilledWorker, CommClosedError, CancelledError) as error:
            cause = " ".join(str(error).split())[:200]
            raise StreamsegError(f"the cluster failed; run again to continue: {cause}") from error
        finally:
            if running and self._client.status == "running":
                self._client.cancel(list(running))

    def _thread_counts(self) -> list[int]:
        if time.monotonic() >= self._counted + RECOUNT_SECONDS:
            self._threads = list(self._client.nthreads().values()) or self._threads
            self._counted = time.monotonic()
        return self._threads


def _ends_soon(future: Any) -> bool:
    with suppress(TimeoutError):
        future.exception(RECOUNT_SECONDS)
    return bool(future.done())


def _on_worker(task: Callable[[], R], as_flags: bool) -> R:
    spell_options_as_flags(as_flags)
    tame_allocator()
    try:
        return task()
    except StreamsegError as error:
        # Dask pickles an error with its causes, and sends a bare Exception if one cannot be.
        failure = type(error)(*error.args)
    raise failure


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
