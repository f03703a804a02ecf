"""Names and sizes as people read them, on a terminal or a page."""

from __future__ import annotations

from collections.abc import Sequence


def printable(text: object) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer a terminal."""
    if (whole := str(text)).isprintable():
        return whole
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in whole)


def megabytes(size: int | None) -> str:
    return "unknown" if size is None else f"{size / 1e6:.0f} MB"


def dimensions(shape: Sequence[int]) -> str:
    """Rows and columns, which people give as width × height."""
    return f"{shape[1]} × {shape[0]}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
