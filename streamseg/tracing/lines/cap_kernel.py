"""Finds where a stroke really ends, which thinning does not keep."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.jit import inlined, kernel
from streamseg.tracing.lines.centre_kernel import OUT_X, OUT_Y, SKIP, WIDTH, X, Y
from streamseg.tracing.lines.gap_kernel import pixel_at
from streamseg.tracing.lines.skeleton_kernel import NO_FORK

FLANK = 3  # pixels before a cap, which show where the stroke's middle is
LEAST_CAPPED = 2.5  # A thinner stroke simply ends at its last pixel.
# An end is blunt if that fits its pixels better by this much. To stop short is the smaller error.
BLUNT_MARGIN = 0.6
RAY_STEP = 0.5  # pixels


@inlined
def _cap(ranks: ndarray, stride: int, rank: int, end: ndarray, tip: float) -> float:
    """How far ahead of an end the pen stopped, where the ink stops at about `tip`.

    The ink's area gives that for a round pen and for a blunt one, and its corners tell which it is.
    """
    x, y, half, dx, dy = end[X], end[Y], end[WIDTH] / 2, end[OUT_X], end[OUT_Y]
    base, reach = tip - half - FLANK, int(1.5 * half) + FLANK
    near_x, near_y = int(x + (base + tip + 1) / 2 * dx), int(y + (base + tip + 1) / 2 * dy)
    area = moment = middle = blunt = rounded = for_blunt = 0.0
    for is_fitted in range(2):
        for row in range(near_y - reach, near_y + reach + 2):
            for column in range(near_x - reach, near_x + reach + 2):
                along = (column - x) * dx + (row - y) * dy
                aside = (row - y) * dx - (column - x) * dy
                if abs(aside) > half + 1.5 or not base - 0.5 < along < tip + 1.5:
                    continue
                is_ink = ranks[pixel_at(ranks, stride, column, row)] == rank
                if not is_fitted:
                    share = is_ink * min(along - base + 0.5, 1.0)
                    area, moment = area + share, moment + share * aside
                    continue
                # How far the pixel lies on the wrong side of either outline.
                aside, sign = abs(aside - middle), 1 if is_ink else -1
                off_round = np.sqrt(max(along - rounded, 0.0) ** 2 + aside**2) - half
                off_blunt = max(along - blunt, aside - half)
                for_blunt += max(sign * off_round, 0.0) - max(sign * off_blunt, 0.0)
        middle, blunt = moment / max(area, 1.0), min(base + area / (2 * half), tip + 0.5)
        rounded = (blunt - np.pi / 4 * half + tip - half) / 2
    end[X], end[Y] = x - middle * dy, y + middle * dx
    return blunt if for_blunt > BLUNT_MARGIN else rounded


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
