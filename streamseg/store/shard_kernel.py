"""What is noted of each tile as it is stored."""

import numpy as np

from streamseg import simd
from streamseg.jit import kernel
from streamseg.store.overviews import FACTOR

LANES = 64
STRETCH = 32 * LANES
FEW = 12  # labels in a stretch


@kernel
def tally(labels: np.ndarray, present: np.ndarray, counts: np.ndarray) -> int:
    """List the labels that occur, and the pixels of each. Returns how many there are."""
    counts.fill(0)
    whole = labels.size - labels.size % STRETCH
    for first in range(0, whole, STRETCH):
        # A stretch has few labels, so count all the pixels of one at a time.
        stretch, remaining, label = labels[first : first + STRETCH], STRETCH, 0
        while remaining and label < FEW:
            same = simd.filled(np.uint8(0), LANES)
            for start in range(0, STRETCH, LANES):
                same += simd.load(stretch, start, LANES) == label
            counts[label] += simd.total(same)
            remaining -= simd.total(same)
            label += 1
        for start in range(0, STRETCH if remaining else 0, LANES):
            block = simd.load(stretch, start, LANES)
            uncounted = simd.bits(block > FEW - 1)
            while uncounted:
                rare = stretch[start + simd.lowest_bit(uncounted)]
                places = simd.bits(block == rare)
                counts[rare] += simd.count_bits(places)
                uncounted &= ~places
    for place in range(whole, labels.size):
        counts[labels[place]] += 1
    listed = 0
    for label in range(len(counts)):
        if counts[label]:
            present[listed], counts[listed] = label, counts[label]
            listed += 1
    return listed


@kernel
def reduce(tile: np.ndarray, small: np.ndarray) -> None:
    for row in range(len(small)):
        source, target = tile[FACTOR * row], small[row]
        for column in range(len(target)):
            target[column] = source[FACTOR * column]
