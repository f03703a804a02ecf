"""Decides which labels are ink. Files and arrays follow several conventions."""

from __future__ import annotations

import numpy as np

from streamseg.metrics.contingency import Table, numbered
from streamseg.readers.labels import NO_LABEL, LabelSource

LIGHT = 128
OUTSIDE = 255  # in labels of `layers` that have lost their file


def ink_of_truth(truth: LabelSource, table: Table) -> np.ndarray | None:
    """None unless the truth has at most two values."""
    values = np.unique(table.truths)
    if len(values) > 2 or truth.made_by == "bsds":
        return None
    if truth.made_by == "layers":
        return np.setdiff1d(values, truth.grounds)
    if (dark := _dark_on_light(truth, values)) is not None:
        return dark
    if len(values) < 2:
        return values[values != 0]
    return _rarer(values, table.truths, table.counts)


def ink_of_labels(labels: LabelSource, table: Table, true_ink: np.ndarray) -> np.ndarray:
    values = np.setdiff1d(table.labels, NO_LABEL)
    if labels.made_by == "layers":
        return np.setdiff1d(values, labels.grounds)
    if labels.made_by:
        return _best_clusters(table, true_ink)
    if len(values) <= 2 and (dark := _dark_on_light(labels, values)) is not None:
        return dark
    # An array of bool may be a mask of ink, or Pillow's picture with True for white.
    if len(values) == 2 and labels.encoding.bits == 1:
        return _rarer(values, table.labels, table.counts)
    if labels.is_colour:
        return values[labels.lightness(values) < LIGHT]
    return values[(values != 0) & (values != OUTSIDE)]


def _dark_on_light(source: LabelSource, values: np.ndarray) -> np.ndarray | None:
    """The darker of two values, where they make a picture and are not just small numbers."""
    lightness = source.lightness(values)
    if len(values) and lightness.max() >= LIGHT:
        return values[lightness < lightness.max()]
    is_all_black = len(values) == 1 and source.lightness(np.arange(2)).max() >= LIGHT
    return values if is_all_black else None


def _rarer(values: np.ndarray, column: np.ndarray, counts: np.ndarray) -> np.ndarray:
    first, second = (counts[column == value].sum() for value in values)
    return values[:1] if first < second else values[1:]


def _best_clusters(table: Table, true_ink: np.ndarray) -> np.ndarray:
    """The set with the highest F-measure, which is some number of the inkiest clusters."""
    clusters, places = numbered(table.labels)
    sizes = np.bincount(places, table.counts)
    hits = np.bincount(places, table.counts * np.isin(table.truths, true_ink))
    order = np.flatnonzero((hits > 0) & (clusters != NO_LABEL))
    order = order[np.argsort(-hits[order] / sizes[order], kind="stable")]
    measures = hits[order].cumsum() / (sizes[order].cumsum() + hits.sum())
    return np.sort(clusters[order[: np.argmax(np.append(0, measures))]])
