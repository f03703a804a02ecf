"""Absorbs every region under a given area into its surroundings.

A speck takes the class of the largest region that shares a side with it. Among nothing but specks,
it goes with the neighbour that starts first. So each follows its neighbour of highest *rank*, and
the chain ends in a large region or in a speck that starts before all its neighbours. Only that
last kind calls for another round.
"""

from __future__ import annotations

import itertools
from dataclasses import replace
from functools import partial

import numpy as np

from streamseg.engine.job import Job
from streamseg.engine.plan import TILE, Demand
from streamseg.engine.resources import Resources
from streamseg.engine.scan import Scan, Tile
from streamseg.geometry import Shape
from streamseg.outputs.canvas import Canvas
from streamseg.outputs.legend import nodata_label
from streamseg.regions import sweep
from streamseg.regions.columns import ALONG, AREA, CLASS, FIRST, KEEP, MOST, RULES
from streamseg.regions.parts import Parts
from streamseg.regions.sweep import Found, Surveyor, Sweep, look_up
from streamseg.sources import Patch, Source, open_source

CONNECTIVITY = 8
# A fate is a class, in the low bits, or is negative and then the rank of a speck to follow.
RANK, BEST_RANK, FATE = range(2, 5)
VOTE_RULES = (KEEP, KEEP, KEEP, MOST, ALONG)
CLASS_BITS = 16
NO_RANK = np.iinfo(np.int64).min


def demand(shape: Shape, label_bytes: int) -> Demand:
    needs = sweep.demand(shape, len(VOTE_RULES)) + Demand(pixel_bytes=16)
    return needs.but(label_bytes=label_bytes)


def check_budget(resources: Resources, source: Source, label_bytes: int) -> None:
    """Refuse before the labels of `source` are made, if they could not be cleaned."""
    shape = source.header.shape
    labels = open_source(np.broadcast_to(np.zeros((), f"u{label_bytes}"), shape), raw=True)
    labels.name = source.name
    labels.header = replace(labels.header, chunks=(TILE, TILE))  # as a canvas has them
    resources.plan(labels, demand(shape, label_bytes))


def absorb_specks(job: Job, labels: Canvas, min_area: int) -> Canvas:
    """Afterwards, only a region that has no neighbour at all can be smaller than `min_area`."""
    needs = demand(labels.header.shape, labels.header.dtype.itemsize)
    for number in itertools.count(1):
        with job.scan(f"specks {number}", labels, needs) as scan:
            labels, stuck = _absorb_once(scan, min(min_area, 2**62))
        if not stuck:
            break
    return labels


def _absorb_once(scan: Scan, min_area: int) -> tuple[Canvas, bool]:
    sizes = Sweep.run(scan, "finding specks", Surveyor(_sizes, RULES[: AREA + 1], CONNECTIVITY))
    for band in sizes.bands():
        sizes.answer(band.number, band.by_tile(_ranks(band.rows, min_area)))
    surveyor = Surveyor(partial(_votes, sizes, min_area), VOTE_RULES, CONNECTIVITY, _vote_across)
    votes = Sweep.run(scan, "finding surroundings", surveyor)
    stuck = _settle(votes)
    absorbed = partial(_absorbed, votes, min_area)
    return scan.write("absorbing specks", absorbed, scan.header.dtype), stuck


def _parts(tile: Tile) -> Parts:
    nodata = nodata_label(tile.pixels.dtype)
    valid = tile.pixels[..., 0] != nodata if tile.pixels.max() == nodata else None
    return Parts(Patch(tile.pixels, valid), tile.box, tile.image[1], CONNECTIVITY)


def _sizes(tile: Tile) -> Found:
    parts = _parts(tile)
    return Found(parts.measure(AREA + 1)[: parts.pieces].copy(), *parts.outline(), np.empty(0))


def _ranks(rows: np.ndarray, min_area: int) -> np.ndarray:
    areas = rows[:, AREA]
    return np.where(areas >= min_area, areas << CLASS_BITS | rows[:, CLASS], ~rows[:, FIRST])


class _Choices:
    """The best neighbour of each part of a tile, and the fate of each inner region."""

    def __init__(self, tile: Tile, min_area: int, piece_ranks: np.ndarray, piece_fates: np.ndarray):
        from streamseg.regions.kernel import follow

        self.parts = parts = _parts(tile)
        self.rows = parts.measure(AREA + 1)
        self.ranks = np.append(_ranks(self.rows, min_area), NO_RANK)
        self.fates = self.ranks.copy()
        self.ranks[: parts.pieces], self.fates[: parts.pieces] = piece_ranks, piece_fates
        self.best = parts.best_neighbours(self.ranks)
        classes = np.ascontiguousarray(self.rows[:, CLASS])
        self.stuck = follow(self.best, self.ranks, classes, parts.pieces, self.fates)


def _votes(sizes: Sweep, min_area: int, tile: Tile) -> Found:
    ranks = sizes.answer_to(tile.box)
    chosen = _Choices(tile, min_area, ranks, ranks)
    best = chosen.best[: len(ranks)]
    known = chosen.rows[: len(ranks), : CLASS + 1]
    rows = np.column_stack([known, ranks, chosen.ranks[best], chosen.fates[best]])
    return Found(rows, *chosen.parts.outline(), np.array([chosen.stuck]))


def _vote_across(rows: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> None:
    differ = rows[ours, CLASS] != rows[theirs, CLASS]
    ours, theirs, best = ours[differ], theirs[differ], rows[:, BEST_RANK].copy()
    np.maximum.at(best, ours, rows[theirs, RANK])
    np.maximum.at(best, theirs, rows[ours, RANK])
    better = best > rows[:, BEST_RANK]
    rows[better, BEST_RANK] = rows[better, FATE] = best[better]


def _settle(votes: Sweep) -> bool:
    """Answer each piece with its rank and class, and say whether a speck outranks its neighbours.

    The speck that another follows starts earlier and reaches it. So it is in the band in which the
    follower starts, or in the band above.
    """
    stuck = False
    ranks_above = fates_above = np.empty(0, np.int64)
    for band in votes.bands():
        rows = band.rows
        is_speck = rows[:, RANK] < 0
        follows = is_speck & (rows[:, BEST_RANK] > rows[:, RANK])
        stuck |= bool(band.notes.any() or (rows[is_speck & ~follows, BEST_RANK] > NO_RANK).any())
        fates = np.where(follows, rows[:, FATE], rows[:, CLASS])
        # Where a speck is in both, `unique` picks the band above, which has settled it.
        ranks, first = np.unique(np.append(ranks_above, rows[is_speck, RANK]), return_index=True)
        settled = np.append(fates_above, fates[is_speck])[first]
        while (open_ := settled < 0).any():
            settled[open_] = settled[look_up(ranks, settled[open_])[0]]
        ranks_above = rows[is_speck, RANK]
        fates[is_speck] = fates_above = settled[np.searchsorted(ranks, ranks_above)]
        answers = band.by_tile(np.column_stack([rows[:, RANK], fates]))
        votes.answer(band.number, [answer.ravel() for answer in answers])
    return stuck


def _absorbed(votes: Sweep, min_area: int, tile: Tile) -> np.ndarray:
    chosen = _Choices(tile, min_area, *votes.answer_to(tile.box).reshape(-1, 2).T)
    classes = chosen.fates.astype(tile.pixels.dtype)  # This drops the area.
    classes[-1] = nodata_label(classes.dtype)
    return chosen.parts.paint(classes)
