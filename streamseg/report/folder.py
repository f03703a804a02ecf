"""The contents of the report on a folder of results."""

from __future__ import annotations

import gzip
import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from streamseg.engine.job import Job
from streamseg.engine.plan import LISTED_BYTES
from streamseg.errors import InputError, UsageError
from streamseg.manifest import Row, manifests, read_rows
from streamseg.options import Reporting
from streamseg.outputs.folder import Folder
from streamseg.report.record import open_labelled
from streamseg.report.totals import FolderTotals, cause_of, colour_in, name_of
from streamseg.text import printable
from streamseg.views import preview
from streamseg.views.markup import as_jpeg, base64

THUMBNAIL_SIDE = 320
BAR_CLASSES = 6
BLOCK_BYTES = 3 << 18  # A multiple of 3, so that blocks of base64 can be joined.


class Thumbnail(NamedTuple):
    name: str
    flags: list[str]
    pictures: list[str]  # of the scan and of its labels
    error: str = ""


def describe_folder(job: Job, root: Any, results: str, options: Reporting) -> dict[str, Any]:
    if not manifests(results):
        raise InputError(f"{results}: no manifest here, so it is not the result of a folder")
    resources = job.resources.less(LISTED_BYTES * sum(map(_count_lines, manifests(results))))
    resources.check_fits_a_page()
    job = Job(resources, job.folder, job.codec, job.progress)
    totals, listing = FolderTotals(options.thumbnails), job.folder / "rows"
    os.makedirs(job.folder.path, exist_ok=True)
    with gzip.open(listing.path, "wt", compresslevel=4) as file:
        for row in read_rows(results):
            try:
                totals.add(row)
                file.write(json.dumps(_listed(row), separators=(",", ":")) + "\n")
            except (KeyError, TypeError, ValueError, AttributeError) as error:
                raise InputError(
                    f"{results}: the manifest's row for {row['input']} is damaged: {error}"
                ) from error
    rows = totals.pictured()
    return {
        "name": os.path.basename(os.path.abspath(root)),
        "input": os.fspath(root),
        "output": results,
        "totals": totals,
        "pictured": len(rows),
        # Both are made while the page is written, so neither is ever held whole.
        "thumbnails": _thumbnails(job, os.fspath(root), results, rows),
        "rows": _blocks(listing),
    }


def _count_lines(manifest: Path) -> int:
    with manifest.open("rb") as file:
        return sum(1 for _ in file)


def _listed(row: Row) -> list[Any]:
    """A row as the page's script takes it."""
    largest = sorted(row["classes"], key=lambda entry: -entry["share"])[:BAR_CLASSES]
    bar = [[colour_in(entry), round(1000 * entry["share"])] for entry in largest]
    failed = row["status"] != "done"
    outcome = printable(cause_of(row) if failed else row["output"])
    flags = ["failed"] if failed else list(map(printable, row["flags"]))
    size = row["width"], row["height"]
    return [printable(name_of(row)), outcome, flags, *size, round(row["seconds"], 1), bar]


def _blocks(file: Folder) -> Iterator[str]:
    with open(file.path, "rb") as content:
        yield from map(base64, iter(partial(content.read, BLOCK_BYTES), b""))


def _thumbnails(job: Job, root: str, results: str, rows: list[Row]) -> Iterator[Thumbnail]:
    for number, row in enumerate(rows):
        job.progress("pages", number, len(rows))
        own = Job(job.resources, job.folder / "page", job.codec, None)
        files = os.path.join(root, row["input"]), os.path.join(results, row["output"])
        try:
            with open_labelled(*files, row["page"], None) as labelled:
                image, labels, record = labelled
                pair = preview.pair(
                    own, image, record.reading.range, labels, labelled.palette, THUMBNAIL_SIDE
                )
            yield Thumbnail(name_of(row), row["flags"], [as_jpeg(half, 75) for half in pair])
        except (InputError, UsageError) as error:  # One lost page leaves the rest worth seeing.
            yield Thumbnail(name_of(row), row["flags"], [], str(error))
        own.folder.remove()
