"""Counts the pixels of every pair of a label and a true label."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from streamseg.engine.aligned import AlignedSources, aligned_pass
from streamseg.engine.job import Job
from streamseg.engine.plan import Demand
from streamseg.engine.tile_pass import Tile
from streamseg.errors import BudgetError, option
from streamseg.readers import Patch, Source
from streamseg.readers.labels import NO_LABEL, labels_at, run_starts

PAIR_BYTES = 200  # a row of a table, while it waits, is merged or is scored
DENSE_CELLS = 1 << 18
LEAST_PAIRS = 1 << 16  # all that two 8-bit images can have


class Table(NamedTuple):
    """One row for each pair that occurs."""

    labels: np.ndarray
    truths: np.ndarray
    counts: np.ndarray


def demand(sources: Sequence[Source]) -> Demand:
    """Pairs take what memory is left: between two maps of ids there may be millions."""
    is_wide = any(source.header.dtype.itemsize > 1 for source in sources)
    pixels = sources[0].header.area
    return Demand(
        pixel_bytes=64 + is_wide * 72 * (len(sources) - 1),
        label_bytes=0,
        worker_bytes=8 * DENSE_CELLS,
        shared_bytes=LEAST_PAIRS * PAIR_BYTES,
        wanted_bytes=(pixels if is_wide else LEAST_PAIRS) * PAIR_BYTES * (len(sources) - 1),
    )


def count_pairs(job: Job, sources: Sequence[Source]) -> list[Table]:
    """A table of the first source against each of the others. Nodata in a truth is left out."""
    parts: list[list[Table]] = [[] for _ in sources[1:]]
    rows = kept = 0

    def take(tables: list[Table]) -> None:
        nonlocal rows, kept
        for waiting, table in zip(parts, tables, strict=True):
            waiting.append(table)
            rows += len(table.counts) + 4  # Even an empty array takes room.
        if rows > min(2 * kept + LEAST_PAIRS, room * 3 // 2):
            parts[:] = [[_merged(waiting)] for waiting in parts]
            rows = kept = sum(len(waiting[0].counts) for waiting in parts)
            if kept > room:
                raise BudgetError(
                    f"{sources[0].name} and its truth have over {room:,} different pairs of "
                    f"labels: raise {option('memory')} by {PAIR_BYTES} MB for each further million"
                )

    with aligned_pass(job, "comparing", sources, demand(sources)) as (tile_pass, aligned):
        room = LEAST_PAIRS + tile_pass.granted_bytes // PAIR_BYTES
        is_wide = any(source.header.dtype.itemsize > 1 for source in sources)
        run = 1 if is_wide else min(tile_pass.plan.run, max(1, 16 // len(parts)))
        tile_pass.map("comparing", partial(_count, aligned), take, run=run)
    return [_merged(waiting) for waiting in parts]


def _count(aligned: AlignedSources, tiles: Iterable[Tile]) -> list[Table]:
    tables = []
    for tile in tiles:
        patches = aligned.patches(tile)
        labels = next(patches)
        tables.append([_table(labels, truth) for truth in patches])
    return [_merged(of_truth) for of_truth in zip(*tables, strict=True)]


def _table(labels: Patch, truth: Patch) -> Table:
    edges = run_starts(labels, truth)
    ours, theirs = labels_at(labels, edges[:-1]), labels_at(truth, edges[:-1])
    known = slice(None) if truth.valid is None else theirs != NO_LABEL
    return _summed(Table(ours[known], theirs[known], np.diff(edges)[known]))


def _merged(tables: Sequence[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    return _summed(Table(*map(np.concatenate, zip(*tables, strict=True))))


def _summed(table: Table) -> Table:
    """Sums are exact: no image has 2⁵³ pixels."""
    (labels, rows), (truths, columns) = numbered(table.labels), numbered(table.truths)
    cells, places = numbered(rows * len(truths) + columns)
    counts = np.bincount(places, table.counts).astype(np.int64)
    present = np.flatnonzero(counts)
    rows, columns = np.divmod(cells[present], max(len(truths), 1))
    return Table(labels[rows], truths[columns], counts[present])


def numbered(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted values that include all of these, and the place of each. Small ones need no sort."""
    if values.size and values.min() >= 0 and (top := values.max()) < DENSE_CELLS:
        return np.arange(top + 1), values
    return np.unique(values, return_inverse=True)
