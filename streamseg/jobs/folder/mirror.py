"""Where each output of a folder goes."""

from __future__ import annotations

import itertools
import json
import os
import posixpath
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from streamseg.engine.planes import LABELS
from streamseg.errors import InputError, InTheWay, StreamsegError, UsageError, option
from streamseg.jobs.folder.naming import SUFFIX, base_names, page_name
from streamseg.jobs.hinting import digest_of
from streamseg.jobs.labelling import Pipeline
from streamseg.locations import Location, is_url, without_folders
from streamseg.manifest import (
    INHERITED,
    MARK,
    OWNER,
    RECEIPTS,
    holds_results,
    is_owned_the_old_way,
    manifests,
    owner_of,
)
from streamseg.pages import has_images, walk
from streamseg.readers import count_pages
from streamseg.readers.files import sidecars_of
from streamseg.segmenter import Segmenter
from streamseg.store.destination import in_the_way, writing
from streamseg.store.paths import StorePath
from streamseg.store.receipts import text_digest
from streamseg.writers.base import Writer
from streamseg.writers.labels import FORMATS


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


class Contents(NamedTuple):
    files: list[tuple[Item, list[str]]]  # each image, with its sidecars
    unreadable: list[tuple[Item, InputError]]  # folders
    passed_over: Counter[str]  # the other files, by suffix


class Target(NamedTuple):
    """One output of one page."""

    writer: Writer
    receipt: StorePath
    recipe: dict[str, Any]  # all that decides its content, beside the input
    is_inherited: bool  # whether a file without a receipt may be an old release's


class Mirror:
    def __init__(self, root: Location, results: Location, pipeline: Pipeline) -> None:
        self.root, self.results = os.path.abspath(root), os.path.abspath(results)
        self._options, self._segmenter = pipeline.options, pipeline.segmenter
        self.hints = pipeline.hint_finder(results, [root])
        self._main = pipeline.main_output(self.results)
        self._asked = {}
        self._recipes = {}
        self._inherited: set[str] = set()
        for ask in (pipeline.main_output(results), *self._options.asked_outputs):
            if ask.kind.suffix is None:
                raise UsageError(f"{option(ask.name)} is for one image: `fit` learns from a folder")
            if is_url(ask.option):
                raise UsageError(f"{ask.option}: the results of a folder go to a local folder")
            self._asked[ask.name] = ask._replace(option=os.path.abspath(ask.option))
            own = ask.settings | {f"{ask.name} revision": ask.kind.revision}
            self._recipes[ask.name] = pipeline.settings | json.loads(json.dumps(own))
        self.folders = [Path(a.kind.in_folder(a.option, "")[0]) for a in self._asked.values()]

    def segmenter_for(self, item: Item) -> Segmenter:
        """The run's, with this page's hints."""
        folder, relative = self._main.kind.in_folder(self.results, item.name)
        image, page = os.path.join(self.root, item.input), item.page or self._options.page
        output = os.path.join(folder, os.path.normpath(relative))
        return self.hints.hinted(self._segmenter, image, page, output)

    def targets(self, item: Item, segmenter: Segmenter | None = None) -> dict[str, Target]:
        segmenter, targets = segmenter or self.segmenter_for(item), {}
        hints = {"hints": digest} if (digest := digest_of(segmenter)) else {}
        for name, ask in self._asked.items():
            folder, relative = ask.kind.in_folder(ask.option, item.name)
            above, file = os.path.split(
                location := os.path.join(folder, os.path.normpath(relative))
            )
            receipt = StorePath.at(os.path.join(above, RECEIPTS, text_digest(file)[:20]))
            writer, recipe = ask.writer(location, segmenter), self._recipes[name] | hints
            targets[name] = Target(writer, receipt, recipe, name in self._inherited)
        return targets

    def without_folders(self, message: str) -> str:
        """For the manifest, which says nothing of where the job's folders lie."""
        return without_folders(message, self.root, *self.folders)

    def check(self) -> None:
        """Refuse folders that are somebody else's, or whose files could share a name."""
        unhinted = self.hints.hinted(self._segmenter, "page", None)
        self.targets(Item("page", "page"), unhinted)  # Each writer refuses its own wrong options.
        if len({folder.resolve() for folder in self.folders}) < len(self.folders):
            raise UsageError("results, masks and previews each need a folder of their own")
        for folder in self.folders:
            if folder.is_file() or folder.suffix.lower() in FORMATS:
                raise UsageError(f"{folder}: the input is a folder, so this must be a folder too")
            if Path(self.root).resolve().is_relative_to(folder.resolve()):
                raise UsageError(
                    f"{folder}: the results need a folder that does not hold the input"
                )
            if not holds_results(folder) and has_images(folder):
                raise UsageError(f"{folder} holds images that streamseg did not write")
            if self._options.overwrite:
                continue
            if manifests(folder) and not (folder / MARK).exists():
                raise in_the_way(str(manifests(folder)[0]))
            if not self._is_ours(folder):
                cause = f"{folder} holds files of the results in another folder"
                raise InTheWay.because(cause, "name a new one")
        for inner, outer in itertools.permutations(map(Path.resolve, self.folders), 2):
            if inner.is_relative_to(outer):
                twin = Path(self.root, inner.relative_to(outer))
                if not holds_results(twin) and has_images(twin):
                    raise UsageError(
                        f"{inner} is also where the outputs for {twin} go: name another"
                    )

    def prepare(self) -> None:
        for name, folder in zip(self._asked, self.folders, strict=True):
            with writing(str(folder)):
                (folder / MARK).mkdir(parents=True, exist_ok=True)
                if is_owned_the_old_way(folder):
                    (folder / INHERITED).touch()
                if name == LABELS:
                    (folder / OWNER).unlink(missing_ok=True)
                    continue
                with suppress(ValueError):  # On Windows, no way leads to another drive.
                    way = os.path.relpath(os.path.realpath(self.results), folder.resolve())
                    (folder / OWNER).write_bytes(os.fsencode(way))
                if (folder / INHERITED).exists():
                    self._inherited.add(name)

    def contents(self) -> Contents:
        """What this shard is to do."""
        found = Contents([], [], Counter())

        def report(folder: str, error: InputError) -> None:
            if self._is_in_shard(folder):
                found.unreadable.append((Item(folder, folder), error))

        for folder, names, others in walk(self.root, report):
            bases = base_names(names, partial(_has_pages, os.path.join(self.root, folder)))
            sidecars = {name: sidecars_of(name, others.__contains__) for name in names if others}
            for name in names:
                if self._is_in_shard(relative := posixpath.join(folder, name)):
                    item = Item(relative, posixpath.join(folder, bases[name]))
                    found.files.append((item, sidecars.get(name, [])))
            for name in others.difference(*sidecars.values()):
                if self._is_in_shard(posixpath.join(folder, name)):
                    found.passed_over[os.path.splitext(name)[1].lower()] += 1
        return found

    def _is_ours(self, folder: Path) -> bool:
        """Unless it is, or serves, another folder of results that is still there."""
        owner = (folder if manifests(folder) else folder.resolve() / owner_of(folder)).resolve()
        is_another = owner != Path(self.results).resolve() and bool(manifests(owner))
        return not is_another

    def _is_in_shard(self, relative: str) -> bool:
        # By name alone, so that shards agree even if files arrive between their starts.
        index, count = self._options.shard_pair or (0, 1)
        return count == 1 or int(text_digest(relative), 16) % count == index


def _has_pages(folder: str, name: str) -> bool:
    try:
        return count_pages(os.path.join(folder, name)) > 1
    except StreamsegError:
        return False
