"""Finds where a stroke really ends, which thinning does not keep."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.jit import inlined, kernel
from streamseg.tracing.lines.centre_kernel import OUT_X, OUT_Y, SKIP, WIDTH, X, Y
from streamseg.tracing.lines.gap_kernel import pixel_at
from streamseg.tracing.lines.skeleton_kernel import NO_FORK

FLANK = 2  # pixels before a cap, which show where the stroke's sides are
SLACK = 0.05
LEAST_CAPPED = 2.0  # A thinner stroke simply ends at its last pixel.
ROUND_ODDS = 4  # where the pixels would fit either pen
RAY_STEP = 0.5  # pixels, of a ray


@inlined
def _cap(ranks: ndarray, stride: int, rank: int, end: ndarray, tip: float) -> float:
    """How far ahead of an end the pen stopped, where the ink stops at about `tip`.

    Pixels of ink and of paper bound that from both sides, both for a round pen and for a blunt one.
    """
    x, y, half, dx, dy = end[X], end[Y], end[WIDTH] / 2, end[OUT_X], end[OUT_Y]
    least_round = least_blunt = -half
    most_round = most_blunt = tip + 1
    reach, middle = int(1.5 * half) + FLANK + 1, 0.0
    left = right = 0.0  # how far aside the stroke surely has ink, just short of its cap
    for is_cap in range(2):
        for row in range(int(y + tip * dy) - reach, int(y + tip * dy) + reach + 2):
            for column in range(int(x + tip * dx) - reach, int(x + tip * dx) + reach + 2):
                along, aside = (
                    (column - x) * dx + (row - y) * dy,
                    (row - y) * dx - (column - x) * dy,
                )
                if abs(aside) > half + 1 or not tip - half - FLANK <= along <= tip + 1:
                    continue
                is_ink = ranks[pixel_at(ranks, stride, column, row)] == rank
                if not is_cap:
                    if is_ink:
                        left, right = min(left, aside), max(right, aside)
                elif is_ink or (left - SLACK < aside < right + SLACK and along > tip - half - 1):
                    centre = along - np.sqrt(max(half * half - (aside - middle) ** 2, 0))
                    if is_ink:
                        least_round, least_blunt = max(least_round, centre), max(least_blunt, along)
                    else:
                        most_round, most_blunt = min(most_round, centre), min(most_blunt, along)
        middle, half = (left + right) / 2, max(half, (right - left) / 2)
    end[X], end[Y] = x - middle * dy, y + middle * dx
    as_round, as_blunt = most_round - least_round, most_blunt - least_blunt
    share = np.float64(as_blunt > as_round)
    if min(as_round, as_blunt) > 0:
        share = as_blunt / (as_blunt + ROUND_ODDS * as_round)
    return ((1 - share) * (least_round + most_round) + share * (least_blunt + most_blunt)) / 2


@inlined
def _ray(
    ranks: ndarray, stride: int, rank: int, x: float, y: float, dx: float, dy: float, most: float
) -> float:
    """How far the ink goes on from a point."""
    ahead = RAY_STEP
    while ahead < most:
        probe = ahead + RAY_STEP / 2
        if ranks[pixel_at(ranks, stride, x + probe * dx, y + probe * dy)] != rank:
            break
        ahead += RAY_STEP
    return ahead


@kernel
def extend(
    ranks: ndarray, stride: int, classes: ndarray, forks: ndarray, partners: ndarray, ends: ndarray
) -> None:
    """Move each free end to where the pen stopped: a blunt edge, or the middle of a round one."""
    for number in range(len(forks)):
        if forks[number] != NO_FORK or partners[number] >= 0:
            continue
        end, rank = ends[number], classes[number >> 1]
        x, y, dx, dy, half = end[X], end[Y], end[OUT_X], end[OUT_Y], end[WIDTH] / 2
        most = 1.5 * end[SKIP] + 2 * half + 1
        tip = _ray(ranks, stride, rank, x, y, dx, dy, most)
        ahead = tip - half
        if 2 * half >= LEAST_CAPPED:
            # The stroke may curve, so aim again at its middle just short of the cap.
            near_x, near_y = x + ahead * dx, y + ahead * dy
            left = _ray(ranks, stride, rank, near_x, near_y, dy, -dx, 2 * half)
            right = _ray(ranks, stride, rank, near_x, near_y, -dy, dx, 2 * half)
            if abs(right - left) > 2 * RAY_STEP and max(left, right) < 2 * half and ahead > half:
                slope = (right - left) / 2 / ahead
                scale = 1 / np.sqrt(1 + slope * slope)
                end[OUT_X], end[OUT_Y] = (dx - slope * dy) * scale, (dy + slope * dx) * scale
                tip = _ray(ranks, stride, rank, x, y, end[OUT_X], end[OUT_Y], most)
            ahead = _cap(ranks, stride, rank, end, tip)
        end[X] += max(ahead, 0) * end[OUT_X]
        end[Y] += max(ahead, 0) * end[OUT_Y]
