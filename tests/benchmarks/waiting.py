"""Storage that waits, and a cluster of many workers on one small machine."""

import asyncio
import logging
import multiprocessing
import os
import signal
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import dask
import fsspec
from distributed import Client, Scheduler, Worker
from fsspec.implementations.local import LocalFileSystem

from streamseg.readers.files import File

FORK = multiprocessing.get_context("fork")
PIXEL_BYTES = 1 << 19  # A read of an input that is longer than this is one of pixels.
DELETED_AT_ONCE = 1000  # objects, as in S3
# Seconds, which all the processes share: for a read of pixels, and for any other request.
pixel_wait, request_wait = FORK.RawValue("d"), FORK.RawValue("d")
pixel_reads = FORK.Value("q")
# Sixty-four workers that watch themselves a hundred times a second would take much of two cores.
UNWATCHED = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "1h",
}


class WaitingStore(fsspec.AbstractFileSystem):
    """Local files as an object store, at waiting://PATH. Every request sleeps first."""

    protocol = "waiting"
    root_marker = "/"
    disk = LocalFileSystem()

    def info(self, path, **_):
        time.sleep(request_wait.value)
        return self.disk.info(self._strip_protocol(path))

    def ls(self, path, detail=True, **_):
        time.sleep(request_wait.value)
        return self.disk.ls(self._strip_protocol(path), detail)

    def cat_file(self, path, start=None, end=None, **_):
        time.sleep(request_wait.value)
        return self.disk.cat_file(self._strip_protocol(path), start, end)

    def pipe_file(self, path, value, **_):
        time.sleep(request_wait.value)
        (path := Path(self._strip_protocol(path))).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(value)

    def rm(self, paths, **_):
        time.sleep(request_wait.value * (1 + len(paths) // DELETED_AT_ONCE))
        for path in paths:
            os.remove(path)
        with suppress(OSError):  # An object store has no empty folders.
            os.removedirs(os.path.dirname(paths[0]))


def wait_for_pixels():
    """Make each read of an input's pixels take `pixel_wait`, whether it is local or remote."""
    read = File.read

    def waited(file, offset, count):
        if count > PIXEL_BYTES:
            time.sleep(max(0, pixel_wait.value - request_wait.value * ("://" in file.name)))
            with pixel_reads.get_lock():
                pixel_reads.value += 1
        return read(file, offset, count)

    File.read = waited
    fsspec.register_implementation(WaitingStore.protocol, WaitingStore)


def _serve(make, addresses):
    async def main():
        async with make() as server:
            addresses.put(server.address)
            await server.finished()

    asyncio.run(main())


@contextmanager
def cluster(workers, scratch):
    """A client, its scheduler's process and its workers'. They are forked, and so start warm."""
    addresses, processes = FORK.Queue(), []
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}

    def start(make):
        processes.append(FORK.Process(target=_serve, args=(make, addresses), daemon=True))
        processes[-1].start()

    logging.getLogger("distributed").setLevel(logging.ERROR)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that no worker is left behind.
    try:
        with dask.config.set(UNWATCHED):
            start(lambda: Scheduler(port=0, **place))
            address = addresses.get()
            settings = {"nthreads": 1, "memory_limit": 0, "local_directory": str(scratch)}
            for _ in range(workers):
                start(lambda: Worker(address, **settings, **place))
        with Client(address) as client:
            client.wait_for_workers(workers)
            yield client, processes[0], processes[1:]
    finally:
        for process in reversed(processes):
            process.kill()
            process.join()
