"""What is being viewed: one result, or a folder of them. Requests name pages, and never files."""

from __future__ import annotations

import gzip
import io
import itertools
import json
import os
import threading
import time
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

from streamseg.errors import InputError, UsageError
from streamseg.locations import absolute, is_path, public_name
from streamseg.manifest import Row, current_places, manifests, read_row
from streamseg.pages import is_folder_of_images
from streamseg.readers.record import read_record
from streamseg.review.listing import (
    Backlog,
    assessment_in,
    blaming,
    checked_rows,
    listed,
    listing_bytes,
    page_id,
)
from streamseg.review.matching import MOST_COMPARED, files_of
from streamseg.review.record import Assessment
from streamseg.review.totals import name_of
from streamseg.store.destination import writing
from streamseg.store.receipts import file_stamp
from streamseg.viewer.options import Viewing
from streamseg.viewer.page import PageFiles
from streamseg.viewer.server import Refusal

ONLY_PAGE = "page"  # the id of a result that is viewed alone
CHECKED, CHECKED_VERSION = "checked.jsonl", 1


def _no_such_page() -> Refusal:
    return Refusal(HTTPStatus.NOT_FOUND, "this job has no such page")


class OneResult:
    held_bytes = 0

    def __init__(self, image: Any, output: str, options: Viewing) -> None:
        if is_folder_of_images(output):
            raise UsageError(f"{output} is a folder of results, so the input must be a folder too")
        self.name = public_name(output)
        image = absolute(os.fspath(image)) if is_path(image) else image
        self._files = PageFiles(image, absolute(output), options.page, options.select)

    def files(self, id: str) -> PageFiles:
        if id != ONLY_PAGE:
            raise _no_such_page()
        return self._files


class _Entry(NamedTuple):
    """The part of a row that is kept."""

    input: str
    page: int | None
    output: str | None
    output_stamp: str | None


class Folder:
    listing: bytes  # in gzip: a line for each page, and a last one on what the job has yet to do

    def __init__(self, root: str, results: str, options: Viewing) -> None:
        self.name, self._options = public_name(root), options
        self.held_bytes = listing_bytes(results)  # As much again is taken while it is read.
        self.root, self.results = os.path.abspath(root), os.path.abspath(results)
        self._checked_file = Path(self.results, CHECKED)
        self._entries: dict[str, _Entry] = {}
        self._assessments: dict[str, Assessment | None] = {}
        self._errors: dict[str, str] = {}
        self._lock, self._stamps = threading.Lock(), list[str]()

    @property
    def is_stale(self) -> bool:
        return self._manifest_stamps() != self._stamps

    def read(self) -> None:
        stamps, backlog, content = self._manifest_stamps(), Backlog(), io.BytesIO()
        entries, assessments, errors = {}, dict[str, Assessment | None](), {}
        with gzip.open(content, "wt", compresslevel=1) as file:
            for row in checked_rows(self.root, self.results, self._options):
                with blaming(self.results, row):
                    entries[id := page_id(row)] = _entry_of(row)
                    file.write(listed(row, id))
                    backlog.add(row)
                if row["output"] is None:
                    errors[id] = row["error"]
                elif assessment := assessment_in(self.results, row):
                    assessments[id] = assessment
            file.write(json.dumps(backlog.in_words(self.root, self.results)))
        self._entries, self._assessments, self._errors = entries, assessments, errors
        self.listing, self._stamps = content.getvalue(), stamps

    def require_labels(self) -> None:
        """A folder of cleaned pages has a manifest too."""
        outputs = (os.path.join(self.results, e.output) for e in self._entries.values() if e.output)
        present = list(itertools.islice(filter(os.path.exists, outputs), MOST_COMPARED))
        if present and not any("model" in read_record(output) for output in present):
            raise InputError(
                f"{self.results} holds no labels: view a folder that `layers` or `segment` wrote"
            )

    def files(self, id: str) -> PageFiles:
        row = self._entry(id)._asdict()
        if row["output"] is None:
            raise InputError(self._errors[id])
        with blaming(self.results, row):
            paths = files_of(self.root, self.results, row)
        return PageFiles(
            *paths, row["page"], name=name_of(row), assessment=self._assessments.get(id)
        )

    def row(self, id: str) -> Row:
        entry = self._entry(id)
        for place in current_places(self.results).get(entry.input, []):
            if place.page == entry.page:
                return read_row(place)
        raise _no_such_page()

    def replace(self, row: Row) -> str:
        """Take note of a page that has been redone. Returns its line of the listing."""
        self._entries[id := page_id(row)] = _entry_of(row)
        self._assessments[id] = assessment_in(self.results, row)
        return listed(row, id)

    def checked(self) -> list[str]:
        """The ids of the pages that are marked as checked."""
        marks = self._checked()
        return [id for id, entry in list(self._entries.items()) if entry in marks]

    def check(self, id: str, is_checked: bool) -> None:
        """The mark is for these labels. It lapses when the page is labelled again."""
        line = {"version": CHECKED_VERSION, **self._entry(id)._asdict()}
        line |= {"checked": is_checked, "time": round(time.time())}
        with self._lock, writing(str(self._checked_file)), self._checked_file.open("a+b") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
            is_torn = file.read(1) not in (b"", b"\n")
            file.write(b"\n" * is_torn + json.dumps(line).encode() + b"\n")

    def _entry(self, id: str) -> _Entry:
        if id not in self._entries:
            raise _no_such_page()
        return self._entries[id]

    def _manifest_stamps(self) -> list[str]:
        return [file_stamp(str(file)) for file in manifests(self.results)]

    def _checked(self) -> set[_Entry]:
        checked: set[_Entry] = set()
        if self._checked_file.exists():
            with self._checked_file.open("rb") as file:
                for line in file:
                    try:
                        mark = json.loads(line)
                        (checked.add if mark["checked"] else checked.discard)(_entry_of(mark))
                    except (ValueError, KeyError, TypeError):  # A torn write.
                        continue
        return checked


def _entry_of(row: Row) -> _Entry:
    return _Entry(row["input"], row["page"], row["output"], row.get("output_stamp"))
