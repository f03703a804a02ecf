"""Which values a label image holds, where it does not say so itself."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from streamseg.engine.plan import Demand
from streamseg.engine.tile_pass import Tile, TilePass
from streamseg.errors import InputError
from streamseg.readers import Patch
from streamseg.readers.labels import NO_LABEL, LabelSource, labels_at, run_starts
from streamseg.store.checkpoints import Totals

MOST_CLASSES, MOST_COLOURS = 65_000, 4096
# A tile is part of a photograph if it has more values than this, and many runs, most of them short.
PHOTOGRAPH_VALUES, PHOTOGRAPH_RUNS, SHORT_RUN = 32, 1000, 2
DEMAND = Demand(pixel_bytes=80, label_bytes=0, shared_bytes=200 * MOST_CLASSES)


class Values(NamedTuple):
    labels: np.ndarray  # in rising order
    pixels: np.ndarray
    on_edge: np.ndarray  # of those pixels, how many lie on the image's edge


def survey(tile_pass: TilePass, source: LabelSource, is_trusted: bool) -> Values:
    """Refuses a photograph, unless the values are trusted to be labels."""
    combine = partial(_combined, source.name, source.is_colour)
    summarise = partial(_summarised, None if is_trusted else source.name, combine)
    return Values(*tile_pass.reduce("finding classes", summarise, combine))


def _summarised(suspect: str | None, combine: partial, tiles: Iterable[Tile]) -> Totals:
    return reduce(combine, (_values(suspect, tile) for tile in tiles), (np.empty(0, int),) * 3)


def _values(suspect: str | None, tile: Tile) -> Values:
    patch, (height, width) = Patch(tile.pixels, tile.valid), tile.box.shape
    starts = run_starts(patch)
    runs, lengths = labels_at(patch, starts[:-1]), np.diff(starts)
    labels = np.unique(runs)
    is_grainy = len(runs) > PHOTOGRAPH_RUNS and np.mean(lengths <= SHORT_RUN) > 0.5
    if suspect and len(labels) > PHOTOGRAPH_VALUES and is_grainy:
        raise _photograph(suspect)
    top, bottom = np.arange(width), np.arange((height - 1) * width, height * width)
    sides = top, np.arange(height) * width, bottom, np.arange(1, height + 1) * width - 1
    is_edge = np.equal(tile.box, (0, 0, *tile.image))
    edge = np.concatenate([top[:0], *(side for side, on in zip(sides, is_edge, strict=True) if on)])
    pixels = np.bincount(labels.searchsorted(runs), lengths).astype(int)
    on_edge = np.bincount(labels.searchsorted(labels_at(patch, edge)), minlength=len(labels))
    return Values(*(column[labels != NO_LABEL] for column in (labels, pixels, on_edge)))


def _combined(name: str, is_colour: bool, first: Totals, second: Totals) -> Totals:
    labels, places = np.unique(np.append(first[0], second[0]), return_inverse=True)
    if is_colour and len(labels) > MOST_COLOURS:
        raise _photograph(name)
    if len(labels) > MOST_CLASSES:
        raise InputError(
            f"{name} has more than {MOST_CLASSES:,} classes, which is too many to trace"
        )
    counts = (np.bincount(places, np.append(first[n], second[n]), len(labels)) for n in (1, 2))
    return labels, *(count.astype(int) for count in counts)


def _photograph(name: str) -> InputError:
    return InputError(
        f"{name} looks like a photograph or a scan, not like labels: "
        "trace what `layers` or `segment` makes of it"
    )
