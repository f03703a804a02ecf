"""A folder's pages as the list in the report and in the viewer takes them, and what it lacks."""

from __future__ import annotations

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from streamseg.engine.plan import LISTED_BYTES
from streamseg.errors import InputError, UsageError, option
from streamseg.locations import without_folders
from streamseg.manifest import Row, manifests, read_rows
from streamseg.options import Picking
from streamseg.pages import walk
from streamseg.review.matching import check_scans_folder
from streamseg.review.record import Assessment
from streamseg.review.totals import cause_of, colour_in, flags_of, name_of
from streamseg.store.receipts import text_digest
from streamseg.text import counted, printable

MOST_CLASSES = 12  # of one page
MOST_NAMED = 8  # of the shards that are missing
SHARD = re.compile(r"manifest-(\d+)-of-(\d+)\.jsonl")


def listing_bytes(results: str) -> int:
    """The memory that reading a folder's rows takes."""
    if not manifests(results):
        raise InputError(f"{results}: no manifest here, so it is not the result of a folder")
    return LISTED_BYTES * sum(map(_count_lines, manifests(results)))


def checked_rows(root: str, results: str, options: Picking) -> Iterator[Row]:
    """Every page's row, with no folder named in it. A wrong call is refused first."""
    for name in ("page", "select"):
        if getattr(options, name):
            raise UsageError(f"{option(name)} is for one image, and {root} is a folder")
    check_scans_folder(root, results, read_rows(results))
    for row in read_rows(results):
        with blaming(results, row):
            row["error"] = row["error"] and without_folders(row["error"], root, results)
        yield row


@contextmanager
def blaming(results: str, row: Row) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError, msgspec.ValidationError) as error:
        raise InputError(
            f"{results}: the manifest's row for {row['input']} is damaged: {error}"
        ) from error


def assessment_in(results: str, row: Row) -> Assessment | None:
    """A page's risk, where the rest of its folder has changed it from what its labels record."""
    with blaming(results, row):
        return msgspec.convert(row, Assessment) if "own_risk" in row else None


def page_id(row: Row) -> str:
    """For URLs. It outlasts reruns, and is no path."""
    return text_digest(f"{row['input']}\0{row['page']}")[:16]


def listed(row: Row, *more: object) -> str:
    """One line for `pages.js`."""
    present = [entry for entry in row["classes"] if entry["pixels"] and entry["name"] != "paper"]
    present.sort(key=lambda entry: -entry["share"])
    classes = [
        [printable(entry["name"]), colour_in(entry), float(f"{entry['share']:.2g}")]
        for entry in present[:MOST_CLASSES]
    ]
    failed = row["status"] != "done"
    outcome = printable(cause_of(row) if failed else row["output"])
    flags = ["failed"] if failed else list(map(printable, flags_of(row)))
    risk = None if row.get("risk") is None else round(row["risk"], 3)
    facts = row["width"], row["height"], round(row["seconds"], 1), risk
    line = [printable(name_of(row)), outcome, flags, *facts, classes, *more]
    return json.dumps(line, separators=(",", ":")) + "\n"


class Backlog:
    """What a job has yet to do, once it has been given every row."""

    def __init__(self) -> None:
        self._pages_left: dict[str, int] = {}

    def add(self, row: Row) -> None:
        is_picked = (row.get("settings") or {}).get("page")
        pages = 1 if is_picked else row.get("pages", 1)
        self._pages_left[row["input"]] = self._pages_left.get(row["input"], pages) - 1

    def in_words(self, root: str, results: str) -> list[str]:
        names = (
            posixpath.join(listing.folder, name)
            for listing in walk(root, lambda *_: None)
            for name in listing.images
        )
        waiting, sentences = (name for name in names if name not in self._pages_left), []
        if first := next(waiting, None):
            count = counted(1 + sum(1 for _ in waiting), "scan")
            sentences.append(f"No result yet for {count}, such as {first}.")
        if begun := {name: left for name, left in self._pages_left.items() if left > 0}:
            count = counted(sum(begun.values()), "page")
            sentences.append(f"No result yet for {count} in begun files, such as {min(begun)}.")
        return sentences and [*sentences, *_missing_shards(results)]


def _missing_shards(results: str) -> Iterator[str]:
    started: dict[int, set[int]] = defaultdict(set)
    for manifest in manifests(results):
        if match := SHARD.fullmatch(manifest.name):
            started[int(match[2])].add(int(match[1]))
    for count, indices in started.items():
        if (lacking := count - len(indices)) > 0:
            first = range(min(count, len(indices) + MOST_NAMED))
            named = [f"{index}/{count}" for index in first if index not in indices][:MOST_NAMED]
            yield (
                f"{lacking:,} of {count:,} shards {'has' if lacking == 1 else 'have'} not started: "
                f"{', '.join(named)}{', …' if lacking > len(named) else '.'}"
            )


def _count_lines(manifest: Path) -> int:
    with manifest.open("rb") as file:
        return sum(1 for _ in file)
