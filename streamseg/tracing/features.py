"""Finished polygons or lines, on their way to a file."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamseg.readers.placement import Placement, Transform
from streamseg.tracing.columns import STEPS

BLOCK_POINTS = 1 << 16  # that are placed and encoded at once


class Measures(NamedTuple):
    bounds: np.ndarray  # the least and most x, and the least and most y
    fields: dict[str, np.ndarray]  # the area, or the length and the width


class Features(NamedTuple):
    points: np.ndarray  # x and y, in steps
    starts: np.ndarray  # of each ring or line in `points`, and their end
    firsts: np.ndarray  # of each feature in `starts`, and their end; a shell precedes its holes
    ranks: np.ndarray  # of their classes, in rising order
    widths: np.ndarray | None  # of lines, in pixels

    @property
    def are_lines(self) -> bool:
        return self.widths is not None

    def blocks(self) -> Iterator[Features]:
        """Each is of one class, and has few points or else a single feature."""
        offsets = self.starts[self.firsts]
        cuts = np.diff(offsets[:-1] // BLOCK_POINTS, prepend=-1) > 0
        cuts |= (np.diff(self.ranks, prepend=-1) > 0) | (np.diff(offsets) > BLOCK_POINTS)
        for low, high in pairwise([*np.flatnonzero(cuts).tolist(), len(self.ranks)]):
            yield Features(
                self.points[offsets[low] : offsets[high]],
                self.starts[self.firsts[low] : self.firsts[high] + 1] - offsets[low],
                self.firsts[low : high + 1] - self.firsts[low],
                self.ranks[low:high],
                None if self.widths is None else self.widths[low:high],
            )

    def stretches(self, transform: Transform) -> Iterator[tuple[np.ndarray, int, int, int]]:
        """A block's coordinates, in one stretch unless it is a huge feature. With each come the
        places of its first point, of that point's ring, and of that ring's feature."""
        for first in range(0, len(self.points), 2 * BLOCK_POINTS):
            pixels = self.points[first : first + 2 * BLOCK_POINTS] * (1 / STEPS)
            yield transform(pixels), first, *self.owners(first)

    def owners(self, point: int) -> tuple[int, int]:
        """The ring and the feature that a point belongs to."""
        ring = int(self.starts.searchsorted(point, "right")) - 1
        return ring, int(self.firsts.searchsorted(ring, "right")) - 1

    def measured(self, placement: Placement) -> Measures:
        from streamseg.tracing import chain_kernel
        from streamseg.tracing import measure_kernel as kernel

        totals, last = np.zeros((len(self.ranks), kernel.COLUMNS)), np.zeros(2)
        for stretch in self.stretches(placement.transform):
            kernel.measure(
                *stretch, self.starts, self.firsts, self.are_lines, placement.radians, last, totals
            )
        bounds, sizes = totals[:, : kernel.SIZE].copy(), np.abs(totals[:, kernel.SIZE])
        if self.widths is None:
            return Measures(bounds, {"area": sizes})
        # Pixels need not be square on the map, so the width is the stroke's area over its length.
        lengths, firsts = np.empty(len(sizes)), self.points[self.starts[:-1]] / STEPS
        chain_kernel.measure(self.points, self.starts, True, lengths)
        areas = self.widths * lengths / STEPS * placement.pixel_areas(firsts)
        return Measures(bounds, {"length": sizes, "width": areas / sizes})
