"""From the classes of spots to those of the pixels around them."""

from __future__ import annotations

import numpy as np

from streamseg.documents.corrections.spots import ALONG_COLUMN, ALONG_ROW, CELL, Spots
from streamseg.jit import kernel

FRINGE, FARTHEST = 3.5, 12  # pixels that a spot speaks for, beyond its stroke's side and in all
DARKER, DARKER_COST = 1.2, 8  # A pixel this much darker than a spot is seldom of its stroke.
SPILL = 0.1  # of the ground's light, which the blur of a letter takes from a rule beside it
ONWARD = 0.25  # Distance along a ruled line counts this much, so that it goes on between letters.
VOTE_RADIUS = 3  # cells


def agreed(spots: Spots, costs: np.ndarray) -> np.ndarray:
    """Spots × classes of costs, each averaged with those of the spots nearby."""
    return _agreed(costs, spots.places, spots.cells, spots.is_kept)


def owners_of(spots: Spots, chosen: np.ndarray, soft: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """For each pixel, the number of the `chosen` spot whose stroke it is on, or -1.

    A `kept` pixel is on some stroke, so it takes the best spot in reach, however poor.
    """
    strokes = spots.places, spots.depths, spots.widths, spots.courses
    return _owners(
        np.flatnonzero(chosen),
        *strokes,
        soft,
        np.where(kept, np.float32(np.inf), np.float32(FRINGE)),
    )


@kernel
def _agreed(
    costs: np.ndarray, places: np.ndarray, cells: np.ndarray, is_kept: np.ndarray
) -> np.ndarray:
    means = np.zeros_like(costs)
    for spot in range(len(costs)):
        row, column, count = places[spot, 0] // CELL, places[spot, 1] // CELL, 0
        for y in range(max(row - VOTE_RADIUS, 0), min(row + VOTE_RADIUS + 1, cells.shape[0])):
            for x in range(max(column - VOTE_RADIUS, 0), column + VOTE_RADIUS + 1):
                other = cells[y, x] if x < cells.shape[1] else -1
                if other >= 0 and is_kept[other] == is_kept[spot]:
                    count += 1
                    for k in range(costs.shape[1]):
                        means[spot, k] += costs[other, k]
        for k in range(costs.shape[1]):
            means[spot, k] /= count
    return means


@kernel
def _owners(
    chosen: np.ndarray,
    places: np.ndarray,
    depths: np.ndarray,
    widths: np.ndarray,
    courses: np.ndarray,
    soft: np.ndarray,
    best: np.ndarray,
) -> np.ndarray:
    owners = np.full(soft.shape, -1, np.int32)
    for spot in chosen:
        row, column, side = places[spot, 0], places[spot, 1], np.float32(widths[spot] / 2)
        reach, gain = min(int(side + FRINGE), FARTHEST), np.float32(1 / depths[spot])
        down = np.float32(ONWARD if courses[spot] == ALONG_COLUMN else 1)
        right = np.float32(ONWARD if courses[spot] == ALONG_ROW else 1)
        tall, wide = FARTHEST if down < 1 else reach, FARTHEST if right < 1 else reach
        for y in range(max(row - tall, 0), min(row + tall + 1, soft.shape[0])):
            levels, costs, line = soft[y], best[y], owners[y]
            for signed in range(max(column - wide, 0), min(column + wide + 1, soft.shape[1])):
                x = np.uint64(signed)
                rise, run = down * np.float32(y - row), right * np.float32(signed - column)
                cost = np.sqrt(rise * rise + run * run) - side
                is_on_rule = courses[spot] > 0 and abs(run if down < 1 else rise) <= side / 2 + 0.5
                level = levels[x] - np.float32(SPILL * is_on_rule)
                excess = max(level * gain - np.float32(DARKER), np.float32(0))
                cost += np.float32(DARKER_COST) * excess
                if cost < costs[x]:
                    costs[x], line[x] = cost, spot
    return owners
