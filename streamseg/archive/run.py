"""Runs a folder: small pages side by side, and then each large one with the whole budget."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from streamseg.archive.mirror import Item, Mirror
from streamseg.archive.worker import Attempt, PageWorker
from streamseg.engine.machine import peak_memory
from streamseg.engine.plan import LEAST_JOB_BYTES, LISTED_BYTES
from streamseg.engine.resources import Resources
from streamseg.engine.runners import Runner, Threads, stop_if_cancelled
from streamseg.errors import BudgetError, InputError, UsageError
from streamseg.locations import Location
from streamseg.manifest import Manifest, Place, Row, current_places
from streamseg.methods.base import Method, Model
from streamseg.outputs.workspace import digest
from streamseg.pipelines.labelling import Pipeline
from streamseg.sources import open_source

PAGES_AHEAD = 8  # for each worker, so that one slow page does not leave the others idle


@dataclass
class FolderResult:
    """What a run over a folder did. The manifest has a row for every page."""

    output: str
    manifest: str
    done: int = 0
    skipped: int = 0  # files that an earlier run had finished
    flagged: int = 0
    failures: list[str] = field(default_factory=list)  # one message for each
    seconds: float = 0.0
    peak_memory: int | None = None  # bytes that this process has held at most

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"failed": len(self.failures)}


def run_folder(pipeline: Pipeline, root: Location, results: Location | None) -> FolderResult:
    options = pipeline.options
    if results is None:
        raise UsageError(f"{root} is a folder, so it needs an output folder")
    if options.save_model:
        raise UsageError("each page of a folder learns its own model: use `fit` to learn one")
    mirror = Mirror(root, results, options, pipeline.settings())
    try:
        pipeline.resources.check_fits_a_page()
    except BudgetError:
        _refuse_by_first_page(pipeline, mirror)
        raise
    mirror.prepare()
    return _FolderRun(pipeline, mirror).finish()


def _refuse_by_first_page(pipeline: Pipeline, mirror: Mirror) -> None:
    """Name a budget that does for a real page, since the least for any job would not."""
    items, options = list(mirror.items(lambda *_: None)), pipeline.options
    left = pipeline.resources.less(len(items) * LISTED_BYTES + LEAST_JOB_BYTES)
    for item in items:
        path = Path(mirror.root, item.input)
        with (
            suppress(InputError),
            open_source(path, page=options.page or 1, select=options.select) as source,
        ):
            replace(pipeline, resources=left).check(source)


class _FolderRun:
    def __init__(self, pipeline: Pipeline, mirror: Mirror) -> None:
        self._mirror, self._options = mirror, pipeline.options
        self._manifest = Manifest(Path(mirror.results), self._options.shard_pair)
        self._result = FolderResult(mirror.results, str(self._manifest.path))
        quiet = replace(self._options, progress=None, on_page=None)
        name = _model_name(pipeline.method)
        self._worker = PageWorker(
            mirror, pipeline.method, quiet, pipeline.resources, name, alone=True
        )
        self._handled = self._total = 0

    def finish(self) -> FolderResult:
        started = time.perf_counter()
        with self._manifest.held():
            waiting, files = self._find_work()
            self._total = len(waiting)
            whole = self._worker.resources.less(files * LISTED_BYTES)
            large: list[Item] = []
            while waiting:
                waiting = self._side_by_side(waiting, whole, large)
            progress = self._options.progress and self._keep_count
            options = replace(self._worker.options, progress=progress)
            for item in large:
                row = replace(self._worker, resources=whole, options=options)(item).row
                assert row
                self._record(row)
        self._result.seconds = round(time.perf_counter() - started, 3)
        self._result.peak_memory = peak_memory()
        return self._result

    def _find_work(self) -> tuple[list[Item], int]:
        def unreadable(item: Item, error: InputError) -> None:
            places.pop(item.input, None)
            self._record(self._worker.failure(item, str(error)))

        since = self._manifest.redoing_since(time.time()) if self._options.overwrite else 0.0
        places = current_places(self._mirror.results)
        waiting: list[Item] = []
        files = rows = len(places)
        for item in self._mirror.items(unreadable):
            remaining = self._mirror.remaining(item, places.pop(item.input, []), since)
            self._result.skipped += not remaining
            waiting += remaining
            files += 1
        if files == rows and not self._options.shard and not self._result.failures:
            raise InputError(f"{self._mirror.root} holds no images")
        # What is left was not found. Results stay, but a file that is gone no longer fails.
        self._manifest.forget(name for name, left in places.items() if not _has_results(left))
        return waiting, max(rows, files - rows)

    def _side_by_side(
        self, items: Sequence[Item], whole: Resources, large: list[Item]
    ) -> list[Item]:
        """Label what fits a share of the budget. Returns the pages of files that have several."""
        slots, share = whole.side_by_side(len(items))
        runner: Runner = whole.cluster or Threads(slots)
        options = self._worker.options
        if isinstance(runner, Threads):
            options = replace(options, progress=stop_if_cancelled)
        worker = replace(self._worker, resources=share, options=options, alone=False)
        pages: list[Item] = []

        def take(attempt: Attempt) -> None:
            if attempt.row:
                self._record(attempt.row)
            elif attempt.too_large:
                large.append(attempt.too_large)
            else:
                pages.extend(attempt.pages)
                self._total += len(attempt.pages) - 1

        self._keep_count()
        runner.run((partial(worker, item) for item in items), take, PAGES_AHEAD * runner.workers)
        return pages

    def _record(self, row: Row) -> None:
        row["finished"] = time.time()
        self._manifest.append(row)
        self._handled += 1
        if row["error"]:
            self._result.failures.append(row["error"])
        else:
            self._result.done += 1
            self._result.flagged += bool(row["flags"])
        if self._options.on_page:
            self._options.on_page(row)
        self._keep_count()

    def _keep_count(self, *_: object) -> None:
        if self._options.progress:
            self._options.progress("pages", self._handled, max(self._total, self._handled))


def _has_results(places: list[Place]) -> bool:
    return any(place.output for place in places)


def _model_name(method: Method | Model) -> str:
    """The method, and for a saved model enough of a hash to tell it from an edited one."""
    if isinstance(method, Model):
        return f"{method.method.name} {digest(method.as_text())[:8]}"
    return method.name
