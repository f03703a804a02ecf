"""From a tile's ranks to the chains of its centre lines.

Every choice rests on pixels within the halo, so two tiles make the same one near their seam.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamseg.engine.tile_pass import Tile
from streamseg.geometry import Box
from streamseg.tracing.chains import Chains
from streamseg.tracing.columns import BLANK, OUTSIDE
from streamseg.tracing.lines.neighbours import COUNT

SIDE = 1024  # of a tile, which is large to spread the cost of its halo
PIXEL_BYTES = 60
FRAME = 4  # blank pixels around a block, so that no kernel needs to mind its edge
LEAST_REACH = 24  # Thin lines too need room for gaps, and to show their direction.
SIMPLIFYING_SHARE = 0.4  # of the tolerance; the rest is for the pixels' own error


class _Graph(NamedTuple):
    """See `skeleton_kernel`."""

    path: np.ndarray
    starts: np.ndarray
    forks: np.ndarray  # at each end of each edge
    fork_pixels: np.ndarray
    parents: np.ndarray  # of each fork, among those that touch


def halo(max_width: int) -> int:
    return _seen_whole(max_width) + 8


def _seen_whole(max_width: int) -> int:
    """The extent up to which a tile sees all of whatever reaches it."""
    return 3 * max(max_width, LEAST_REACH)


def _widest_stipple(max_width: int) -> float:
    return max(max_width, LEAST_REACH) / 3


def centre_lines(
    strokes: np.ndarray, tile: Tile, tolerance: float, max_width: int
) -> tuple[Chains, np.ndarray | None]:
    """The tile's lines, and the ranks of any areas that are too wide for one.

    In `strokes`, an ink that is not traced is OUTSIDE.
    """
    from streamseg.tracing.lines import area_kernel, blob_kernel

    block = np.pad(strokes, FRAME)
    ranks, stride = block.reshape(-1), block.shape[1]
    is_traced = (ranks != BLANK) & (ranks != OUTSIDE)
    area_kernel.fill_pinholes(ranks, stride, _places(is_traced), is_traced)
    pixels, areas = _places(is_traced), np.zeros(len(ranks), ranks.dtype)
    cores = np.empty_like(pixels)
    cores = cores[: blob_kernel.find_cores(ranks, stride, pixels, cores)]
    middles = cores if max_width >= 3 * blob_kernel.CORE else pixels
    has_areas = area_kernel.may_be_wide(ranks, stride, middles, max_width)
    if has_areas and area_kernel.wide_areas(ranks, stride, pixels, max_width, areas):
        blob_kernel.remove_crossings(ranks, stride, cores, _seen_whole(max_width), areas)
        pixels, ranks[areas > 0] = pixels[areas[pixels] == BLANK], OUTSIDE
    chains, blobs = _lines(block, pixels, cores, areas, tile, tolerance, max_width)
    if not (has_areas or blobs):
        return chains, None
    # An area keeps its pinholes, as any outline does.
    return chains, areas.reshape(block.shape)[FRAME:-FRAME, FRAME:-FRAME] * (strokes != BLANK)


def _places(is_set: np.ndarray) -> np.ndarray:
    from streamseg.tracing.lines.area_kernel import list_bits

    bits = np.packbits(is_set, bitorder="little")
    places = np.empty(np.count_nonzero(is_set), np.int32)
    list_bits(np.pad(bits, (0, -len(bits) % 8)).view("<u8"), places)
    return places


def _graph(block: np.ndarray, pixels: np.ndarray, most: int, codes: np.ndarray) -> _Graph:
    from streamseg.tracing.lines import skeleton_kernel

    ranks, stride = block.reshape(-1), block.shape[1]
    pixels = pixels[: skeleton_kernel.thin(ranks, stride, pixels, codes)]
    skeleton_kernel.prune(ranks, stride, pixels, most, codes)
    links = COUNT[codes[pixels]]
    fork_pixels = pixels[links > 2]
    edges, parents = np.count_nonzero(links < 3), np.arange(len(fork_pixels), dtype=np.int32)
    path, starts = np.empty(3 * edges + 1, np.int32), np.empty(edges + 1, np.int32)
    forks = np.empty(2 * edges, np.int32)
    edges = skeleton_kernel.find_edges(
        codes, stride, pixels, fork_pixels, parents, path, starts, forks
    )
    return _Graph(
        path[: starts[edges]], starts[: edges + 1], forks[: 2 * edges], fork_pixels, parents
    )


def _lines(
    block: np.ndarray, pixels: np.ndarray, cores: np.ndarray, areas: np.ndarray, tile: Tile, tolerance: float, max_width: int
) -> tuple[Chains, int]:
    """Also counts the blobs, which it adds to `areas`."""
    from streamseg.tracing.lines import (
        blob_kernel,
        cap_kernel,
        centre_kernel,
        gap_kernel,
        junction_kernel,
        line_kernel,
    )

    ranks, stride, codes = block.reshape(-1), block.shape[1], np.zeros(block.size, np.uint8)
    path, starts, forks, fork_pixels, parents = _graph(block, pixels, max_width, codes)
    firsts = path[starts[:-1]]
    classes = ranks[firsts]

    points = np.empty((len(path), centre_kernel.POINT_COLUMNS), np.float32)
    ends = np.empty((len(forks), centre_kernel.END_COLUMNS), np.float32)
    sizes = np.empty(len(fork_pixels), np.float32)
    centre_kernel.centre(ranks, stride, path, starts, max_width, points)
    centre_kernel.fork_sizes(ranks, stride, fork_pixels, max_width, sizes)
    centre_kernel.aim(points, starts, forks, sizes, ends)

    partners, is_dropped = np.full(len(forks), -1, np.int32), np.zeros(len(classes), bool)
    knots = np.zeros((len(fork_pixels), junction_kernel.KNOT_COLUMNS), np.float32)
    longest = halo(max_width) // 2
    gap_kernel.bridge(ranks, codes, stride, classes, starts, forks, ends, longest, partners)
    junction_kernel.find_knots(
        starts, forks, fork_pixels, sizes, stride, parents, knots, is_dropped
    )
    junction_kernel.drop_spurs(starts, forks, knots, partners, is_dropped)
    bridged = firsts[np.flatnonzero(partners >= 0) >> 1]
    junction_kernel.resolve(starts, forks, knots, ends, partners, is_dropped)
    blobs = blob_kernel.add_blobs(
        ranks, stride, cores, bridged, _widest_stipple(max_width), _seen_whole(max_width), areas
    )
    is_dropped |= areas[firsts] != BLANK
    cap_kernel.extend(ranks, stride, classes, forks, partners, ends)

    top, left = tile.outer.top - FRAME, tile.outer.left - FRAME
    is_ours = np.zeros(block.shape, bool)
    is_ours[tile.box.within(Box.of(block.shape).moved(top, left))] = True
    crossings = 4 * sum(tile.box.shape) + len(forks)
    chains = Chains.room(len(classes) + crossings, len(path) + 4 * crossings)
    count = line_kernel.make_chains(
        *(path, starts, points, classes, forks, ends, partners, is_dropped, is_ours.reshape(-1)),
        *((left, top), (stride, tile.image[1]), SIMPLIFYING_SHARE * tolerance, *chains),
    )
    return chains.first(count), blobs
