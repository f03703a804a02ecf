"""The contents of the report on one image."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from streamseg.engine.job import Job
from streamseg.engine.plan import MB
from streamseg.engine.scan import Scan, Tile
from streamseg.errors import UsageError
from streamseg.geometry import Box, round_up
from streamseg.outputs.overviews import FACTOR
from streamseg.pages import is_folder_of_images, is_path
from streamseg.report.chart import convergence
from streamseg.report.crops import Spot, search, spots_in
from streamseg.report.record import Record, Share, open_labelled, open_levels
from streamseg.sources import Patch
from streamseg.views.markup import as_jpeg, as_png, base64
from streamseg.views.shrinking import as_rgb, every_nth, shrink, shrinking_demand, step_for

if TYPE_CHECKING:
    from streamseg.report import Reporting

SIDE, SIDE_WHEN_TIGHT = 2048, 1024
MOST_LISTED = 256
MOST_CROPS = 24
PAGE_BYTES = 24 * MB  # the coded pictures, and the template's copies of them
SPECK = 0.003  # A class with less of its crop is pointed at.


class Layer(NamedTuple):
    """Labels as the page's script takes them."""

    height: int
    width: int
    content: str

    @classmethod
    def of(cls, labels: np.ndarray) -> Layer:
        stored = np.ascontiguousarray(labels, "<u2" if labels.max() > 255 else "u1")
        return cls(labels.shape[0], labels.shape[1], base64(zlib.compress(stored.data, 3)))


class Crop(NamedTuple):
    entry: Share
    spot: Spot
    box: Box
    scan: str
    labels: Layer
    is_speck: bool


def describe_image(job: Job, image: Any, output: str, options: Reporting) -> dict[str, Any]:
    if is_folder_of_images(output):
        raise UsageError(f"{output} is a folder of results, so the input must be a folder too")
    side = SIDE if job.resources.spare_bytes > 160 * MB else SIDE_WHEN_TIGHT
    demand = shrinking_demand(side, held_bytes=PAGE_BYTES)
    with (
        open_labelled(image, output, options.page, options.select) as labelled,
        open_levels(labelled.labels) as levels,
    ):
        source, _, record = labelled
        for each in (source, *levels):  # Refuses at once.
            job.resources.suited_to(each, demand).plan(each, demand)
        step = step_for(source.header.shape, side)
        step = round_up(step, FACTOR) if step > 2 * FACTOR else step  # A stored level then serves.
        depth = max(depth for depth in range(len(levels)) if step % FACTOR**depth == 0)
        with job.scan(f"labels {depth}", levels[depth], demand) as scan:
            overview = every_nth(scan, "reading the labels", step // FACTOR**depth)

        listed = _extremes(labelled.classes, MOST_LISTED)
        shown = _extremes([entry for entry in listed if entry.pixels], MOST_CROPS)
        rarest_first = [entry.label for entry in sorted(shown, key=lambda entry: entry.pixels)]
        spots = spots_in(overview, step, rarest_first)
        spots |= search(job, levels[: depth + 1], set(rarest_first) - set(spots), demand)
        shown = [entry for entry in shown if entry.label in spots]
        boxes = [spots[entry.label].crop(source.header.shape) for entry in shown]
        layer = Layer.of(overview)
        del overview

        with job.scan("labels 0", levels[0], demand) as scan:
            cuts = [patch.pixels[..., 0] for patch in _read(scan, boxes)]
        with job.levelled_scan("image", source, demand, record.reading.range) as scan:
            picture = as_jpeg(shrink(scan, "reading the scan", step), quality=80)
            scans = [as_jpeg(as_rgb(patch), quality=90) for patch in _read(scan, boxes)]
    return {
        "name": os.path.basename(source.name.rstrip("/")) if is_path(image) else source.name,
        "input": source.name,
        "output": output,
        "header": source.header,
        "record": record,
        "classes": listed,
        "unlisted": len(labelled.classes) - len(listed),
        "step": step,
        "scan": picture,
        "labels": layer,
        "crops": [
            Crop(e, spots[e.label], box, jpeg, Layer.of(cut), np.mean(cut == e.label) < SPECK)
            for e, box, jpeg, cut in zip(shown, boxes, scans, cuts, strict=True)
        ],
        "frames": _frames(record, shown),
        "chart": convergence(record.model.history),
    }


def _extremes(classes: Sequence[Share], most: int) -> list[Share]:
    """Where there are too many classes, the commonest and the rarest, in the order of labels."""
    ranked = sorted(classes, key=lambda entry: (not entry.pixels, -entry.pixels))
    present = max(most, sum(entry.pixels > 0 for entry in classes))
    kept = ranked[: most // 2] + ranked[present - most // 2 : present]
    return sorted(kept, key=lambda entry: entry.label)


def _read(scan: Scan, boxes: Sequence[Box]) -> list[Patch]:
    patches: list[Patch] = []
    scan.map("cutting crops", _copied, patches.extend, boxes=boxes, run=1)
    return patches


def _copied(tiles: Iterable[Tile]) -> list[Patch]:
    """A view would keep its whole chunk alive, and only three channels are shown."""
    return [
        Patch(t.pixels[..., :3].copy(), None if t.valid is None else t.valid.copy()) for t in tiles
    ]


def _frames(record: Record, classes: Sequence[Share]) -> list[tuple[Share, str]]:
    by_label = {entry.label: entry for entry in classes}
    framed = [each for each in record.model.classes if each.frame and each.label in by_label]
    return [
        (by_label[each.label], as_png(as_rgb(Patch(np.rint(each.frame or ()).astype(np.uint8)))))
        for each in framed[:MOST_LISTED]
    ]
