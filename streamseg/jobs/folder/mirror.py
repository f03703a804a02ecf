"""Where each output of a folder goes."""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from streamseg.engine.planes import LABELS
from streamseg.errors import InputError, StreamsegError, UsageError
from streamseg.jobs.folder.naming import SUFFIX, base_names, page_name
from streamseg.jobs.labelling import Pipeline
from streamseg.locations import Location, is_url, without_folders
from streamseg.manifest import MARK, OLD_OWNER, RECEIPTS, holds_results, manifests
from streamseg.options import AskedOutput
from streamseg.pages import has_images, walk
from streamseg.parameters import flag_of
from streamseg.readers import count_pages
from streamseg.readers.files import sidecars_of
from streamseg.store.destination import writing
from streamseg.store.paths import StorePath
from streamseg.store.receipts import text_digest
from streamseg.writers.base import Writer
from streamseg.writers.labels import FORMATS, LabelWriter

JOB = f"{MARK}/job"  # names the job, and stays the same when its folders are moved
SERVES = f"{MARK}/serves"  # in a folder of masks or previews: the job whose they are


class Item(NamedTuple):
    """A page to be labelled, or a file whose pages are not counted yet."""

    input: str  # relative, like `base`
    base: str
    page: int | None = None
    pages: int = 1

    @property
    def name(self) -> str:
        return page_name(self.base, self.page)

    @property
    def output(self) -> str:
        return self.name + SUFFIX

    def split(self, pages: int) -> list[Item]:
        numbers = range(1, pages + 1) if pages > 1 else [None]
        return [self._replace(page=number, pages=pages) for number in numbers]


class Target(NamedTuple):
    """One output of one page."""

    writer: Writer
    receipt: StorePath
    recipe: dict[str, Any]  # all that decides its content, beside the input


class Mirror:
    def __init__(self, root: Location, results: Location, pipeline: Pipeline) -> None:
        self.root, self.results = os.path.abspath(root), os.path.abspath(results)
        self.origin = text_digest(os.path.realpath(root))
        self._options, self._segmenter = pipeline.options, pipeline.segmenter
        self._asked = {}
        self._recipes = {}
        labels = AskedOutput(LABELS, os.fspath(results), LabelWriter, {})
        for ask in (labels, *self._options.asked_outputs):
            if ask.kind.suffix is None:
                raise UsageError(
                    f"{flag_of(ask.name)} is for one image: `fit` learns from a folder"
                )
            if is_url(ask.option):
                raise UsageError(f"{ask.option}: the results of a folder go to a local folder")
            self._asked[ask.name] = ask._replace(option=os.path.abspath(ask.option))
            own = ask.settings | {f"{ask.name} revision": ask.kind.revision}
            self._recipes[ask.name] = pipeline.settings | json.loads(json.dumps(own))
        self.folders = [Path(a.kind.in_folder(a.option, "")[0]) for a in self._asked.values()]

    def targets(self, item: Item) -> dict[str, Target]:
        targets = {}
        for name, ask in self._asked.items():
            folder, relative = ask.kind.in_folder(ask.option, item.name)
            key = text_digest(relative)
            receipt = StorePath.at(os.path.join(folder, RECEIPTS, key[:2], key))
            writer = ask.writer(os.path.join(folder, relative), self._segmenter)
            targets[name] = Target(writer, receipt, self._recipes[name])
        return targets

    def without_folders(self, message: str) -> str:
        """For the manifest, which says nothing of where the job's folders lie."""
        return without_folders(message, self.root, *self.folders)

    def check(self) -> None:
        """Refuse folders that are somebody else's, or whose files could share a name."""
        if len({folder.resolve() for folder in self.folders}) < len(self.folders):
            raise UsageError("results, masks and previews each need a folder of their own")
        for folder in self.folders:
            if folder.is_file() or folder.suffix.lower() in FORMATS:
                raise UsageError(f"{folder}: the input is a folder, so this must be a folder too")
            if Path(self.root).resolve().is_relative_to(folder.resolve()):
                raise UsageError(
                    f"{folder}: the results need a folder that does not hold the input"
                )
            if not holds_results(folder):
                if has_images(folder):
                    raise UsageError(f"{folder} holds images that streamseg did not write")
            elif not self._options.overwrite and not self._is_ours(folder):
                raise UsageError(
                    f"{folder} holds files of the results in another folder: "
                    "name a new one, or use --overwrite to replace them"
                )
        for inner, outer in itertools.permutations(map(Path.resolve, self.folders), 2):
            if inner.is_relative_to(outer):
                twin = Path(self.root, inner.relative_to(outer))
                if not holds_results(twin) and has_images(twin):
                    raise UsageError(
                        f"{inner} is also where the outputs for {twin} go: name another"
                    )

    def prepare(self) -> None:
        job = self._job()
        for folder, name in zip(self.folders, [JOB, *[SERVES] * len(self.folders)], strict=False):
            with writing(str(folder)):
                if holds_results(folder):
                    (folder / RECEIPTS).mkdir(parents=True, exist_ok=True)
                if _text(folder / name) != job:
                    (folder / MARK).mkdir(parents=True, exist_ok=True)
                    (folder / name).write_text(job)
                for outdated in {JOB, SERVES, OLD_OWNER} - {name}:
                    (folder / outdated).unlink(missing_ok=True)

    def items(
        self, unreadable: Callable[[Item, InputError], None]
    ) -> Iterator[tuple[Item, list[str]]]:
        """The files of this shard, each with its sidecars."""

        def report(folder: str, error: InputError) -> None:
            if self._is_in_shard(folder):
                unreadable(Item(folder, folder), error)

        for folder, names, others in walk(self.root, report):
            inside = os.path.join(self.root, folder)
            bases = base_names(names, partial(_has_pages, inside))
            for name in names:
                if self._is_in_shard(relative := os.path.join(folder, name)):
                    sidecars = sidecars_of(name, others.__contains__) if others else []
                    yield Item(relative, os.path.join(folder, bases[name])), sidecars

    def _job(self) -> str:
        return _text(Path(self.results, JOB)) or text_digest(os.path.realpath(self.results))

    def _is_ours(self, folder: Path) -> bool:
        if old_owner := _text(folder / OLD_OWNER):
            is_same = os.path.realpath(old_owner) == os.path.realpath(self.results)
            return is_same or not os.path.isdir(old_owner)
        if folder == self.folders[0]:
            return not _text(folder / SERVES)
        return not manifests(folder) and _text(folder / SERVES) in ("", self._job())

    def _is_in_shard(self, relative: str) -> bool:
        # By name alone, so that shards agree even if files arrive between their starts.
        index, count = self._options.shard_pair or (0, 1)
        return count == 1 or int(text_digest(relative), 16) % count == index


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def _has_pages(folder: str, name: str) -> bool:
    try:
        return count_pages(os.path.join(folder, name)) > 1
    except StreamsegError:
        return False
