"""Runs tasks on a dask.distributed cluster.

Everything travels as bytes. Unpickling a source opens its file, which the scheduler would otherwise
do for every task, and a worker would do in the thread that answers the scheduler.
"""

from __future__ import annotations

import operator
import pickle
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

from streamseg.engine.machine import tame_allocator
from streamseg.engine.pace import Pace, Work
from streamseg.errors import StreamsegError, options_are_flags, spell_options_as_flags

T = TypeVar("T")
R = TypeVar("R")
RECOUNT_SECONDS = 0.5  # how soon new workers are noticed
PIECE_BYTES = 1 << 22  # The scheduler holds a copy of one for each worker that is fetching it.
LINGER_SECONDS = 5  # that an idle worker keeps a function, with its open files and caches


class _Posted(NamedTuple):
    """Where a pickled function lies among the scheduler's metadata."""

    name: str
    pieces: int


class Cluster:
    """A `Runner`. Workers may join at any time, and a task whose worker dies is run again."""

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
        self.map(operator.call, tasks, take, ahead)

    def map(
        self,
        function: Callable[[T], R],
        items: Iterable[T],
        take: Callable[[R], None],
        ahead: int = 2,
    ) -> None:
        self._timed_map(function, items, lambda result, _: take(result), ahead)

    def map_runs(
        self,
        function: Callable[[list[T]], R],
        items: Iterable[T],
        take: Callable[[R], None],
        work: Work,
    ) -> None:
        pace, remaining, lengths = Pace(work), iter(items), deque[int]()

        def runs() -> Iterator[list[T]]:
            while round_ := list(pace.next_round(remaining, self.workers)):
                lengths.extend(map(len, round_))
                yield from round_

        def take_timed(result: R, seconds: float) -> None:
            pace.note(lengths.popleft(), seconds)
            take(result)

        self._timed_map(function, runs(), take_timed, ahead=2)

    def _timed_map(
        self,
        function: Callable[[T], R],
        items: Iterable[T],
        take: Callable[[R, float], None],
        ahead: int,
    ) -> None:
        remaining, running = map(_pickled, items), deque[Any]()
        with _failures_in_words(), self._posted(function) as posted:
            submit = partial(
                self._client.submit, _on_worker, *posted, options_are_flags(), pure=False
            )
            try:
                while True:
                    while len(running) < ahead * self.workers and (item := next(remaining, None)):
                        running.append(submit(item))
                    if not running:
                        return
                    if _ends_soon(running[0]):
                        take(*running.popleft().result())
            finally:
                if running and self._client.status == "running":
                    self._client.cancel(list(running))

    @contextmanager
    def _posted(self, function: object) -> Iterator[_Posted]:
        """Leave a function with the scheduler. Each worker fetches it once."""
        name, content = f"streamseg-{uuid.uuid4().hex}", _pickled(function)
        starts = range(0, len(content), PIECE_BYTES)
        try:
            for piece, start in enumerate(starts):
                self._client.set_metadata([name, piece], content[start : start + PIECE_BYTES])
            del content
            yield _Posted(name, len(starts))
        finally:
            if self._client.status == "running":
                self._client.set_metadata(name, None)

    def _thread_counts(self) -> list[int]:
        if time.monotonic() >= self._counted + RECOUNT_SECONDS:
            self._threads = list(self._client.nthreads().values()) or self._threads
            self._counted = time.monotonic()
        return self._threads


@contextmanager
def _failures_in_words() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except (KilledWorker, CommClosedError, CancelledError) as error:
        cause = " ".join(str(error).split())[:200]
        raise StreamsegError(f"the cluster failed; run again to continue: {cause}") from error


def _pickled(value: object) -> bytes:
    from distributed.protocol.pickle import dumps  # It also takes what a script has defined.

    return bytes(dumps(value))


def _ends_soon(future: Any) -> bool:
    if not future.done():
        with suppress(TimeoutError):
            future.exception(RECOUNT_SECONDS)
    return bool(future.done())


class _Kept(NamedTuple):
    name: str
    function: Callable[[Any], Any]
    since: float


_kept: dict[int, _Kept] = {}  # by thread, since the plan gives each thread its own caches


def _on_worker(name: str, pieces: int, as_flags: bool, item: bytes) -> tuple[Any, float]:
    spell_options_as_flags(as_flags)
    tame_allocator()
    try:
        with _fetched(_Posted(name, pieces)) as function:
            started = time.perf_counter()
            return function(pickle.loads(item)), time.perf_counter() - started
    except StreamsegError as error:
        # Dask pickles an error with its causes, and sends a bare Exception if one cannot be.
        failure = type(error)(*error.args)
    raise failure


@contextmanager
def _fetched(posted: _Posted) -> Iterator[Callable[[Any], Any]]:
    from distributed import get_worker
    from distributed.utils import sync

    worker, thread = get_worker(), threading.get_ident()
    if (kept := _kept.pop(thread, None)) and kept.name == posted.name:
        function = kept.function
    else:
        del kept  # The budget has no room for both.
        get = partial(sync, worker.loop, worker.scheduler.get_metadata)
        function = pickle.loads(b"".join(get(keys=[posted.name, n]) for n in range(posted.pieces)))
    yield function
    _kept[thread] = _Kept(posted.name, function, now := time.monotonic())
    worker.loop.add_callback(worker.loop.call_later, LINGER_SECONDS, _forget, thread, now)


def _forget(thread: int, since: float) -> None:
    if (kept := _kept.get(thread)) and kept.since == since:
        _kept.pop(thread, None)
