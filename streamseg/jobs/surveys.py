"""The surveys of the last few large pages, in the user's cache.

A preview of corrections starts from one, and would otherwise wait for a read of the whole image.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamseg.geometry import Box
from streamseg.store.paths import StorePath
from streamseg.store.receipts import text_digest
from streamseg.version import __version__

if TYPE_CHECKING:
    from streamseg.documents.page import Survey

LARGE = 64_000_000  # pixels
MOST_KEPT = 8  # of about 5 MB each


def remember(record: dict[str, Any], survey: Survey) -> None:
    """`record` is that of the run that made the survey."""
    if Box.of(survey.shape).area > LARGE:
        with suppress(OSError):  # It can always be made again.
            StorePath.at(str(_folder())).save(_name(record), tuple(survey))
            for old in sorted(_folder().iterdir(), key=os.path.getmtime)[:-MOST_KEPT]:
                old.unlink()


def recall(record: dict[str, Any]) -> Survey | None:
    from streamseg.documents.page import Survey

    with suppress(OSError):
        if stored := StorePath.at(str(_folder())).load(_name(record)):
            return Survey(tuple(stored[0]), *stored[1:])
    return None


def _folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "streamseg", "surveys")


def _name(record: dict[str, Any]) -> str:
    run = [record["run"].get(key) for key in ("input", "height", "width", "seconds", "peak_memory")]
    return text_digest(f"{__version__} {run!a} {record.get('reading', {}).get('digest')}")
