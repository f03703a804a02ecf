"""Where each result of a folder goes, and which are still to be made."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from streamseg.archive.naming import SUFFIX, base_names, page_name
from streamseg.errors import InputError, StreamsegError, UsageError
from streamseg.locations import Location, is_url
from streamseg.manifest import Place, manifests
from streamseg.options import Labelling
from streamseg.outputs import workspace
from streamseg.outputs.destination import writing
from streamseg.pages import OUTPUT_MARK, walk
from streamseg.pipelines.masking import EACH_INK
from streamseg.sources import count_pages, open_source
from streamseg.sources.record import read_record

COMPANION_SUFFIXES = {"mask": ".tif", "preview": ".png"}
OWNER = f"{OUTPUT_MARK}/results"  # in a folder of masks or previews: where their labels are


class Item(NamedTuple):
    """A page to be labelled, or a file whose pages are not counted yet."""

    input: str  # relative, like `base`
    base: str
    stamp: str  # changes with the file and with the settings
    page: int | None = None
    pages: int = 1

    @property
    def output(self) -> str:
        return page_name(self.base, self.page) + SUFFIX


class Mirror:
    def __init__(
        self, root: Location, results: Location, options: Labelling, settings: str
    ) -> None:
        if is_url(results):
            raise UsageError(f"{results}: the results of a folder go to a local folder")
        self.root, self.results = os.path.abspath(root), os.path.abspath(results)
        self._options = options
        asked = {name: getattr(options, name, None) for name in COMPANION_SUFFIXES}
        self._companions = {name: os.path.abspath(path) for name, path in asked.items() if path}
        extras = [*self._companions, getattr(options, "mask_inks", None), options.page]
        self._settings = workspace.digest(f"{settings} {extras}")

    def prepare(self) -> None:
        """Make and mark the folders that results go to, unless one is somebody else's."""
        named = [self.results, *(path.removesuffix(EACH_INK) for path in self._companions.values())]
        folders = [Path(name) for name in named]
        if len({folder.resolve() for folder in folders}) < len(folders):
            raise UsageError("results, masks and previews each need a folder of their own")
        for folder in folders:
            is_named_as_image = folder.suffix.lower() in (".tif", ".tiff", ".png", ".zarr")
            if os.path.isfile(folder) or is_named_as_image:
                raise UsageError(f"{folder}: the input is a folder, so this must be a folder too")
            if Path(self.root).resolve().is_relative_to(folder.resolve()):
                raise UsageError(
                    f"{folder}: the results need a folder that does not hold the input"
                )
            images = (names for _, names in walk(str(folder), lambda *_: None))
            if not os.path.exists(folder / OUTPUT_MARK) and any(images):
                raise UsageError(f"{folder} holds images that streamseg did not write")
            if not self._options.overwrite and (owner := self._other_owner(folder)):
                raise UsageError(
                    f"{folder} holds files of the results in {owner}: "
                    "name another folder, or use --overwrite to replace them"
                )
        for folder in folders:
            with writing(str(folder)):
                (folder / OUTPUT_MARK).mkdir(parents=True, exist_ok=True)
                if folder != folders[0]:
                    (folder / OWNER).write_bytes(os.fsencode(self.results))

    def _other_owner(self, folder: Path) -> str | None:
        """The folder of results that this one is, or serves, if that is not ours and is there."""
        try:
            owner = str(folder) if manifests(folder) else os.fsdecode((folder / OWNER).read_bytes())
        except OSError:
            return None
        is_ours = os.path.realpath(owner) == os.path.realpath(self.results)
        return owner if os.path.isdir(owner) and not is_ours else None

    def items(self, unreadable: Callable[[Item, InputError], None]) -> Iterator[Item]:
        """The files of this shard."""

        def report(folder: str, error: InputError) -> None:
            if self._is_ours(folder):
                unreadable(Item(folder, folder, ""), error)

        for folder, names in walk(self.root, report):
            inside = os.path.join(self.root, folder)
            bases = base_names(names, lambda name, inside=inside: _has_pages(inside, name))  # type: ignore[misc]
            for name in names:
                if self._is_ours(relative := os.path.join(folder, name)):
                    stamp = workspace.digest(f"{self._settings} {self._state_of(relative)}")[:16]
                    yield Item(relative, os.path.join(folder, bases[name]), stamp)

    def remaining(self, item: Item, places: list[Place], since: float) -> list[Item]:
        """What is left to do of a file, given its rows and when they must be later than."""
        rows = [row for row in places if row.stamp == item.stamp and row.finished >= since]
        if not rows:
            return [item]
        count, by_page = rows[0].pages, {row.page: row for row in rows}
        numbers = range(1, count + 1) if count > 1 else [None]
        pages = (item._replace(page=number, pages=count) for number in numbers)
        return [page for page in pages if not self._is_done(page, by_page.get(page.page))]

    def companions(self, item: Item) -> dict[str, Any]:
        """The options that name a page's further files."""
        paths = {}
        for name, path in self._companions.items():
            each = f"-{EACH_INK}" if path.endswith(EACH_INK) else ""
            file = page_name(item.base, item.page) + each + COMPANION_SUFFIXES[name]
            paths[name] = os.path.join(path.removesuffix(EACH_INK), file)
        return paths

    def check_replaceable(self, item: Item) -> None:
        """A rerun replaces its own outdated results, and nothing else."""
        output = os.path.join(self.results, item.output)
        if self._options.overwrite or not os.path.exists(output):
            return
        if is_somebody_elses(output):
            raise UsageError(f"{output} is not streamseg's own: use --overwrite to replace it")
        # Two volumes each have a 0001.tif. A folder that has only been moved is no longer there.
        earlier = read_record(output).get("run", {}).get("input", "")
        if os.path.exists(earlier):
            is_inside = Path(earlier).parent.resolve().is_relative_to(Path(self.root).resolve())
            if not (is_inside or os.path.samefile(earlier, os.path.join(self.root, item.input))):
                raise UsageError(
                    f"{output} is the result of {earlier}: "
                    "name another output folder, or use --overwrite to replace it"
                )

    def _is_done(self, item: Item, row: Place | None) -> bool:
        if row is None or row.output != item.output:
            return False
        output = os.path.join(self.results, item.output)
        further = (path for path in self.companions(item).values() if EACH_INK not in path)
        if os.path.exists(output + workspace.SUFFIX) or not all(map(os.path.exists, further)):
            return False
        # A result that a person has corrected in an editor is theirs now.
        return stamp_of(output) == row.output_stamp or is_somebody_elses(output)

    def _is_ours(self, relative: str) -> bool:
        # By name alone, so that shards agree even if files arrive between their starts.
        index, count = self._options.shard_pair or (0, 1)
        return count == 1 or int(workspace.digest(relative), 16) % count == index

    def _state_of(self, relative: str) -> str | None:
        path = os.path.join(self.root, relative)
        if not os.path.isdir(path):
            return stamp_of(path)
        try:
            with open_source(path, page=1, select=self._options.select) as source:
                return source.identity()
        except StreamsegError:
            return None


def stamp_of(path: str) -> str | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return f"{status.st_size}:{status.st_mtime_ns}"


def is_somebody_elses(path: str) -> bool:
    """Whether this is a readable TIFF that another program wrote or saved again."""
    import tifffile

    try:
        open_source(path, page=1, raw=True).close()
        with tifffile.TiffFile(path) as file:
            return bool(file.pages.first.software != "streamseg")
    except (StreamsegError, ValueError, OSError):
        return False


def _has_pages(folder: str, name: str) -> bool:
    try:
        return count_pages(os.path.join(folder, name)) > 1
    except StreamsegError:
        return False
