"""From a tile's ranks to the chains of its centre lines.

Every choice rests on pixels within the halo, so two tiles make the same one near their seam.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamseg.geometry import Box, Shape
from streamseg.tracing.chains import Chains
from streamseg.tracing.columns import BLANK, OUTSIDE
from streamseg.tracing.lines.neighbours import COUNT

SIDE, LEAST_SIDE = 1024, 256  # Tiles are large, to spread the cost of their halo.
MOST_INK = 350_000  # A block with more pixels of ink is traced in halves, which bounds its memory.
PIXEL_BYTES, INK_BYTES = 16, 110
FRAME = 2  # blank pixels around a block, so that no kernel needs to mind its edge
LEAST_REACH = 24  # Thin lines too need room for gaps, and to show their direction.
SIMPLIFYING_SHARE = 0.4  # of the tolerance; the rest is for the pixels' own error


@dataclass(frozen=True)
class Limits:
    """What follows from the width of the widest line. All are in pixels."""

    max_width: int

    @property
    def reach(self) -> int:
        return max(self.max_width, LEAST_REACH)

    @property
    def halo(self) -> int:
        return 3 * self.reach + LEAST_REACH

    @property
    def longest_bridge(self) -> int:
        return 3 * self.reach // 2 + 4

    @property
    def widest_stipple(self) -> float:
        return self.reach / 3

    @property
    def largest_piece(self) -> int:
        """A tile sees all of one that reaches it, and all that makes this an area."""
        return self.halo - 3 * self.reach // 2 - 6

    @property
    def most_ink(self) -> int:
        return max(MOST_INK, (LEAST_SIDE + 2 * self.halo) ** 2)


class _Graph(NamedTuple):
    """See `skeleton_kernel`."""

    path: np.ndarray
    starts: np.ndarray
    forks: np.ndarray  # at each end of each edge
    fork_pixels: np.ndarray
    parents: np.ndarray  # of each fork, among those that touch


def centre_lines(
    strokes: np.ndarray,
    outer: Box,
    box: Box,
    image: Shape,
    tolerance: float,
    limits: Limits,
    areas: np.ndarray,
) -> Iterator[Chains]:
    """The lines in `box`. What is too wide for one is copied to `areas`, as far as outlines need.

    Both arrays cover `outer`. In `strokes`, an ink that is not traced is OUTSIDE.
    """
    seen, outlined = box.with_halo(limits.halo, image), box.with_halo(1, image)
    block = np.pad(strokes[seen.within(outer)], FRAME)
    is_traced = ((block != BLANK) & (block != OUTSIDE)).reshape(-1)
    if np.count_nonzero(is_traced) > limits.most_ink:
        del block, is_traced
        for half in _halves(box):
            yield from centre_lines(strokes, outer, half, image, tolerance, limits, areas)
        return
    frame = Box.of(block.shape).moved(seen.top - FRAME, seen.left - FRAME)
    pixels, found = _parted(block, is_traced, limits)
    if found is not None:  # An area keeps its pinholes, as any outline does.
        near = outlined.within(outer)
        areas[near] |= found[outlined.within(frame)] * (strokes[near] != BLANK)
    yield _lines(block, pixels, frame, box, image[1], tolerance, limits)


def _halves(box: Box) -> tuple[Box, Box]:
    height, width = box.shape
    if height >= width:
        return box._replace(bottom=box.top + height // 2), box._replace(top=box.top + height // 2)
    return box._replace(right=box.left + width // 2), box._replace(left=box.left + width // 2)


def _parted(
    block: np.ndarray, is_traced: np.ndarray, limits: Limits
) -> tuple[np.ndarray, np.ndarray | None]:
    """The pixels of strokes, and the ranks of any areas, which become OUTSIDE in `block`."""
    from streamseg.tracing.lines import area_kernel, piece_kernel

    ranks, stride, max_width = block.reshape(-1), block.shape[1], limits.max_width
    area_kernel.fill_pinholes(ranks, stride, _places(is_traced), is_traced)
    pixels = _places(is_traced)
    cores = np.empty_like(pixels)
    cores = cores[: piece_kernel.find_cores(ranks, stride, pixels, cores)]
    middles = cores if max_width >= 3 * piece_kernel.CORE else pixels
    areas, count = np.zeros(len(ranks), ranks.dtype), 0
    if area_kernel.may_be_wide(ranks, stride, middles, max_width):
        count = area_kernel.wide_areas(ranks, stride, pixels, max_width, areas)
        piece_kernel.remove_crossings(ranks, stride, cores, limits.largest_piece, areas)
    count += piece_kernel.add_blobs(
        ranks, stride, cores, limits.widest_stipple, limits.halo - 8, areas
    )
    if not count:
        return pixels, None
    is_area = areas[pixels] != BLANK
    ranks[pixels[is_area]] = OUTSIDE
    return pixels[~is_area], areas.reshape(block.shape)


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
    block: np.ndarray,
    pixels: np.ndarray,
    frame: Box,
    box: Box,
    image_width: int,
    tolerance: float,
    limits: Limits,
) -> Chains:
    """`block` covers `frame`."""
    from streamseg.tracing.lines import (
        cap_kernel,
        centre_kernel,
        corner_kernel,
        gap_kernel,
        junction_kernel,
        line_kernel,
    )

    ranks, stride, codes = block.reshape(-1), block.shape[1], np.zeros(block.size, np.uint8)
    max_width = limits.max_width
    path, starts, forks, fork_pixels, parents = _graph(block, pixels, max_width, codes)
    classes = ranks[path[starts[:-1]]]

    points = np.empty((len(path), centre_kernel.POINT_COLUMNS), np.float32)
    ends = np.empty((len(forks), centre_kernel.END_COLUMNS), np.float32)
    sizes = np.empty(len(fork_pixels), np.float32)
    centre_kernel.centre(ranks, stride, path, starts, max_width, points)
    centre_kernel.fork_sizes(ranks, stride, fork_pixels, max_width, sizes)
    centre_kernel.aim(points, starts, forks, sizes, ends)

    partners, is_dropped = np.full(len(forks), -1, np.int32), np.zeros(len(classes), bool)
    knots = np.zeros((len(fork_pixels), junction_kernel.KNOT_COLUMNS), np.float32)
    longest = limits.longest_bridge
    gap_kernel.bridge(ranks, codes, stride, classes, starts, forks, ends, longest, partners)
    junction_kernel.find_knots(
        starts, forks, fork_pixels, sizes, stride, parents, knots, is_dropped
    )
    junction_kernel.drop_spurs(starts, forks, knots, partners, is_dropped)
    junction_kernel.resolve(starts, forks, knots, ends, partners, is_dropped)
    cap_kernel.extend(ranks, stride, classes, forks, partners, ends)

    is_ours = np.zeros(block.shape, bool)
    is_ours[box.within(frame)] = True
    crossings = 4 * sum(box.shape) + len(forks)
    chains = Chains.room(len(classes) + crossings, len(path) + 4 * crossings)
    count = line_kernel.make_chains(
        *(path, starts, points, classes, forks, ends, partners, is_dropped, is_ours.reshape(-1)),
        *((frame.left, frame.top), (stride, image_width), SIMPLIFYING_SHARE * tolerance, *chains),
    )
    if tolerance:
        corner_kernel.sharpen(ranks, stride, (frame.left, frame.top), *chains.first(count))
    return chains.first(count)
