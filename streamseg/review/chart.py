"""Lays out the chart of a centre method's convergence."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from streamseg.geometry import ceil_div
from streamseg.review.record import RecordedIteration

FLOOR = 1e-3  # in levels; the axis is logarithmic, and the last movement is usually 0


class Chart(NamedTuple):
    """Places are percentages of the plot, from its top left."""

    points: list[tuple[float, float, RecordedIteration]]
    across: list[tuple[float, int]]
    down: list[tuple[float, str]]


def convergence(history: Sequence[RecordedIteration]) -> Chart | None:
    if not history:
        return None
    logs = [math.log10(max(step.movement, FLOOR)) for step in history]
    low = math.floor(min(logs))
    high = max(math.ceil(max(logs)), low + 1)

    def x(index: int) -> float:
        return round(100 * (index + 0.5) / len(history), 2)

    def y(log: float) -> float:
        return round(100 * (high - log) / (high - low), 2)

    return Chart(
        [(x(index), y(logs[index]), step) for index, step in enumerate(history)],
        [(x(index), index + 1) for index in range(0, len(history), ceil_div(len(history), 8))],
        [(y(p), f"{'≤ ' * (10**p <= FLOOR)}{10**p:g}") for p in range(low, high + 1)],
    )
