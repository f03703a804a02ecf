"""Finds the pages that are unlike the rest of their folder, from their rows alone."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from streamseg.manifest import Row
from streamseg.segmenter import Reason, combined
from streamseg.store.legend import rgb_of

FLAG, RISK = "unlike its folder", 0.4
LEAST_PAGES = 8  # Fewer show no rule.
RARE = 0.1  # The rest is all but this share of the folder.
SPREADS = 2.5  # times the distance from the median within which the rest lies
SPARSE = 0.002  # of a page is added to its ink, so that two specks are not twice one
# The least difference that counts, and the words for less and for more.
TRAITS: tuple[tuple[Any, Any, Any], ...] = (
    (np.log(4), "far less ink", "far more ink"),
    (np.log(1.5), "far fewer pixels", "far more pixels"),
    (np.log(1.3), "a narrower shape", "a wider shape"),
    (40, "much darker paper", "much lighter paper"),
    (0.5, "dark marks on a light ground", "light marks on a dark ground"),
    (0.25, "less surround", "much more surround"),
)


class Peers:
    def __init__(self, rows: Iterable[Row]) -> None:
        folders: dict[str, list[np.ndarray]] = defaultdict(list)
        for row in filter(_is_assessed, rows):
            folders[_folder_of(row)].append(_traits(row))
        self._norms: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        for folder, pages in folders.items():
            if len(pages) >= LEAST_PAGES:
                usual = np.median(pages, axis=0)
                spread = np.quantile(np.abs(pages - usual), 1 - RARE, axis=0, method="lower")
                least = [trait[0] for trait in TRAITS]
                self._norms[folder] = usual, np.maximum(SPREADS * spread, least)

    def __call__(self, row: Row) -> Row:
        """The row with this reason added, renewed or removed. `own_risk` is the page's alone."""
        if not _is_assessed(row):
            return row
        row = dict(row, reasons=[reason for reason in row["reasons"] if reason["flag"] != FLAG])
        row["risk"] = row.pop("own_risk", row["risk"])
        if (norm := self._norms.get(_folder_of(row))) is None:
            return row
        gaps = (_traits(row) - norm[0]) / norm[1]
        words = [
            w[1 + (gap > 0)] for gap, w in zip(gaps.tolist(), TRAITS, strict=True) if abs(gap) > 1
        ]
        if "blank" in row["flags"]:  # Most books have some.
            words = [word for word in words if word != TRAITS[0][1]]
        if words:
            reason = Reason(
                FLAG, f"Unlike the rest of its folder, it has {' and '.join(words)}.", RISK
            )
            reasons = sorted([*row["reasons"], reason.as_json()], key=lambda r: -r["risk"])
            row |= {
                "risk": combined([row["risk"], RISK]),
                "own_risk": row["risk"],
                "reasons": reasons,
            }
        return row


def _is_assessed(row: Row) -> bool:
    return row.get("risk") is not None


def _folder_of(row: Row) -> str:
    """A file of several pages is a folder of its own."""
    return row["input"] if row["page"] else posixpath.dirname(row["input"])


def _traits(row: Row) -> np.ndarray:
    classes, width, height = row["classes"], row["width"], row["height"]
    page = sum(entry["share"] for entry in classes)
    ink = sum(entry["share"] for entry in classes if entry.get("kind") == "ink")
    sizes = np.log([ink / max(page, SPARSE) + SPARSE, width * height, width / height])
    paper = np.mean(rgb_of(classes[0]["colour"]))
    return np.array([*sizes, paper, "negative" in row["flags"], 1 - page], np.float32)
