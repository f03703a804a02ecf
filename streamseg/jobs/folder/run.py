"""Runs a folder: small pages side by side, and then each large one with the whole budget."""

from __future__ import annotations

import heapq
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from streamseg.engine.machine import peak_memory
from streamseg.engine.plan import LISTED_BYTES
from streamseg.engine.resources import Need, Resources
from streamseg.errors import InputError, StreamsegError, UsageError
from streamseg.jobs import sharing
from streamseg.jobs.folder.migration import adopt
from streamseg.jobs.folder.mirror import Item, Mirror
from streamseg.jobs.folder.naming import base_of
from streamseg.jobs.folder.peers import Peers
from streamseg.jobs.folder.verdict import InputState, judge
from streamseg.jobs.folder.worker import Attempt, PageWorker, Task
from streamseg.jobs.labelling import Pipeline
from streamseg.locations import Location
from streamseg.manifest import Manifest, Place, Row, current_places, read_row
from streamseg.pages import has_images, pages_of
from streamseg.readers.files import sidecars_of
from streamseg.segmenter import NOTABLE, WORTH_A_LOOK

RISKIEST = 5  # pages that a summary names


@dataclass
class FolderResult:
    """What a run over a folder did. The manifest has a row for every page."""

    output: str
    manifest: str
    done: int = 0
    skipped: int = 0  # files that an earlier run had finished
    flagged: int = 0
    failures: list[str] = field(default_factory=list)  # one message for each
    redone: dict[str, int] = field(default_factory=dict)  # of those done, the pages for each reason
    passed_over: dict[str, int] = field(default_factory=dict)  # files that are no images, by suffix
    kept: list[str] = field(default_factory=list)  # outputs that a person has changed
    set_aside: list[str] = field(default_factory=list)  # the new names of old outputs
    riskiest: list[dict[str, Any]] = field(default_factory=list)  # of all the folder's pages
    seconds: float = 0.0
    peak_memory: int | None = None  # bytes that this process has held at most

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"failed": len(self.failures)}


def run_folder(pipeline: Pipeline, root: Location, results: Location | None) -> FolderResult:
    if results is None:
        raise UsageError(f"{root} is a folder, so it needs an output folder")
    mirror = Mirror(root, results, pipeline)
    mirror.check()
    if not pipeline.options.shard and os.access(root, os.R_OK) and not has_images(root):
        raise InputError(f"{mirror.root} holds no images")
    return _FolderRun(pipeline, mirror).finish()


def redo_one(pipeline: Pipeline, root: Location, results: Location, row: Row) -> Row:
    """Bring one page of a finished run up to date, and return its new row."""
    mirror = Mirror(root, results, pipeline)
    item = Item(row["input"], base_of(row["output"], row["page"]), row["page"], row.get("pages", 1))
    path = os.path.join(mirror.root, item.input)
    state = InputState(path, list(map(os.path.basename, sidecars_of(path))))

    def place() -> Place:
        places = current_places(results).get(item.input, [])
        if found := [place for place in places if place.page == item.page]:
            return found[0]
        raise InputError(f"{results} no longer has a result for {item.input}")

    with (manifest := Manifest.at((before := place()).manifest)).held(Peers, ends_redoing=False):
        if not before.has_receipts:
            adopt(read_row(before), mirror.targets(item), state, pipeline)
        new = PageWorker(mirror, pipeline)(Task(item, state)).row
        if not new or new["error"]:  # The old row stays, as the old result does.
            raise InputError(new["error"] if new else f"{path} now has several pages")
        manifest.append(new | {"finished": time.time()})
    return read_row(place())


def _riskiest(results: str) -> list[dict[str, Any]]:
    places = (place for own in current_places(results).values() for place in own)
    notable = (place for place in places if (place.risk or 0) >= NOTABLE)
    rows = map(read_row, heapq.nlargest(RISKIEST, notable, lambda place: place.risk or 0))
    return [
        {key: row[key] for key in ("input", "page", "output", "risk", "reasons")} for row in rows
    ]


class _FolderRun:
    def __init__(self, pipeline: Pipeline, mirror: Mirror) -> None:
        self._mirror, self._options = mirror, pipeline.options
        self._manifest = Manifest(Path(mirror.results), self._options.shard_pair)
        self._result = FolderResult(mirror.results, str(self._manifest.path))
        quiet = replace(self._options, progress=None, on_page=None)
        self._pipeline = replace(pipeline, options=quiet, review=True)
        self._handled = self._total = 0

    def finish(self) -> FolderResult:
        started = time.perf_counter()
        files, unreadable, passed_over = self._mirror.contents()
        self._check_hints(items := [item for item, _ in files])
        self._result.passed_over = dict(sorted(passed_over.items()))
        whole = self._pipeline.resources.less(len(files) * LISTED_BYTES)
        least = sharing.check_budget(items, lambda item: item.input, self._needs, whole)
        self._mirror.prepare()
        is_assessed = self._pipeline.segmenter.method.is_for_documents
        with self._manifest.held(Peers if is_assessed else None):
            waiting = self._find_work(files, unreadable)
            self._total += len(waiting)
            large: list[Task] = []
            while waiting:
                waiting = self._side_by_side(waiting, whole, least, large)
            progress = self._options.progress and self._keep_count
            worker = PageWorker(self._mirror, sharing.alone(self._pipeline, whole, progress))
            for task in large:
                self._record(worker(task))
        if is_assessed:
            self._result.riskiest = _riskiest(self._mirror.results)
        self._result.seconds = round(time.perf_counter() - started, 3)
        self._result.peak_memory = peak_memory()
        return self._result

    def _needs(self, item: Item) -> list[Need]:
        path, options = os.path.join(self._mirror.root, item.input), self._options
        with suppress(StreamsegError), options.open(path, options.page or 1) as source:
            writers = [target.writer for target in self._mirror.targets(item).values()]
            return self._pipeline.needs(source.name, source.header, writers)
        return []

    def _check_hints(self, files: Sequence[Item]) -> None:
        options = self._options
        paths = [os.path.join(self._mirror.root, item.input) for item in files]
        if (pages := len(paths)) == 1:  # Enough to tell one page from several.
            with suppress(StreamsegError):  # Its own attempt reports a bad file.
                pages = len(pages_of(paths[0], options.page, options.select))
        self._mirror.hints.check(pages, paths, is_part=bool(options.shard))

    def _find_work(
        self, files: Sequence[tuple[Item, list[str]]], unreadable: Sequence[tuple[Item, InputError]]
    ) -> list[Task]:
        since = self._manifest.redoing_since(time.time()) if self._options.overwrite else 0.0
        places, waiting = current_places(self._mirror.results), []
        for item, error in unreadable:
            places.pop(item.input, None)
            self._total += 1
            self._record(
                Attempt(PageWorker(self._mirror, self._pipeline).failure(item, str(error)))
            )
        for item, sidecars in files:
            path = os.path.join(self._mirror.root, item.input)
            state, rows = (
                InputState(path, sidecars),
                places.pop(item.input, []),
            )
            recent = (row for row in rows if row.finished >= since)
            done = frozenset(row.page for row in recent if self._is_done(item, row, state))
            if rows and len(done) == rows[0].pages:
                self._result.skipped += 1
            else:
                waiting.append(Task(item, InputState(path, sidecars), done))
        # What is left was not found. Results stay, but a file that is gone no longer fails.
        self._manifest.forget(n for n, rows in places.items() if not any(r.output for r in rows))
        return waiting

    def _is_done(self, file: Item, row: Place, state: InputState) -> bool:
        item = file._replace(page=row.page, pages=row.pages)
        if row.output != item.output:
            return False
        try:
            targets = self._mirror.targets(item)
            if not row.has_receipts:
                adopt(read_row(row), targets, state, self._pipeline)
            verdict = judge(targets, state)
        except (
            StreamsegError,
            OSError,
        ):  # The page's own attempt meets this again, and reports it.
            return False
        if is_done := not verdict.redo and verdict.about["token"] == row.output_stamp:
            self._result.kept += verdict.kept
        return is_done

    def _side_by_side(
        self, tasks: Sequence[Task], whole: Resources, least: int, large: list[Task]
    ) -> list[Task]:
        """Label what fits a share of the budget. Returns the pages of files that have several."""
        runner, shared = sharing.side_by_side(self._pipeline, whole, len(tasks), least)
        worker = PageWorker(self._mirror, shared)
        pages: list[Task] = []

        def take(attempt: Attempt) -> None:
            if attempt.row:
                self._record(attempt)
            elif attempt.too_large:
                large.append(attempt.too_large)
            else:
                pages.extend(attempt.pages)
                self._total += len(attempt.pages) - 1

        self._keep_count()
        runner.map(worker, tasks, take, sharing.PAGES_AHEAD)
        return pages

    def _record(self, attempt: Attempt) -> None:
        row, result = attempt.row, self._result
        assert row
        row["finished"] = time.time()
        self._manifest.append(row)
        self._handled += 1
        result.kept += attempt.kept
        result.set_aside += attempt.set_aside
        if row["error"]:
            result.failures.append(row["error"])
        elif attempt.was_done:
            result.skipped += row["page"] in (None, 1)
        else:
            result.done += 1
            result.flagged += bool(row["flags"]) or (row["risk"] or 0) >= WORTH_A_LOOK
        if reason := row["redone"]:
            result.redone[reason] = result.redone.get(reason, 0) + 1
        if self._options.on_page:
            self._options.on_page(row)
        self._keep_count()

    def _keep_count(self, *_: object) -> None:
        if self._options.progress:
            self._options.progress("pages", self._handled, max(self._total, self._handled))
