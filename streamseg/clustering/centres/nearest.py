"""The nearest centre of rows of values, and the sums of each centre's rows."""

from __future__ import annotations

import numpy as np

from streamseg.engine.levels import frozen


def nearest(
    centres: np.ndarray, values: np.ndarray, labels: np.ndarray | None = None
) -> np.ndarray:
    """For each row of values, the label of its nearest centre, or else its number."""
    from streamseg.clustering.centres import centre_kernel
    from streamseg.clustering.centres.screen_kernel import scores_of, unrolled

    labels = np.arange(len(centres), dtype=np.uint16) if labels is None else labels
    found = np.empty(len(values), labels.dtype)
    screen = frozen(centres), *scores_of(centres)
    centre_kernel.nearest(unrolled(values), frozen(values), *screen, labels, found)
    return found


def counterparts(centres: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each of `others`, the number of the nearest of `centres`."""
    return nearest(centres, np.rint(others * 257).astype(np.uint16))


def sums_by(found: np.ndarray, groups: int, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each group, the pixels that were found in it, and then the sums of their channels."""
    from streamseg.clustering.centres.centre_kernel import add_rows
    from streamseg.clustering.centres.screen_kernel import unrolled

    copies = 4 if unrolled(values) else 1
    sums = np.zeros((groups, copies, 1 + values.shape[1]), np.int64)
    add_rows(unrolled(values), frozen(values), frozen(counts), found, copies, sums.reshape(-1))
    return sums.sum(axis=1)


def member_sums(centres: np.ndarray, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return sums_by(nearest(centres, values), len(centres), values, counts)
