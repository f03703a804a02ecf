"""The contents of the report on a folder of results."""

from __future__ import annotations

import gzip
import os
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamseg.engine.job import Job
from streamseg.engine.plan import Demand
from streamseg.errors import InputError, UsageError
from streamseg.locations import public_name, without_folders
from streamseg.manifest import Row
from streamseg.options import Reporting
from streamseg.review.colours import clear_colours
from streamseg.review.explanations import FLAGS, KINDS, OUTSIDE
from streamseg.review.listing import (
    Backlog,
    assessment_in,
    blaming,
    checked_rows,
    listed,
    listing_bytes,
)
from streamseg.review.markup import as_jpeg, base64
from streamseg.review.matching import files_of
from streamseg.review.record import Labelled, Reason, open_labelled
from streamseg.review.totals import FolderTotals, flags_of, name_of
from streamseg.store.legend import Legend, Swatch
from streamseg.store.paths import StorePath
from streamseg.writers.shrinking import in_palette, shrink, shrinking_demand, step_for

SIDE, SIDE_OF_MANY = 720, 320  # A thumbnail opens to its full size.
MANY = 100
BLOCK_BYTES = 3 << 18  # A multiple of 3, so that blocks of base64 can be joined.


class Thumbnail(NamedTuple):
    row: Row
    pictures: list[str]  # of the scan and of its labels
    reasons: list[Reason]
    warning: str

    @property
    def name(self) -> str:
        return name_of(self.row)

    @property
    def flags(self) -> list[str]:
        return flags_of(self.row)


def describe_folder(job: Job, root: Any, results: str, options: Reporting) -> dict[str, Any]:
    resources = job.resources.less(listing_bytes(results))
    resources.check_fits_a_page()
    job, root = Job(resources, job.folder, job.codec, job.progress), os.fspath(root)
    totals, listing, backlog = FolderTotals(options.thumbnails), job.folder / "rows", Backlog()
    os.makedirs(job.folder.path, exist_ok=True)
    with gzip.open(listing.path, "wt", compresslevel=4) as file:
        for row in checked_rows(root, results, options):
            with blaming(results, row):
                totals.add(row)
                backlog.add(row)
                file.write(listed(row))
    rows = totals.pictured()
    return {
        "name": public_name(root),
        "output": public_name(results),
        "totals": totals,
        "unfinished": backlog.in_words(root, results),
        "about_flags": FLAGS,
        "about_no_class": KINDS[OUTSIDE],
        "pictured": len(rows),
        # Both are made while the page is written, so neither is ever held whole.
        "thumbnails": _thumbnails(job, root, results, rows),
        "rows": _blocks(listing),
    }


def _blocks(file: StorePath) -> Iterator[str]:
    with open(file.path, "rb") as content:
        yield from map(base64, iter(partial(content.read, BLOCK_BYTES), b""))


def _thumbnails(job: Job, root: str, results: str, rows: list[Row]) -> Iterator[Thumbnail]:
    side = SIDE_OF_MANY if len(rows) > MANY else SIDE
    for number, row in enumerate(rows):
        job.progress("pages", number, len(rows))
        own = Job(job.resources, job.folder / "page", job.codec, None)
        try:
            with open_labelled(*files_of(root, results, row), row["page"], None) as labelled:
                pictures = [as_jpeg(half, 70) for half in _thumbnail_pair(own, labelled, side)]
                reasons = labelled.among_peers(assessment_in(results, row)).reasons
                thumbnail = Thumbnail(row, pictures, reasons, labelled.doubt)
        except (InputError, UsageError) as error:  # One lost page leaves the rest worth seeing.
            cause = without_folders(str(error), root, results)
            thumbnail = Thumbnail(row, [], [], f"No picture: {cause}")
        yield thumbnail
        own.folder.remove()


def _palette(labelled: Labelled) -> np.ndarray:
    """In their own colours, pale specks that were kept as ink would pass for paper."""
    classes = labelled.classes
    clear = clear_colours(classes) if labelled.record.run.method == "layers" else {}
    swatches = {c.label: Swatch(c.name, clear.get(c.label, c.colour)) for c in classes}
    return Legend(swatches).palette(labelled.labels.header.dtype)


def _thumbnail_pair(job: Job, labelled: Labelled, side: int) -> tuple[np.ndarray, np.ndarray]:
    image, labels, record = labelled
    step, demand = step_for(image.header.shape, side), shrinking_demand(side)
    with job.normalised_pass("image", image, demand, record.reading.range) as tile_pass:
        before = shrink(tile_pass, "thumbnail of the scan", step)
    demand += Demand(shared_bytes=image.header.resident_bytes)
    with job.tile_pass("labels", labels, demand) as tile_pass:
        paint = partial(in_palette, _palette(labelled))
        return before, shrink(tile_pass, "thumbnail of the labels", step, paint)
