"""Stretches of outlines or of centre lines, as three arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamseg.tracing.columns import COLUMNS, HEAD, REGION, TAIL


class Chains(NamedTuple):
    points: np.ndarray  # x and y, in steps; a closed chain ends on its first point
    starts: np.ndarray  # of each chain in `points`, and their end
    rows: np.ndarray  # see `columns`

    @classmethod
    def room(cls, chains: int, points: int) -> Chains:
        """For a kernel to fill."""
        starts, rows = np.zeros(chains + 1, np.int64), np.zeros((chains, COLUMNS), np.int64)
        return cls(np.empty((points, 2), np.int32), starts, rows)

    @classmethod
    def together(cls, parts: Sequence[Chains]) -> Chains:
        whole = cls.room(sum(len(p.rows) for p in parts), sum(len(p.points) for p in parts))
        chain = point = 0
        for points, starts, rows in parts:
            whole.points[point : point + len(points)] = points
            whole.starts[chain : chain + len(starts)] = starts + point
            whole.rows[chain : chain + len(rows)] = rows
            whole.rows[chain : chain + len(rows), REGION] += chain
            chain, point = chain + len(rows), point + len(points)
        return whole

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    @property
    def keys(self) -> np.ndarray:
        return self.rows[:, HEAD : TAIL + 1]

    def first(self, count: int) -> Chains:
        return Chains(
            self.points[: self.starts[count]], self.starts[: count + 1], self.rows[:count]
        )

    def linked(self, straighten: bool) -> Chains:
        """With ends of equal keys joined, and their regions united."""
        from streamseg.tracing import chain_kernel

        keys = self.keys.ravel()
        ends = np.flatnonzero(keys >= 0)
        ends = ends[np.argsort(keys[ends], kind="stable")]
        matches = np.diff(keys[ends]) == 0
        matches[1:] &= ~matches[:-1]
        ours, theirs = ends[:-1][matches], ends[1:][matches]
        partners = np.full(len(keys), -1, np.int32)
        partners[ours], partners[theirs] = theirs, ours
        joined = Chains.room(len(self.rows), len(self.points) + len(self.rows))
        return joined.first(chain_kernel.link(*self, partners, straighten, *joined))

    def take(self, chosen: np.ndarray, backwards: bool = False) -> Chains:
        """These chains, which make up whole regions, in this order."""
        from streamseg.tracing import chain_kernel

        starts = np.append(0, np.diff(self.starts)[chosen].cumsum())
        points, rows = np.empty((starts[-1], 2), np.int32), self.rows.take(chosen, axis=0)
        chain_kernel.gather(self.points, self.starts, chosen, backwards, points)
        places = np.empty(len(self.rows), np.int64)
        places[chosen] = np.arange(len(chosen))
        rows[:, REGION] = places[rows[:, REGION]]
        return Chains(points, starts, rows)

    def sizes(self, as_lines: bool) -> np.ndarray:
        """Lengths, or else twice the areas, which are negative for holes. Both are in steps."""
        from streamseg.tracing import chain_kernel

        sizes = np.empty(len(self.rows))
        chain_kernel.measure(self.points, self.starts, as_lines, sizes)
        return sizes

    def untangled(self) -> Chains:
        """Rings that do not touch themselves, in place of these, which are spoilt."""
        from streamseg.tracing import chain_kernel

        most = len(self.points) // 4  # A ring has four corners at least.
        points = np.empty((len(self.points) + most, 2), np.int32)
        starts, sources = np.empty(most + 1, np.int64), np.empty(most, np.int32)
        count = chain_kernel.untangle(self.points, self.starts, points, starts, sources)
        rows = self.rows.take(sources[:count], axis=0)
        rows[:, REGION] = sources[:count].searchsorted(rows[:, REGION])
        return Chains(points, starts, rows).first(count)
