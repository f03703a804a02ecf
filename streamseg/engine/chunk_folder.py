"""A folder with a file for each tile, as Zarr has it. The workers write those files."""

from __future__ import annotations

import itertools
import os
from collections.abc import Mapping
from functools import partial

from streamseg.engine.job import Job
from streamseg.engine.pace import Work
from streamseg.engine.runners import stop_if_cancelled
from streamseg.errors import OutputError
from streamseg.store.destination import SHORT, flush
from streamseg.store.paths import StorePath, overlapped
from streamseg.store.receipts import NO_FILES, Fingerprint, text_digest
from streamseg.store.tiles import TileStore

RUN = 256  # files in a task


def write_chunk_folder(
    job: Job, stores: Mapping[str, TileStore], closing: Mapping[str, bytes], target: StorePath
) -> Fingerprint:
    """Write each store's tiles as NAME/ROW/COLUMN, and then the `closing` files, in their order.

    Remote storage cannot rename, so there the target is the output itself. A rerun keeps the tiles
    that have arrived. The fingerprint is that of a local target, which is also flushed.
    """
    is_resumed = _prepare(job, stores, target)
    done, total, fingerprint = 0, sum(store.grid.size for store in stores.values()), NO_FILES
    pixels = max(store.header.area for store in stores.values())

    def take(outcome: tuple[int, Fingerprint]) -> None:
        nonlocal done, fingerprint
        done, fingerprint = done + outcome[0], fingerprint.joined(outcome[1])
        job.progress("writing", pixels * done // total, pixels)

    job.progress("writing", 0, pixels)
    for name, store in stores.items():
        task, tiles = partial(_copy_tiles, store, target, name, is_resumed), store.grid.size
        job.runner.map_runs(task, range(tiles), take, Work(tiles, RUN))
    for name, content in closing.items():
        fingerprint = fingerprint.joined(_put(target, {name: content}))
    return fingerprint


def _prepare(job: Job, stores: Mapping[str, TileStore], target: StorePath) -> bool:
    """Empty the target, unless it holds only what this job began to copy from these stores."""
    if target.is_local:  # A draft, which starts empty.
        os.makedirs(target.path)
        return False
    mark, layout = f"copying-{text_digest(target.path)[:SHORT]}", [s.name for s in stores.values()]
    if job.folder.load(mark) == layout:
        return True
    (job.folder / mark).remove()
    target.remove()
    job.folder.save(mark, layout)
    return False


def _copy_tiles(
    store: TileStore, target: StorePath, name: str, is_resumed: bool, numbers: list[int]
) -> tuple[int, Fingerprint]:
    if target.is_local and not os.path.isdir(target.path):
        raise OutputError(f"a worker cannot see {target.path}: put the output on shared storage")
    columns, fingerprint = store.grid.columns, NO_FILES
    lacking = _lacking(store, target / name, numbers) if is_resumed else numbers
    paths = (f"{name}/{number // columns}/{number % columns}" for number in lacking)
    for contents in store.encoded(lacking):
        stop_if_cancelled()
        files = dict(zip(itertools.islice(paths, len(contents)), contents, strict=True))
        fingerprint = fingerprint.joined(_put(target, files))
    return len(numbers), fingerprint


def _lacking(store: TileStore, folder: StorePath, numbers: list[int]) -> list[int]:
    columns, lacking = store.grid.columns, []
    for row, in_row in itertools.groupby(numbers, lambda number: number // columns):
        sizes = (folder / str(row)).sizes()
        lacking += [n for n in in_row if sizes.get(str(n % columns)) != store.encoded_size(n)]
    return lacking


def _put(target: StorePath, files: Mapping[str, bytes]) -> Fingerprint:
    overlapped(lambda file: target.write(*file), list(files.items()), target.requests)
    if not target.is_local:
        return NO_FILES
    paths = [os.path.join(target.path, *name.split("/")) for name in files]
    for path in paths:
        flush(path)
    return Fingerprint.of_part(target.path, paths)
