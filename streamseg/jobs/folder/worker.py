"""Labels one page of a folder, on whichever worker it is given to."""

from __future__ import annotations

import os
import time
import uuid
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from streamseg.engine.planes import LABELS
from streamseg.errors import StreamsegError
from streamseg.jobs.folder.mirror import Item, Mirror
from streamseg.jobs.folder.verdict import InputState, Redo, Verdict, judge
from streamseg.jobs.labelling import Pipeline, TooLarge
from streamseg.manifest import RUN_KEYS, UNASSESSED, Row
from streamseg.pages import pages_of
from streamseg.readers.stored import blame
from streamseg.store.destination import Destination
from streamseg.store.outputs import Output


class Task(NamedTuple):
    item: Item
    state: InputState
    done: frozenset[int | None] = frozenset()  # the pages of the file that need no look


class Attempt(NamedTuple):
    """A finished page's row, or else what must be done in its place."""

    row: Row | None = None
    was_done: bool = False  # by an earlier run, so that only its row was lacking
    kept: tuple[str, ...] = ()
    set_aside: tuple[str, ...] = ()
    pages: tuple[Task, ...] = ()
    too_large: Task | None = None


@dataclass(frozen=True)
class PageWorker:
    mirror: Mirror
    pipeline: Pipeline

    def __call__(self, task: Task) -> Attempt:
        item, options = task.item, self.pipeline.options
        path = os.path.join(self.mirror.root, item.input)
        try:
            pages = 1 if item.page else len(pages_of(path, options.page, options.select))
            with blame(path):
                facts = task.state.facts  # Here, so that a file's pages all share one reading.
            if pages > 1:
                left = (page for page in item.split(pages) if page.page not in task.done)
                return Attempt(pages=tuple(Task(page, task.state) for page in left))
            return self._label(item, path, task.state, facts)
        except TooLarge:
            return Attempt(too_large=task)
        except StreamsegError as error:
            return Attempt(self.failure(item, str(error)))
        except Exception as error:  # Whatever one file does, the others go on.
            return Attempt(self.failure(item, f"{path}: {type(error).__name__}: {error}"))

    def failure(self, item: Item, error: str) -> Row:
        error = self.mirror.without_folders(error)
        return self._row(item) | {
            "error": error if item.input in error else f"{item.input}: {error}"
        }

    def _label(self, item: Item, path: str, state: InputState, facts: dict[str, str]) -> Attempt:
        started, options = time.perf_counter(), self.pipeline.options
        targets = self.mirror.targets(item, segmenter := self.mirror.segmenter_for(item))
        if options.overwrite:
            verdict = Verdict(dict.fromkeys(targets, Redo(None)))
        elif not (verdict := judge(targets, state)).redo:
            return Attempt(self._done(item, verdict.about), True, tuple(verdict.kept))
        main, token, outputs = targets[LABELS].writer.location, uuid.uuid4().hex[:16], []
        for name, redo in verdict.redo.items():
            writer, receipt, recipe, _ = targets[name]
            about = {"input": facts, "recipe": recipe, "token": token}
            likely = [Destination(writer.location, [path])]  # Other pages may have the others.
            outputs.append(
                Output(likely, receipt, options.overwrite, about, redo.outdated, redo.kept)
            )
        options = replace(options, page=item.page or options.page)
        pipeline = replace(self.pipeline, segmenter=segmenter, options=options)
        writers = [targets[name].writer for name in verdict.redo]
        state.check_unchanged()
        set_aside = pipeline.produce(path, main, writers, outputs).set_aside
        row = self._done(item, outputs[0].about if LABELS in verdict.redo else verdict.about)
        row |= {"seconds": round(time.perf_counter() - started, 3), "redone": verdict.reason}
        row["set_aside"] = list(map(self.mirror.without_folders, set_aside))
        return Attempt(row, kept=tuple(verdict.kept), set_aside=tuple(set_aside))

    def _done(self, item: Item, about: dict[str, Any]) -> Row:
        keys = (*RUN_KEYS, *UNASSESSED, "frame")  # Only a cleaned page has a frame.
        run = {key: about["run"][key] for key in keys if key in about["run"]}
        if hints := about["recipe"].get("hints"):
            run["settings"] = self.pipeline.settings | {"hints": hints}
        stamps = {"stamp": about["input"]["digest"], "output_stamp": about["token"]}
        return self._row(item) | {"output": item.output, "status": "done"} | run | stamps

    def _row(self, item: Item) -> Row:
        settings = self.pipeline.settings
        return {
            "input": item.input,
            "page": item.page,
            "pages": item.pages,
            "output": None,
            "status": "failed",
            "error": None,
            "model": f"{settings['method']} {settings.get('model', '')[:8]}".rstrip(),
            "settings": settings,
            "width": None,
            "height": None,
            "classes": [],
            "flags": [],
            **UNASSESSED,
            "redone": None,
            "set_aside": [],
            "seconds": 0.0,
            "stamp": "",
        }
