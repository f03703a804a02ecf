"""Finishes every page in scratch, and then binds them in one pass."""

from __future__ import annotations

import heapq
import json
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from streamseg.engine.machine import peak_memory
from streamseg.engine.plan import LISTED_BYTES
from streamseg.engine.resources import Resources
from streamseg.errors import ReadError, UsageError
from streamseg.jobs import sharing
from streamseg.jobs.folder.run import RISKIEST
from streamseg.jobs.labelling import Pipeline
from streamseg.jobs.volume.contents import Leaf, contents_of
from streamseg.jobs.volume.transcripts import Transcripts, on_scan
from streamseg.jobs.volume.worker import Attempt, LeafWorker
from streamseg.locations import Location, is_url
from streamseg.pdf_options import Binding
from streamseg.readers.text.words import moved
from streamseg.segmenter import NOTABLE, Segmenter
from streamseg.store.destination import Destination
from streamseg.store.paths import StorePath
from streamseg.store.workspace import Workspace
from streamseg.text import counted
from streamseg.version import __version__
from streamseg.writers.pdf import page_file, tesseract
from streamseg.writers.pdf.document import Document
from streamseg.writers.pdf.layer import Layer
from streamseg.writers.pdf.page import PdfPageWriter

PAGES = "pages"  # the stage whose progress is counted in pages


@dataclass
class Volume:
    """What `pdf` wrote."""

    output: str
    pages: int
    done_before: int = 0  # pages that an earlier run had finished
    bytes: int = 0
    words: int = 0
    flags: dict[str, list[int]] = field(default_factory=dict)  # the pages, from 1, that have each
    riskiest: list[dict[str, Any]] = field(default_factory=list)  # pages, as for a folder
    passed_over: dict[str, int] = field(default_factory=dict)  # files that are no images, by suffix
    seconds: float = 0.0
    peak_memory: int | None = None  # bytes that this process has held at most

    def note(self, number: int, leaf: Leaf, outline: page_file.Outline) -> None:
        """Whatever a person should know of a page. `number` is its place in the volume."""
        for flag in outline.flags:
            self.flags.setdefault(flag, []).append(number)
        if outline.risk >= NOTABLE:
            row = {"input": leaf.name, "page": leaf.number, "number": number, "risk": outline.risk}
            self.riskiest.append(row | {"reasons": json.loads(outline.reasons)})
            self.riskiest = heapq.nlargest(RISKIEST, self.riskiest, lambda row: row["risk"])

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


class PagesFailed(ReadError):
    """There is no PDF, since it would lack pages. As after a failed read, the work is kept."""

    def __init__(self, summary: str, failures: Sequence[str] = ()) -> None:
        super().__init__(summary, failures)
        self.summary, self.failures = summary, list(failures)

    def __str__(self) -> str:
        return "\n".join([*self.failures, self.summary])


def bind(inputs: Sequence[Any], output: Location, segmenter: Segmenter, options: Binding) -> Volume:
    started, location = time.perf_counter(), os.fspath(output)
    if is_url(location) or not location.lower().endswith(".pdf"):
        raise UsageError(f"{location}: the output must be a local file that ends in .pdf")
    if options.ocr is not None:
        tesseract.check(options.ocr)
    leaves, failures, passed_over = contents_of(inputs, location, options)
    images = list({leaf.key[0]: leaf.image for leaf in leaves}.values())
    volume = Volume(location, len(leaves), passed_over=dict(sorted(passed_over.items())))
    workspace = Workspace(
        destination := Destination(location, images), __version__, options.overwrite, images
    )
    book, transcripts = workspace.output(destination), None
    if options.hocr and failures:  # Its pages cannot be paired with theirs.
        raise _failed(location, failures)
    if options.hocr:
        transcripts = Transcripts(os.fspath(options.hocr), leaves)
        transcripts.check(options)
    with options.resources() as resources:
        pipeline = Pipeline(segmenter, options, resources, main_writer=PdfPageWriter)
        hints = pipeline.hint_finder(location, images)
        hints.check(len(leaves), images)
        worker = LeafWorker(workspace.folder.path, pipeline, hints)
        whole = resources.less(len(leaves) * LISTED_BYTES)
        least = sharing.check_budget(leaves, lambda leaf: leaf.name, worker.needs, whole)
        with workspace.opened([book]):
            attempts = _finish_pages(leaves, worker, whole, least)
            if failures := failures + [a.error for a in attempts.values() if a.error]:
                raise _failed(location, failures)
            volume.done_before = sum(attempts[leaf.key].was_done for leaf in leaves)
            pages = [(leaf, attempts[leaf.key].path or "") for leaf in leaves]
            title = options.title or os.path.splitext(destination.name)[0]
            write = partial(_write, pages, transcripts, title, volume)
            workspace.publish([(book, {location: write})])
    volume.seconds, volume.peak_memory = round(time.perf_counter() - started, 3), peak_memory()
    return volume


def _failed(location: str, failures: Sequence[str]) -> PagesFailed:
    cause = f"{counted(len(failures), 'page')} failed"
    return PagesFailed(f"{location} was not written, as {cause}; a rerun keeps the rest", failures)


def _finish_pages(
    leaves: Sequence[Leaf], worker: LeafWorker, whole: Resources, least: int
) -> dict[object, Attempt]:
    waiting = list({leaf.key: leaf for leaf in leaves}.values())
    attempts: dict[object, Attempt] = {}
    progress, total = worker.pipeline.options.progress, len(waiting)

    def keep_count(*_: object) -> None:
        if progress:
            progress(PAGES, len(attempts), total)

    def take(queue: Iterator[Leaf], attempt: Attempt) -> None:
        leaf = next(queue)
        if attempt.path or attempt.error:
            attempts[leaf.key] = attempt
            keep_count()

    keep_count()
    if total > 1:
        runner, shared = sharing.side_by_side(worker.pipeline, whole, total, least)
        tasks = (partial(replace(worker, pipeline=shared), leaf) for leaf in waiting)
        runner.run(tasks, partial(take, iter(waiting)), sharing.PAGES_AHEAD)
    alone = sharing.alone(worker.pipeline, whole, keep_count if total > 1 else progress)
    for leaf in waiting:
        if leaf.key not in attempts:
            take(iter([leaf]), replace(worker, pipeline=alone)(leaf))
    return attempts


def _write(
    pages: Sequence[tuple[Leaf, str]],
    transcripts: Transcripts | None,
    title: str,
    volume: Volume,
    path: StorePath,
) -> None:
    texts = iter(transcripts or ())
    with open(path.path, "wb") as file:
        document = Document(file)
        for number, (leaf, page) in enumerate(pages, 1):
            parts = page_file.parts(page)
            outline = next(parts)
            while isinstance(part := next(parts), Layer):
                document.add_layer(outline, part)
            if transcripts:
                part = moved(on_scan(next(texts)[2], outline.scan), outline.from_scan)
            document.end_page(outline, part)
            volume.words += len(part)
            volume.note(number, leaf, outline)
        document.finish(title)
        volume.bytes = file.tell()
