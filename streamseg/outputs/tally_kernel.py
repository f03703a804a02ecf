"""Counts the pixels of each label."""

import numpy as np

from streamseg import simd
from streamseg.jit import kernel

LANES = 64


@kernel
def tally(labels: np.ndarray, counts: np.ndarray) -> None:
    whole = labels.size - labels.size % LANES
    for start in range(0, whole, LANES):
        # A block has few labels, so count all the pixels of one at a time.
        block, uncounted = simd.load(labels, start, LANES), -1
        while uncounted:
            label = labels[start + simd.lowest_bit(uncounted)]
            same = simd.bits(block == label)
            counts[label] += simd.count_bits(same)
            uncounted &= ~same
    for place in range(whole, labels.size):
        counts[labels[place]] += 1
