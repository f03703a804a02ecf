"""The surveys and the inks of the last few large sheets, in the user's cache.

A preview of corrections starts from one, and would otherwise wait for a read of the whole image.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from streamseg.geometry import Box
from streamseg.store.paths import StorePath
from streamseg.store.receipts import text_digest
from streamseg.version import __version__

if TYPE_CHECKING:
    from streamseg.documents.findings import Study
    from streamseg.documents.page import Survey

VERSION = 1
LARGE = 64_000_000  # pixels
MOST_KEPT = 8  # of about 5 MB each


def is_large(survey: Survey) -> bool:
    return Box.of(survey.shape).area > LARGE


def remember(record: dict[str, Any], study: Study) -> None:
    """`record` is that of the run that made the study."""
    if is_large(study.survey):
        with suppress(OSError):  # It can always be made again.
            StorePath.at(str(_folder())).save(_name(record), study)
            for old in sorted(_folder().iterdir(), key=os.path.getmtime)[:-MOST_KEPT]:
                old.unlink()


def recall(record: dict[str, Any]) -> Survey | None:
    from streamseg.documents.page import Survey

    stored = _stored(record)
    return Survey(tuple(stored[0][0]), *stored[0][1:]) if stored else None


def recall_study(record: dict[str, Any]) -> Study | None:
    from streamseg.documents.findings import Study
    from streamseg.documents.inks import Ink

    if not ((survey := recall(record)) and (stored := _stored(record))):
        return None
    return Study(survey, stored[1], msgspec.convert(stored[2], list[Ink]))


def _stored(record: dict[str, Any]) -> Any:
    with suppress(OSError):
        return StorePath.at(str(_folder())).load(_name(record))
    return None


def _folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "streamseg", "surveys")


def _name(record: dict[str, Any]) -> str:
    run = [record["run"].get(key) for key in ("input", "height", "width", "seconds", "peak_memory")]
    digest = record.get("reading", {}).get("digest")
    return text_digest(f"{VERSION} {__version__} {run!a} {digest}")
