"""Smaller copies of a label image, for viewers. They take every fourth pixel, and so hold only
labels that exist."""

from __future__ import annotations

from streamseg.geometry import Shape, ceil_div

FACTOR = 4
LARGEST_WITHOUT = 8192  # a page needs no overviews, and image editors mistake them for layers
SMALLEST = 1024


def reduced(shape: Shape) -> Shape:
    return ceil_div(shape[0], FACTOR), ceil_div(shape[1], FACTOR)


def needs_overview(shape: Shape, is_overview: bool) -> bool:
    """Whether a level of this shape needs another above it."""
    return max(shape) > (SMALLEST if is_overview else LARGEST_WITHOUT)
