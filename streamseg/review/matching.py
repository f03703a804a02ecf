"""Checks that a scan is the one that was labelled, so that neither is shown beside a stranger."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePath

from streamseg.errors import InputError
from streamseg.manifest import Row
from streamseg.readers.record import read_record
from streamseg.store.input_digest import input_digest

MOST_COMPARED = 16  # A folder in which this many scans all differ is another folder.


def files_of(root: str, results: str, row: Row) -> tuple[str, str]:
    """A page's scan and its labels. A manifest cannot lead to a file outside the job."""
    for name in (row["input"], row["output"]):
        if (path := PurePath(name)).anchor or ".." in path.parts or "\0" in name:
            raise InputError(f"{results}: the manifest names {name}, which is outside the job")
    return _joined(root, results, row)


def check_scans_folder(root: str, results: str, rows: Iterable[Row]) -> None:
    """Refuse a folder of scans in which none is the input of its result."""
    finished = (row for row in rows if row["status"] == "done")
    if (first := next(finished, None)) is None:
        return
    pairs = (_joined(root, results, row) for row in itertools.chain([first], finished))
    present = (pair for pair in pairs if os.path.exists(pair[0]))
    if not any(itertools.starmap(_may_match, itertools.islice(present, MOST_COMPARED))):
        raise InputError(
            f"{results} is not a result of {root}: the scans that were labelled, "
            f"such as {first['input']}, are not there or have changed"
        )


def _joined(root: str, results: str, row: Row) -> tuple[str, str]:
    return os.path.join(root, str(row["input"])), os.path.join(results, str(row["output"]))


def _may_match(scan: str, labels: str) -> bool:
    with suppress(InputError, KeyError, TypeError):
        return read_record(labels)["reading"]["digest"] in (None, input_digest(scan))
    return True
