"""From the inks on each pixel to labels: that of the topmost, and those of the inks under it."""

from __future__ import annotations

import numpy as np

from streamseg.jit import kernel


@kernel
def stack(
    first: np.ndarray, bits: np.ndarray, labels: np.ndarray, top: np.ndarray, under: np.ndarray
) -> None:
    """`first` and `bits` are as `separate` gives them, and `labels` has one for each ink.

    A model may count an ink as paper, by label 0, and then the next one shows. It may also give
    two inks one label. `under` is rows × columns × any number of labels, and starts as zeros.
    """
    shown = np.empty(len(labels), np.uint8)
    for y in range(top.shape[0]):
        for x in range(top.shape[1]):
            if not bits[y, x]:
                continue
            own = labels[first[y, x] - 1]
            shown[0], count = own, int(own > 0)
            for ink in range(len(labels) if bits[y, x] & (bits[y, x] - 1) else 0):
                is_new = bits[y, x] >> ink & 1 and labels[ink] > 0
                for k in range(count):
                    is_new = is_new and shown[k] != labels[ink]
                if is_new:
                    shown[count] = labels[ink]
                    count += 1
            if count:
                top[y, x] = shown[0]
            for k in range(min(count - 1, under.shape[2])):
                under[y, x, k] = shown[k + 1]
