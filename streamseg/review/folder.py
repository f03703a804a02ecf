"""The contents of the report on a folder of results."""

from __future__ import annotations

import gzip
import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from streamseg.engine.job import Job
from streamseg.engine.plan import LISTED_BYTES, Demand
from streamseg.errors import InputError, UsageError
from streamseg.locations import public_name, without_folders
from streamseg.manifest import Row, manifests, read_rows
from streamseg.options import Reporting
from streamseg.review.markup import as_jpeg, base64
from streamseg.review.record import Labelled, open_labelled
from streamseg.review.totals import FolderTotals, cause_of, colour_in, name_of
from streamseg.store.paths import StorePath
from streamseg.text import printable
from streamseg.writers.shrinking import in_palette, shrink, shrinking_demand, step_for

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
                row["error"] = row["error"] and without_folders(row["error"], root, results)
                totals.add(row)
                file.write(json.dumps(_listed(row), separators=(",", ":")) + "\n")
            except (KeyError, TypeError, ValueError, AttributeError) as error:
                raise InputError(
                    f"{results}: the manifest's row for {row['input']} is damaged: {error}"
                ) from error
    rows = totals.pictured()
    return {
        "name": public_name(root),
        "output": public_name(results),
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


def _blocks(file: StorePath) -> Iterator[str]:
    with open(file.path, "rb") as content:
        yield from map(base64, iter(partial(content.read, BLOCK_BYTES), b""))


def _thumbnails(job: Job, root: str, results: str, rows: list[Row]) -> Iterator[Thumbnail]:
    for number, row in enumerate(rows):
        job.progress("pages", number, len(rows))
        own = Job(job.resources, job.folder / "page", job.codec, None)
        files = os.path.join(root, row["input"]), os.path.join(results, row["output"])
        try:
            with open_labelled(*files, row["page"], None) as labelled:
                pair = _thumbnail_pair(own, labelled)
            yield Thumbnail(name_of(row), row["flags"], [as_jpeg(half, 75) for half in pair])
        except (InputError, UsageError) as error:  # One lost page leaves the rest worth seeing.
            yield Thumbnail(
                name_of(row), row["flags"], [], without_folders(str(error), root, results)
            )
        own.folder.remove()


def _thumbnail_pair(job: Job, labelled: Labelled) -> tuple[np.ndarray, np.ndarray]:
    image, labels, record = labelled
    step, demand = step_for(image.header.shape, THUMBNAIL_SIDE), shrinking_demand(THUMBNAIL_SIDE)
    with job.normalised_pass("image", image, demand, record.reading.range) as tile_pass:
        before = shrink(tile_pass, "thumbnail of the scan", step)
    demand += Demand(shared_bytes=image.header.resident_bytes)
    with job.tile_pass("labels", labels, demand) as tile_pass:
        paint = partial(in_palette, labelled.palette)
        return before, shrink(tile_pass, "thumbnail of the labels", step, paint)
