"""The measures, each a function of a contingency table."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from streamseg.metrics.contingency import Table, numbered


@dataclass(frozen=True, kw_only=True)
class Scores(Mapping[str, Any]):
    """Means over the truths, by attribute or by key. The first four need binary truths."""

    f_measure: float | None = None  # in percent, as the DIBCO contests give it
    precision: float | None = None
    recall: float | None = None
    psnr: float | None = None  # in dB; infinite where no pixel is wrong
    pri: float
    vi: float  # in bits
    covering: float  # of the truth by the labels
    ink: tuple[int, ...] | None = None  # the labels that were taken for ink
    truth_ink: tuple[int, ...] | None = None
    truths: int

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return (field.name for field in fields(self))

    def __len__(self) -> int:
        return len(fields(self))

    def as_json(self) -> dict[str, Any]:
        return {name: None if value == math.inf else value for name, value in self.items()}


def binary_scores(table: Table, ink: np.ndarray, true_ink: np.ndarray) -> dict[str, float]:
    found, true = np.isin(table.labels, ink), np.isin(table.truths, true_ink)
    hits, false, missed = (
        int(table.counts[where].sum()) for where in (found & true, found & ~true, ~found & true)
    )
    wrong = false + missed

    def percent(part: int, whole: int) -> float:
        return 100 * part / whole if whole else 100.0 * (not wrong)  # A blank page, left blank.

    return {
        "f_measure": percent(2 * hits, 2 * hits + wrong),
        "precision": percent(hits, hits + false),
        "recall": percent(hits, hits + missed),
        "psnr": 10 * math.log10(int(table.counts.sum()) / wrong) if wrong else math.inf,
    }


def partition_scores(table: Table) -> dict[str, float]:
    counts = table.counts.astype(float)  # Squares of counts pass 2⁶³.
    total = counts.sum()
    rows, columns = numbered(table.labels)[1], numbered(table.truths)[1]
    true_sizes = np.bincount(columns, counts)
    ours, theirs = np.bincount(rows, counts)[rows], true_sizes[columns]
    # Ordered pairs of pixels that lie together in only one of the two partitions.
    split = (counts * (ours + theirs - 2 * counts)).sum()
    best_overlaps = np.zeros(len(true_sizes))
    np.maximum.at(best_overlaps, columns, counts / (ours + theirs - counts))
    return {
        "pri": float(1 - split / max(total * (total - 1), 1)),
        "vi": float((counts * np.log2(ours / counts * theirs / counts)).sum() / total),
        "covering": float((true_sizes * best_overlaps).sum() / total),
    }
