"""The manifest of a folder of results: one line of JSON for each page."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from streamseg.locations import Location
from streamseg.store.destination import Destination, exclusively, writing

Row = dict[str, Any]
Compare = Callable[[Iterator[Row]], Callable[[Row], Row]]
VERSION = 1
NAME = re.compile(r"manifest(-\d+-of-\d+)?\.jsonl")
MARK = ".streamseg"  # in every folder that a run writes to, for what it must remember
RECEIPTS = f"{MARK}/receipts"
OWNER = f"{MARK}/results"  # in a folder of masks or previews: the way to their labels
INHERITED = f"{MARK}/inherited"  # It holds files of release 0.1.0, which wrote no receipts.
RUN_KEYS = ("width", "height", "classes", "flags", "seconds")  # that a row takes from its run
UNASSESSED: Row = {"risk": None, "reasons": []}  # as a run before these keys, or a failure, is
NEEDED = {"input", "page", "output", "status", "stamp", "finished"}


class Place(NamedTuple):
    """What decides whether a row is current, and where to read the rest of it."""

    finished: float
    page: int | None
    manifest: Path
    offset: int
    pages: int
    output: str | None
    output_stamp: str | None
    has_receipts: bool  # Rows of release 0.1.0 have none.
    risk: float | None


def manifests(folder: Location) -> list[Path]:
    return sorted(path for path in Path(folder).glob("manifest*") if NAME.fullmatch(path.name))


def owner_of(folder: Location) -> str:
    try:
        return os.fsdecode(Path(folder, OWNER).read_bytes())
    except OSError:
        return ""


def is_owned_the_old_way(folder: Location) -> bool:
    return os.path.isabs(owner_of(folder))


def holds_results(folder: Location) -> bool:
    """Whether a run has written outputs here, so that its images are not taken for scans."""
    if any(Path(folder, name).exists() for name in (RECEIPTS, INHERITED)) or is_owned_the_old_way(
        folder
    ):
        return True
    return any(row["output"] for manifest in manifests(folder) for _, row in _parsed(manifest))


def current_places(folder: Location) -> dict[str, list[Place]]:
    """By input, the latest row of each page that agrees with the last on how many there are."""
    places: dict[str, list[Place]] = {}
    for manifest in manifests(folder):
        for offset, row in _parsed(manifest):
            known = row.get("pages", 1), row["output"], row.get("output_stamp"), "settings" in row
            place = Place(row["finished"], row["page"], manifest, offset, *known, row.get("risk"))
            places.setdefault(row["input"], []).append(place)
    for found in places.values():
        if len(found) > 1:
            found.sort(key=lambda place: place.finished)
            latest = found[-1]
            alike = (p for p in found if p.pages == latest.pages)
            found[:] = sorted({p.page: p for p in alike}.values(), key=lambda p: p.page or 0)
    return places


def read_rows(folder: Location) -> Iterator[Row]:
    """The current row of every page in a folder of results, from all shards, by input."""
    return map(_row_of, _current_lines(current_places(folder)))


def read_row(place: Place) -> Row:
    return _row_of(*_current_lines({"": [place]}))


def _row_of(line: bytes) -> Row:
    row = json.loads(line)
    return dict(row | {key: value for key, value in UNASSESSED.items() if key not in row})


def _current_lines(places: dict[str, list[Place]], only: Path | None = None) -> Iterator[bytes]:
    with ExitStack() as stack:
        opened = None
        for place in (place for name in sorted(places) for place in places[name]):
            if only in (None, place.manifest):
                if place.manifest != opened:
                    stack.close()
                    file = stack.enter_context((opened := place.manifest).open("rb"))
                file.seek(place.offset)
                yield file.readline().rstrip(b"\r\n") + b"\n"


def _parsed(manifest: Path) -> Iterator[tuple[int, Row]]:
    offset = 0
    with manifest.open("rb") as file:
        for line in file:
            try:
                row = json.loads(line)
            except ValueError:  # A torn write: its page is done again.
                row = None
            if isinstance(row, dict) and row.keys() >= NEEDED:
                yield offset, row
            offset += len(line)


class Manifest:
    """One shard's manifest. Rows are appended as pages finish, and tidied when the run ends."""

    def __init__(self, folder: Path, shard: tuple[int, int] | None) -> None:
        name = "manifest-{}-of-{}".format(*shard) if shard else "manifest"
        self.path = folder / f"{name}.jsonl"
        self._state = folder / MARK / name
        self._appended = False
        self._forgotten: set[str] = set()

    @classmethod
    def at(cls, path: Path) -> Manifest:
        numbers = [int(number) for number in re.findall(r"\d+", path.name)]
        return cls(path.parent, (numbers[0], numbers[1]) if numbers else None)

    @contextmanager
    def held(self, compare: Compare | None = None, ends_redoing: bool = True) -> Iterator[None]:
        """`compare` sees all the folder's rows at the end, and may then revise this manifest's."""
        with writing(str(self.path)), exclusively(self._state.with_suffix(".lock"), self.path):
            self.path.touch()
            yield
            if self._appended or self._forgotten:
                self._tidy(compare)
            if ends_redoing:
                self._state.with_suffix(".redo").unlink(missing_ok=True)

    def redoing_since(self, now: float) -> float:
        """When the redoing of every page began. An interrupted run leaves this for the next."""
        mark = self._state.with_suffix(".redo")
        if not mark.exists():
            Destination(mark).save_text(repr(now), overwrite=True)
        return float(mark.read_text())

    def append(self, row: Row) -> None:
        # The first row starts a new line, in case the last run was cut off inside one.
        start = b"\n" if not self._appended and self.path.stat().st_size else b""
        with self.path.open("ab") as file:
            file.write(start + json.dumps({"version": VERSION} | row).encode() + b"\n")
        self._appended = True

    def forget(self, inputs: Iterable[str]) -> None:
        """Drop this manifest's rows about these inputs when the run ends."""
        self._forgotten.update(inputs)

    def _tidy(self, compare: Compare | None) -> None:
        places = current_places(self.path.parent)
        for name in self._forgotten:
            places.pop(name, None)
        scratch = self._state.with_suffix(".tidy")
        lines = _current_lines(places, only=self.path)
        if compare:
            revise = compare(map(json.loads, _current_lines(places)))
            lines = (json.dumps(revise(json.loads(line))).encode() + b"\n" for line in lines)
        with scratch.open("wb") as file:
            file.writelines(lines)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(self.path)
