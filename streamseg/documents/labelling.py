"""One tile's way from pixels to layers: flatten, find the strokes, tell the inks apart."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamseg import simd
from streamseg.documents import strokes
from streamseg.documents.flatten import WHITE, multiply
from streamseg.documents.hues import BINS, scaled_hue
from streamseg.documents.morphology import dilated, smoothed
from streamseg.documents.page import SCALES, Page
from streamseg.documents.palette import Palette
from streamseg.documents.paper import PAGE, SURROUND
from streamseg.documents.planes import planes_of
from streamseg.documents.strokes import BLOCK, REACH, SPARE
from streamseg.engine.plan import Demand
from streamseg.engine.tile_pass import Tile
from streamseg.geometry import Box, round_up
from streamseg.jit import inlined, kernel

PAPER, OUTSIDE = 0, 255
LANES = 64
ALIGNMENT = BLOCK * SCALES[-1]  # Tiles start on multiples of this.
DEMAND = Demand(halo=REACH * SCALES[-1], pixel_bytes=9)  # The scale is not known beforehand.
RIM_PAPER = int(0.7 * WHITE), int(1.08 * WHITE)  # At a page's edge, anything else is outside.
_scaled_hue = inlined(scaled_hue)


def halo_of(page: Page) -> int:
    return REACH * page.scale


def label(page: Page, palette: Palette, tile: Tile) -> np.ndarray:
    flat = planes_of(tile.pixels, page.negative)
    multiply(flat, tile.outer, page.gains, page.side)
    if tile.valid is not None:
        flat[:, ~tile.valid] = WHITE
    if palette.classes.any():
        labels = _inks(page, palette, _shrunk(_padded(flat, tile, page), page.scale), tile.box)
        labels = labels[Box.of(tile.box.shape).slices]
    else:
        labels = np.full(tile.box.shape, PAPER, np.uint8)
    _mark_surround(labels, flat[len(flat) // 2][tile.core], tile.box, page)
    if tile.valid is not None:
        labels[~tile.valid[tile.core]] = OUTSIDE
    return labels


def _padded(flat: np.ndarray, tile: Tile, page: Page) -> np.ndarray:
    """Whole blocks with a whole halo: beyond the image lies its mirror image."""
    halo, mirrored, repeated = halo_of(page), [(0, 0)], [(0, 0)]
    for core, held in zip(tile.core, tile.outer.shape, strict=True):
        missing = round_up(core.stop - core.start, BLOCK * page.scale) + core.start + halo - held
        mirrored.append((halo - core.start, min(missing, halo)))
        repeated.append((0, max(missing - halo, 0)))  # A narrow tile has no more to mirror.
    if np.any(mirrored):
        flat = np.pad(flat, mirrored, "symmetric")
    return np.pad(flat, repeated, "edge") if np.any(repeated) else flat


def _shrunk(flat: np.ndarray, scale: int) -> np.ndarray:
    if scale == 1:
        return flat
    rows = sum(flat[:, k::scale].astype(np.uint16) for k in range(scale))
    sums = sum(np.asarray(rows)[..., k::scale] for k in range(scale))
    return np.asarray((sums + scale**2 // 2) // scale**2, np.uint8)


def _inks(page: Page, palette: Palette, flat: np.ndarray, box: Box) -> np.ndarray:
    scale, top, left = page.scale, box.top - halo_of(page), box.left - halo_of(page)
    padded = Box(top, left, top + scale * flat.shape[1], left + scale * flat.shape[2])
    logits = strokes.logits_of(flat, page.sampled(page.solid, padded, BLOCK * scale), page.style)
    _fill_washes(logits, flat, page.sampled(page.wash, padded, BLOCK * scale))
    ink, inner = logits > 0, np.s_[SPARE:-SPARE, SPARE:-SPARE]
    labels = (ink if scale == 1 else dilated(ink, 1))[inner].astype(np.uint8)
    if palette.classes.size == 1:
        labels *= palette.classes[0, 0]
    else:
        _tell_apart(flat, *palette, labels)
    if scale == 1:
        return labels
    # The odds are interpolated, so that outlines keep the full resolution.
    labels = labels.repeat(scale, 1).repeat(scale, 0)
    fine, margin = np.ones((1, *labels.shape), np.uint8), SPARE * scale
    inside = Box(margin, margin, margin + labels.shape[0], margin + labels.shape[1])
    multiply(fine, inside, logits[None] + np.float32(128), scale)
    return labels * (fine[0] > 128)


def _fill_washes(logits: np.ndarray, flat: np.ndarray, bounds: np.ndarray) -> None:
    """From close by, a pale solid looks like a stain. Only the survey has seen its outline."""
    if bounds.any():
        inner = np.s_[REACH - SPARE : SPARE - REACH]
        strongest = smoothed(flat.min(axis=0).astype(np.uint16))[inner, inner]
        logits[strongest < bounds.repeat(BLOCK, 1).repeat(BLOCK, 0)[inner, inner]] = 127


def _mark_surround(labels: np.ndarray, brightness: np.ndarray, box: Box, page: Page) -> None:
    rows = np.arange(box.top, box.bottom) // page.side
    columns = np.arange(box.left, box.right) // page.side
    zones = page.zones[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    if (zones != PAGE).any():
        zones = zones.take(columns - columns[0], 1)[rows - rows[0]]
        not_paper = (labels != PAPER) | (brightness < RIM_PAPER[0]) | (brightness > RIM_PAPER[1])
        labels |= (zones + not_paper >= SURROUND) * np.uint8(OUTSIDE)


@kernel
def _tell_apart(
    flat: np.ndarray,
    classes: np.ndarray,
    taps: tuple[int, int, int],
    labels: np.ndarray,
) -> None:
    """Replace each 1 in `labels` by the class of the hue around it.

    The paper beside a stroke counts too, since scanners and JPEG smear colour more than grey.
    """
    width, table = labels.shape[1], classes.reshape(-1)
    room = (width // LANES + 2) * LANES
    columns, sums = np.zeros((3, room), np.uint16), np.empty((3, room), np.uint16)
    bins, inked = np.empty(width, np.uint16), np.zeros(room, np.uint8)
    half, paper = np.float32(BINS / 2), WHITE * (taps[0] + 2 * taps[1] + 2 * taps[2]) ** 2
    for y in range(labels.shape[0]):
        for channel in range(3):
            start = (
                (channel % len(flat) * flat.shape[1] + y + REACH - 2) * flat.shape[2] + REACH - 2
            )
            for x in range(0, width + 4, LANES):
                total = _filtered(flat, start + x, flat.shape[2], taps, columns)
                simd.store(columns, channel * room + x, total)
        for at in range(0, 3 * room - LANES, LANES):
            total = _filtered(columns, at, 1, taps, columns)
            simd.store(sums, at, simd.maximum(total, paper) - total)
        red, green, blue, out = sums[0], sums[1], sums[2], labels[y]
        for x in range(width):
            r, g, b = np.float32(red[x]), np.float32(green[x]), np.float32(blue[x])
            unit = half / np.sqrt(r * r + g * g + b * b + np.float32(1))
            across, up = _scaled_hue(r, g, b, unit)
            bins[x], inked[x] = np.int32(half + across) * BINS + np.int32(half + up), out[x]
        for first in range(0, width, LANES):
            ink = simd.bits(simd.load(inked, first, LANES) > 0)
            while ink:
                place = np.uint64(first + simd.lowest_bit(ink))
                out[place] = table[bins[place]]
                ink &= ink - 1


@inlined
def _filtered(
    values: np.ndarray, at: int, step: int, taps: tuple[int, int, int], like: np.ndarray
) -> Any:
    """The weighted sum of five vectors that lie `step` apart, in the type of `like`."""
    a = simd.cast(simd.load(values, at, LANES), like)
    b = simd.cast(simd.load(values, at + step, LANES), like)
    c = simd.cast(simd.load(values, at + 2 * step, LANES), like)
    d = simd.cast(simd.load(values, at + 3 * step, LANES), like)
    e = simd.cast(simd.load(values, at + 4 * step, LANES), like)
    return c * taps[0] + (b + d) * taps[1] + (a + e) * taps[2]
