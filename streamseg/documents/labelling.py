"""One tile's way from pixels to layers: find the strokes, tell the inks apart, add the ground.

The tiles are one fixed grid, whatever the plan. So labels are exact, although the network sees
further than a tile's halo.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from streamseg.documents import inks
from streamseg.documents.cleaning import Cleaning, cleaned, cleaned_bitonal
from streamseg.documents.corrections.lesson import Painted
from streamseg.documents.corrections.revising import Corrections, strokes_of
from streamseg.documents.dropping import Separated
from streamseg.documents.grids import interpolated, nearest
from streamseg.documents.layer import Layer
from streamseg.documents.layout import Region
from streamseg.documents.morphology import dilated
from streamseg.documents.page import SCALES, Page
from streamseg.documents.planes import planes_of
from streamseg.documents.risk import doubts
from streamseg.documents.strokes import REACH, Strokes, flattened_window
from streamseg.documents.tones import ALWAYS, BESIDE, NEVER, Tones
from streamseg.engine.machine import release_freed_memory_at_times
from streamseg.engine.plan import MB, TILE, Demand
from streamseg.engine.planes import UNDERLYING, Plane
from streamseg.engine.tile_pass import Tile, TilePass
from streamseg.geometry import Box, Shape
from streamseg.store.tiles import TileStore
from streamseg.writers.choosing import chosen_labels
from streamseg.writers.planes import CleanedPlane

PAPER, OUTSIDE = 0, 255
WINDOW_BYTES = 24 * MB  # the network's input and its layers; it is done when inks are told apart
DEMAND = Demand(
    halo=REACH * SCALES[-1],  # The scale is not known beforehand.
    whole_tiles=True,
    pixel_bytes=3,
    slack_bytes=10 * MB,
    worker_bytes=3 * MB + max(WINDOW_BYTES, inks.WORKING_BYTES),
)


class Labels(NamedTuple):
    """The labels that a model gives to the parts of one page."""

    inks: tuple[inks.Ink, ...]
    of_inks: np.ndarray
    of_fills: np.ndarray  # for each tint
    of_pictures: int
    corrections: Corrections = Corrections()  # Its taught classes are the last of the inks.


def halo_of(page: Page) -> int:
    return REACH * page.scale


def write_planes(
    tile_pass: TilePass, page: Page, labels: Labels, classes: Sequence[Layer]
) -> dict[str, TileStore]:
    """The labels, and whichever other planes the writers want of this method."""
    overlaps = UNDERLYING in tile_pass.wanted and len(labels.inks) > 1
    planes, cleaning = [Plane.of_labels(np.uint8), *[UNDERLYING] * overlaps], None
    for plane in tile_pass.wanted:
        if isinstance(plane, CleanedPlane):
            swatches = {layer.label: layer.swatch for layer in reversed(classes)}
            dropped = [PAPER, *chosen_labels(plane.drop, swatches)]
            cleaning = _cleaning(page, labels, tile_pass.header.shape, plane.channels, dropped)
            planes.append(plane)
    make = partial(label, page, labels, overlaps, cleaning, doubts.Counter.of(classes))
    planes.append(doubts.plane_for(tile_pass.header.shape))
    return tile_pass.write("labels", planes, make, halo_of(page))


def _cleaning(
    page: Page, labels: Labels, shape: Shape, channels: int, dropped: list[int]
) -> Cleaning:
    keeps_tones = np.full(OUTSIDE + 1, ALWAYS, np.uint8)
    keeps_tones[[*dropped, OUTSIDE]] = NEVER
    keeps_tones[PAPER] = BESIDE
    tones = Tones.of(page, shape, keeps_tones, labels.of_fills, labels.of_pictures)
    return Cleaning.of(page, channels, tones, np.isin(labels.of_inks, dropped))


def label(
    page: Page,
    labels: Labels,
    with_underlying: bool,
    cleaning: Cleaning | None,
    counter: doubts.Counter | None,
    tile: Tile,
) -> list[np.ndarray]:
    """The labels and, if they are asked for, the inks under them, the cleaned page and doubts."""
    assert tile.box.top % TILE == tile.box.left % TILE == 0 and max(tile.box.shape) <= TILE
    release_freed_memory_at_times()
    under = np.zeros((*tile.box.shape, UNDERLYING.channels * with_underlying), np.uint8)
    planes = planes_of(tile.pixels, tile.valid)
    core = planes[:, *tile.core]
    strokes, corrections = None, labels.corrections
    if page.bitonal and not corrections.lesson:
        inked = core[0] == 255 * page.negative
        top = inked * labels.of_inks[0]
        pages = [cleaned_bitonal(cleaning, inked)] if cleaning else []
    else:
        grounds = _ground_labels(page, labels, core, tile.box)
        strokes, top = strokes_of(page, planes, tile.outer), grounds.copy()
        taught = corrections.revise(page, strokes)
        found = _add_inks(page, labels, strokes, taught, tile.box, top, under)
        pages = []
        if cleaning:
            pages.append(cleaned(cleaning, page, tile.box, core, grounds, strokes, found))
            if page.surround:  # A mark's soft edge would bring some of the surround with it.
                pages[0][top == OUTSIDE] = OUTSIDE
        if taught:
            taught.settle(strokes.logits)
    if (valid := corrections.valid(tile)) is not None:
        for plane in (top, *pages):  # The label of the outside is also white.
            plane[~valid] = OUTSIDE
    counts = [counter.cells(page, strokes, top, tile)] if counter else []
    return [top, *[under] * with_underlying, *pages, *counts]


def _ground_labels(page: Page, labels: Labels, planes: np.ndarray, box: Box) -> np.ndarray:
    top = np.full(box.shape, PAPER, np.uint8)

    def within(region: Region | None) -> np.ndarray | bool:
        return region is not None and region.pixels(box, planes)

    if np.any(filled := within(page.fill)):
        tints = nearest(labels.of_fills[page.tints], page.layout_side, box)
        np.copyto(top, tints, where=filled)
    np.copyto(top, np.uint8(labels.of_pictures), where=within(page.picture))
    np.copyto(top, np.uint8(OUTSIDE), where=within(page.surround))
    return top


def _add_inks(
    page: Page,
    labels: Labels,
    strokes: Strokes,
    taught: Painted | None,
    box: Box,
    top: np.ndarray,
    under: np.ndarray,
) -> Separated | None:
    scale, place = page.scale, box.moved(-strokes.box.top, -strokes.box.left)
    if not (inked := strokes.logits > 0).any():
        return None
    # Logits are interpolated, so that outlines keep the full resolution.
    own = inked[place.slices] if scale == 1 else interpolated(strokes.logits, scale, place) > 0
    if len(set(labels.of_inks.tolist())) == 1:
        if labels.of_inks[0] != PAPER:
            np.copyto(top, labels.of_inks[0], where=own)
        return Separated(labels.inks[:1], inked.view(np.uint8), inked.view(np.uint8))
    flat, wanted = flattened_window(strokes), place.reduced(scale)
    wanted = wanted.with_halo(inks.ALIGNMENT, inked.shape)
    own_inks = labels.inks[: len(labels.inks) - labels.corrections.taught_classes]
    found = inks.separate(flat, inked if scale == 1 else dilated(inked, 1), own_inks, wanted)
    if taught:
        found = taught.over(*found, len(own_inks))
    if scale == 1:  # The fringe that blur adds to a stroke has no ink on it.
        first, bits = (plane[place.slices].copy() for plane in found)
    else:
        first, bits = (nearest(plane, scale, place) for plane in found)
        bits = (bits | bits.dtype.type(1) << first >> 1) * own
    inks.stack(first, bits, labels.of_inks, top, under)
    return Separated(labels.inks, *found)
