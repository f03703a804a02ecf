"""From labels and truths to their scores."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from streamseg.engine.job import Job
from streamseg.errors import InputError
from streamseg.metrics import polarity
from streamseg.metrics.contingency import Table, count_pairs
from streamseg.metrics.scores import Scores, binary_scores, partition_scores
from streamseg.readers.labels import LabelSource

Ink = Sequence[int] | None


def score(
    job: Job, labels: LabelSource, truths: Sequence[LabelSource], ink: Ink, truth_ink: Ink
) -> Scores:
    rows: list[dict[str, Any]] = []
    for truth, table in zip(truths, count_pairs(job, [labels, *truths]), strict=True):
        if not table.counts.size:
            raise InputError(f"{truth.name}: every pixel is nodata")
        rows.append(partition_scores(table) | _as_ink(labels, truth, table, ink, truth_ink))
    summary: dict[str, Any] = {}
    for name in set.intersection(*map(set, rows)):
        values = [row[name] for row in rows]
        is_set = isinstance(values[0], set)
        summary[name] = tuple(sorted(set.union(*values))) if is_set else fmean(values)
    return Scores(truths=len(truths), **summary)


def _as_ink(
    labels: LabelSource, truth: LabelSource, table: Table, ink: Ink, truth_ink: Ink
) -> dict[str, Any]:
    true = polarity.ink_of_truth(truth, table) if truth_ink is None else np.array(truth_ink)
    if true is None:
        return {}
    found = polarity.ink_of_labels(labels, table, true) if ink is None else np.array(ink)
    chosen = {"ink": set(found.tolist()), "truth_ink": set(true.tolist())}
    return binary_scores(table, found, true) | chosen
