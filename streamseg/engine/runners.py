"""Runs tasks on Dask: on local threads, or on a cluster."""

from __future__ import annotations

import itertools
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol, TypeVar

from streamseg.engine.machine import tame_allocator
from streamseg.errors import StreamsegError, UsageError

R = TypeVar("R")
GRAPH_TASKS = 512  # A graph costs memory for each task, so a long pass is many graphs.


class Runner(Protocol):
    workers: int

    def run(
        self, tasks: Iterable[Callable[[], R]], take: Callable[[R], None], window: int = 0
    ) -> None:
        """Run the tasks, and give their results to `take` one at a time, in order.

        At most `window` results are being made or waiting; by default, twice the workers.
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
    """Dask's threaded scheduler. When `run` returns or raises, no task is still running."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.is_cancelled = False
        self.outer = getattr(_this_thread, "runner", None)  # whose task this is, if any

    def run(
        self, tasks: Iterable[Callable[[], R]], take: Callable[[R], None], window: int = 0
    ) -> None:
        remaining, self.is_cancelled = iter(tasks), False
        while batch := list(itertools.islice(remaining, GRAPH_TASKS if self.workers > 1 else 1)):
            if len(batch) == 1:
                take(batch[0]())
            else:
                self._run_graph(batch, take, window or 2 * self.workers)

    def _run_graph(
        self, tasks: Sequence[Callable[[], R]], take: Callable[[R], None], window: int
    ) -> None:
        """Dask's threads only queue the tasks, for a crew that goes straight from one to the next.

        Left to itself, Dask would start the newest task in the window and stall on the oldest.
        And a thread that is woken for a task often waits for a busy core while another is idle.
        """
        from dask.threaded import get

        def in_turn(task: Callable[[], R]) -> R:
            return crew.submit(self._as_member, task).result()

        graph = _chained([partial(in_turn, task) for task in tasks], take, window)
        threads = window + 1 if window < len(tasks) else 2 * self.workers
        with (
            ThreadPoolExecutor(self.workers, "streamseg") as crew,
            ThreadPoolExecutor(threads, "streamseg-dask") as pool,
        ):
            try:
                get(graph, ("take", len(tasks) - 1), pool=pool)
            except BaseException:
                self.is_cancelled = True
                raise

    def _as_member(self, task: Callable[[], R]) -> R:
        _this_thread.runner = self
        stop_if_cancelled()
        return task()


def _chained(tasks: Sequence[Callable[[], R]], take: Callable[[R], None], window: int) -> dict:
    """A graph whose edges keep the results in order and bound how many exist."""
    from dask.task_spec import Task, TaskRef

    def work(number: int, *_: None) -> R:
        return tasks[number]()

    def deliver(result: R, *_: None) -> None:
        take(result)

    def after(number: int) -> list[TaskRef]:
        return [TaskRef(("take", number))] if number >= 0 else []

    nodes = []
    for number in range(len(tasks)):
        made = Task(("work", number), work, number, *after(number - window))
        nodes += [made, Task(("take", number), deliver, TaskRef(made.key), *after(number - 1))]
    return {node.key: node for node in nodes}


class Cluster:
    """A dask.distributed cluster. A task whose worker dies is run again on another."""

    def __init__(self, client: Any) -> None:
        self._client = client
        client.wait_for_workers(1)
        threads = client.nthreads().values()
        self.workers = sum(threads)
        self.threads_per_process = max(threads)

    def run(
        self, tasks: Iterable[Callable[[], R]], take: Callable[[R], None], window: int = 0
    ) -> None:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        running: deque[Any] = deque()
        try:
            for task in tasks:
                if len(running) >= (window or 2 * self.workers):
                    take(running.popleft().result())
                running.append(self._client.submit(_on_worker, task, pure=False))
            while running:
                take(running.popleft().result())
        except (KilledWorker, CommClosedError, CancelledError) as error:
            cause = " ".join(str(error).split())[:200]
            raise StreamsegError(f"the cluster failed; run again to continue: {cause}") from error
        finally:
            if running and self._client.status == "running":
                self._client.cancel(list(running))


def _on_worker(task: Callable[[], R]) -> R:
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
        raise UsageError("--scheduler needs streamseg's `distributed` extra") from None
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
