"""The contents of the report on one image."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamseg.engine.job import Job
from streamseg.engine.plan import MB, Demand
from streamseg.engine.resources import Need, Resources
from streamseg.engine.tile_pass import Tile, TilePass
from streamseg.errors import UsageError
from streamseg.geometry import Box, round_up
from streamseg.locations import public_name
from streamseg.options import Reporting
from streamseg.pages import is_folder_of_images
from streamseg.readers import Patch, Source
from streamseg.review.chart import convergence
from streamseg.review.colours import PLAIN, clear_colours
from streamseg.review.crops import Spot, search, spots_in
from streamseg.review.markup import as_jpeg, as_png, base64
from streamseg.review.record import Reason, Record, Share, extremes, open_labelled, open_levels
from streamseg.store.legend import nodata_label
from streamseg.store.overviews import FACTOR
from streamseg.writers.shrinking import as_rgb, every_nth, shrink, shrinking_demand, step_for

SIDE, SIDE_WHEN_TIGHT = 2048, 1024
MOST_LISTED = 256
MOST_CROPS = 24  # of classes
MOST_PLACES, MOST_REASONS = 2, 6  # that get close-ups
PAGE_BYTES = 24 * MB  # the coded pictures, and the template's copies of them
SPECK = 0.003  # A class with less of its crop is pointed at.


class Overlay(NamedTuple):
    """Labels as the page's script takes them."""

    height: int
    width: int
    content: str

    @classmethod
    def of(cls, labels: np.ndarray) -> Overlay:
        stored = np.ascontiguousarray(labels, "<u2" if labels.max() > 255 else "u1")
        return cls(labels.shape[0], labels.shape[1], base64(zlib.compress(stored.data, 3)))


class Sight(NamedTuple):
    """What a close-up is about: a class, or a reason for the risk."""

    anchor: str
    spot: Spot
    entry: Share | None = None
    reason: Reason | None = None
    is_second: bool = False


class Crop(NamedTuple):
    sight: Sight
    box: Box
    scan: str
    labels: Overlay
    is_speck: bool


def describe_image(job: Job, image: Any, output: str, options: Reporting) -> dict[str, Any]:
    if is_folder_of_images(output):
        raise UsageError(f"{output} is a folder of results, so the input must be a folder too")
    with (
        open_labelled(image, output, options.page, options.select) as labelled,
        open_levels(labelled.labels) as levels,
    ):
        source, _, record = labelled
        side, for_image, for_labels = _fitting(job.resources, source, levels)
        step = step_for(source.header.shape, side)
        step = round_up(step, FACTOR) if step > 2 * FACTOR else step  # A stored level then serves.
        listed = extremes(labelled.classes, MOST_LISTED)
        shown = extremes([entry for entry in listed if entry.pixels], MOST_CROPS)
        reasons, doubt = labelled.reasons, labelled.doubt
        overview, sights, cuts = _read_labels(job, levels, for_labels, step, shown, reasons)
        boxes = [sight.spot.crop(source.header.shape) for sight in sights]
        with job.normalised_pass("image", source, for_image, record.reading.range) as tile_pass:
            picture = as_jpeg(shrink(tile_pass, "reading the scan", step), quality=80)
            scans = [as_jpeg(as_rgb(patch), quality=90) for patch in _read(tile_pass, boxes)]
    by_label = {entry.label: entry for entry in shown}
    return {
        "name": public_name(source.name),
        "output": public_name(output),
        "header": source.header,
        "record": record,
        "classes": listed,
        "unlisted": len(labelled.classes) - len(listed),
        "clear": clear_colours(listed),
        "reasons": reasons,
        "doubt": doubt,
        "verdict": labelled.verdict,
        "is_every_class_shown": len(shown) == sum(entry.pixels > 0 for entry in listed),
        "scan": picture,
        "labels": overview,
        "crops": [
            Crop(sight, box, jpeg, Overlay.of(cut), _is_speck(sight, cut))
            for sight, box, jpeg, cut in zip(sights, boxes, scans, cuts, strict=True)
        ],
        "frames": _frames(record, by_label),
        "chart": convergence(record.model.history),
    }


def _fitting(
    resources: Resources, image: Source, levels: Sequence[Source], side: int = SIDE
) -> tuple[int, Demand, Demand]:
    """The overview's side, and the demands of scanning either file while the other is open."""
    for_image, for_labels = (
        shrinking_demand(side, PAGE_BYTES + sum(each.header.resident_bytes for each in others))
        for others in (levels, [image])
    )
    needs = [Need(level.name, level.header, for_labels) for level in levels]
    needs.append(Need(image.name, image.header, for_image))
    if side > SIDE_WHEN_TIGHT and not resources.fits(needs):
        return _fitting(resources, image, levels, SIDE_WHEN_TIGHT)
    resources.require(needs)
    return side, for_image, for_labels


def _read_labels(
    job: Job,
    levels: Sequence[Source],
    demand: Demand,
    step: int,
    classes: Sequence[Share],
    reasons: Sequence[Reason],
) -> tuple[Overlay, list[Sight], list[np.ndarray]]:
    """The overview, what the close-ups are about, and the labels of each.

    Each level is opened once, from coarse to fine: for a PNG, opening means decoding it all.
    """
    rarest_first = [entry.label for entry in sorted(classes, key=lambda entry: entry.pixels)]
    coarsest = max(depth for depth in range(len(levels)) if step % FACTOR**depth == 0)
    for depth in range(coarsest, -1, -1):
        with job.tile_pass(f"labels {depth}", levels[depth], demand) as tile_pass:
            if depth == coarsest:
                overview = every_nth(tile_pass, "reading the labels", step // FACTOR**depth)
                spots = spots_in(overview, step, rarest_first, nodata_label(levels[0].header.dtype))
            found = search(tile_pass, FACTOR**depth, set(rarest_first) - set(spots))
            spots |= {label: [spot] for label, spot in found.items()}
            if depth == 0:
                sights = [*_of_reasons(reasons), *_of_classes(classes, spots)]
                patches = _read(tile_pass, [s.spot.crop(tile_pass.header.shape) for s in sights])
    return Overlay.of(overview), sights, [patch.pixels[..., 0] for patch in patches]


def _of_reasons(reasons: Sequence[Reason]) -> list[Sight]:
    return [
        Sight(f"place-{n}-{k}", Spot(y + height // 2, x + width // 2), reason=reason)
        for n, reason in enumerate(reasons[:MOST_REASONS])
        for k, (x, y, width, height) in enumerate(reason.places[:MOST_PLACES])
    ]


def _of_classes(classes: Sequence[Share], spots: dict[int, list[Spot]]) -> list[Sight]:
    most = MOST_CROPS // max(1, len(classes))
    return [
        Sight(f"crop-{entry.label}{'-2' * k}", spot, entry, is_second=bool(k))
        for entry in classes
        for k, spot in enumerate(spots.get(entry.label, [])[: 1 if entry.kind in PLAIN else most])
    ]


def _is_speck(sight: Sight, labels: np.ndarray) -> bool:
    return bool(sight.entry and np.mean(labels == sight.entry.label) < SPECK)


def _read(tile_pass: TilePass, boxes: Sequence[Box]) -> list[Patch]:
    patches: list[Patch] = []
    tile_pass.map("cutting crops", _copied, patches.extend, boxes=boxes, run=1)
    return patches


def _copied(tiles: Iterable[Tile]) -> list[Patch]:
    """A view would keep its whole chunk alive, and only three channels are shown."""
    return [
        Patch(t.pixels[..., :3].copy(), None if t.valid is None else t.valid.copy()) for t in tiles
    ]


def _frames(record: Record, by_label: dict[int, Share]) -> list[tuple[Share, str]]:
    framed = [each for each in record.model.classes if each.frame and each.label in by_label]
    return [
        (by_label[each.label], as_png(as_rgb(Patch(np.rint(each.frame or ()).astype(np.uint8)))))
        for each in framed[:MOST_LISTED]
    ]
