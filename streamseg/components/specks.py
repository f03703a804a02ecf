"""Absorbs every region under a given area into its surroundings.

A speck takes the class of the largest region that shares a side with it. Among nothing but specks,
it goes with the neighbour that starts first. So each follows its neighbour of highest *rank*, and
the chain ends in a large region or in a speck that starts before all its neighbours. Only that
last kind calls for another round.
"""

from __future__ import annotations

import itertools
from functools import partial

import numpy as np

from streamseg.components import sweep
from streamseg.components.columns import ALONG, AREA, CLASS, FIRST, KEEP, MOST, RULES
from streamseg.components.parts import Parts
from streamseg.components.sweep import Found, Surveyor, Sweep, look_up
from streamseg.engine.job import Job
from streamseg.engine.plan import Demand, kernels
from streamseg.engine.tile_pass import Tile, TilePass
from streamseg.readers import Header, Patch
from streamseg.store.legend import nodata_label
from streamseg.store.tiles import TileStore

CONNECTIVITY = 8
# A target is a class, in the low bits, or is negative and then the rank of a speck to follow.
RANK, BEST_RANK, TARGET = range(2, 5)
VOTE_RULES = (KEEP, KEEP, KEEP, MOST, ALONG)
CLASS_BITS = 16
NO_RANK = np.iinfo(np.int64).min


def demand(labels: Header) -> Demand:
    needs = sweep.demand(labels.shape, len(VOTE_RULES)) + Demand(pixel_bytes=16)
    return needs.but(label_bytes=labels.dtype.itemsize, libraries=kernels("specks", 2))


def absorb_specks(job: Job, labels: TileStore, min_area: int) -> TileStore:
    """Afterwards, only a region that has no neighbour at all can be smaller than `min_area`."""
    needs = demand(labels.header)
    for number in itertools.count(1):
        with job.tile_pass(f"specks {number}", labels, needs) as tile_pass:
            labels, stuck = _absorb_once(tile_pass, min(min_area, 2**62))
        if not stuck:
            break
    return labels


def _absorb_once(tile_pass: TilePass, min_area: int) -> tuple[TileStore, bool]:
    sizes = Sweep.run(
        tile_pass, "finding specks", Surveyor(_sizes, RULES[: AREA + 1], CONNECTIVITY)
    )
    for band in sizes.bands():
        sizes.answer(band.number, band.by_tile(_ranks(band.rows, min_area)))
    surveyor = Surveyor(partial(_votes, sizes, min_area), VOTE_RULES, CONNECTIVITY, _vote_across)
    votes = Sweep.run(tile_pass, "finding surroundings", surveyor)
    stuck = _settle(votes)
    absorbed = partial(_absorbed, votes, min_area)
    return tile_pass.write_labels("absorbing specks", absorbed, tile_pass.header.dtype), stuck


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
    """The best neighbour of each part of a tile, and the target of each inner region."""

    def __init__(
        self, tile: Tile, min_area: int, piece_ranks: np.ndarray, piece_targets: np.ndarray
    ):
        from streamseg.components.kernel import follow

        self.parts = parts = _parts(tile)
        self.rows = parts.measure(AREA + 1)
        self.ranks = np.append(_ranks(self.rows, min_area), NO_RANK)
        self.targets = self.ranks.copy()
        self.ranks[: parts.pieces], self.targets[: parts.pieces] = piece_ranks, piece_targets
        self.best = parts.best_neighbours(self.ranks)
        classes = np.ascontiguousarray(self.rows[:, CLASS])
        self.stuck = follow(self.best, self.ranks, classes, parts.pieces, self.targets)


def _votes(sizes: Sweep, min_area: int, tile: Tile) -> Found:
    ranks = sizes.answer_to(tile.box)
    chosen = _Choices(tile, min_area, ranks, ranks)
    best = chosen.best[: len(ranks)]
    known = chosen.rows[: len(ranks), : CLASS + 1]
    rows = np.column_stack([known, ranks, chosen.ranks[best], chosen.targets[best]])
    return Found(rows, *chosen.parts.outline(), np.array([chosen.stuck]))


def _vote_across(rows: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> None:
    differ = rows[ours, CLASS] != rows[theirs, CLASS]
    ours, theirs, best = ours[differ], theirs[differ], rows[:, BEST_RANK].copy()
    np.maximum.at(best, ours, rows[theirs, RANK])
    np.maximum.at(best, theirs, rows[ours, RANK])
    better = best > rows[:, BEST_RANK]
    rows[better, BEST_RANK] = rows[better, TARGET] = best[better]


def _settle(votes: Sweep) -> bool:
    """Answer each piece with its rank and class, and say whether a speck outranks its neighbours.

    The speck that another follows starts earlier and reaches it. So it is in the band in which the
    follower starts, or in the band above.
    """
    stuck = False
    ranks_above = targets_above = np.empty(0, np.int64)
    for band in votes.bands():
        rows = band.rows
        is_speck = rows[:, RANK] < 0
        follows = is_speck & (rows[:, BEST_RANK] > rows[:, RANK])
        stuck |= bool(band.notes.any() or (rows[is_speck & ~follows, BEST_RANK] > NO_RANK).any())
        targets = np.where(follows, rows[:, TARGET], rows[:, CLASS])
        # Where a speck is in both, `unique` picks the band above, which has settled it.
        ranks, first = np.unique(np.append(ranks_above, rows[is_speck, RANK]), return_index=True)
        settled = np.append(targets_above, targets[is_speck])[first]
        while (open_ := settled < 0).any():
            settled[open_] = settled[look_up(ranks, settled[open_])[0]]
        ranks_above = rows[is_speck, RANK]
        targets[is_speck] = targets_above = settled[np.searchsorted(ranks, ranks_above)]
        answers = band.by_tile(np.column_stack([rows[:, RANK], targets]))
        votes.answer(band.number, [answer.ravel() for answer in answers])
    return stuck


def _absorbed(votes: Sweep, min_area: int, tile: Tile) -> np.ndarray:
    chosen = _Choices(tile, min_area, *votes.answer_to(tile.box).reshape(-1, 2).T)
    classes = chosen.targets.astype(tile.pixels.dtype)  # This drops the area.
    classes[-1] = nodata_label(classes.dtype)
    return chosen.parts.paint(classes)
