"""A page's UserUnit, by which a sheet gets past PDF's limit of 200 inches. PDFium ignores it."""

from __future__ import annotations

from contextlib import suppress

from streamseg.readers.files import File
from streamseg.readers.host import QUIET_PYPDF

# Units. Finding out means parsing the file again, and no writer scales a page to less than this.
LEAST_SCALED_SIDE = 1440


def user_unit(file: File, index: int, longer_side: float) -> float:
    """The points in one of the page's units."""
    if longer_side >= LEAST_SCALED_SIDE:
        import pypdf

        # PDFium opens files that pypdf cannot: those with AES, and many that need repair.
        with QUIET_PYPDF, suppress(Exception):
            if (unit := float(pypdf.PdfReader(file.stream()).pages[index].user_unit)) > 0:
                return unit
    return 1.0
