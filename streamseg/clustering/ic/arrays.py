"""The arrays that IC's kernel works on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class ClusterArrays(NamedTuple):
    """The persistent state, and the parameters that it is measured by."""

    founded: np.ndarray  # one number: how many clusters there are
    counts: np.ndarray  # one for each cluster allowed
    sums: np.ndarray  # clusters × taps, exact, in 257ths of a level
    means: np.ndarray  # taps × clusters, in levels
    weights: np.ndarray  # one for each tap; they sum to 1
    fixed_weights: np.ndarray  # the same in 16 bits
    rounding: float  # how many steps a fixed-point distance can be wrong by
    threshold: float
    halo: int


class Scratch(NamedTuple):
    """What one call of the kernel works in."""

    step: float  # the levels in one unit of a fixed-point distance
    offsets: np.ndarray  # of each tap from its frame's corner, in the flattened band
    frozen: np.ndarray  # clusters × taps: the weighted means in fixed point
    frozen_sums: np.ndarray
    yields: np.ndarray  # how far a member at distance 1 can move each representative
    drift: np.ndarray  # how far each representative may be from its frozen self
    distances: np.ndarray
    weighted: np.ndarray  # taps × lanes: one block's weighted pixels
    labels: np.ndarray  # of the current run
    masks: np.ndarray
    block_places: np.ndarray
    lane_numbers: np.ndarray
