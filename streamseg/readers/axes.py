"""Which axes of an array are rows, columns and channels, and which plane the user means."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamseg.errors import InputError, UsageError, option
from streamseg.geometry import Box
from streamseg.readers.stored import choose_page

ALIASES = {
    alias: axis
    for axis, aliases in {
        "y": ("row", "rows", "height", "lat", "latitude"),
        "x": ("col", "cols", "column", "columns", "width", "lon", "longitude"),
        "c": ("channel", "channels", "band", "bands", "rgb", "s", "sample", "samples"),
    }.items()
    for alias in aliases
}


class Selection(NamedTuple):
    """The parts of `--select`, such as "labels/nuclei,z=3,axes=zyx"."""

    path: str
    axes: str | None
    indices: dict[str, int]

    @classmethod
    def parse(cls, text: str | None) -> Selection:
        path, axes, indices = "", None, {}
        for part in filter(None, map(str.strip, (text or "").split(","))):
            key, equals, value = part.partition("=")
            if not equals and not path:
                path = key.strip("/")
            elif key == "axes":
                axes = value.lower()
            elif value.isdecimal():
                indices[_canonical(key)] = int(value)
            else:
                raise UsageError(
                    f"{option('select', text)}: expected the form labels/nuclei,z=3,t=0"
                )
        return cls(path, axes, indices)


class Plane(NamedTuple):
    """One picture in an array of any number of axes."""

    axes: tuple[str, ...]
    fixed: dict[str, int]  # an index for each axis that the picture does not span

    def size(self, sizes: Sequence[int], axis: str) -> int:
        spanned = axis in self.axes and axis not in self.fixed
        return int(sizes[self.axes.index(axis)]) if spanned else 1

    def slices(self, box: Box) -> tuple[int | slice, ...]:
        spans = dict(zip("yx", box.slices, strict=True)) | self.fixed
        return tuple(spans.get(axis, slice(None)) for axis in self.axes)

    def arrange(self, block: np.ndarray) -> np.ndarray:
        """Rows × columns × channels, from what `slices` cut out."""
        left = [axis for axis in self.axes if axis not in self.fixed]
        block = block.transpose([left.index(axis) for axis in "yxc" if axis in left])
        return block if "c" in left else block[..., None]


def name_axes(
    shape: Sequence[int], stated: Sequence[str | None] | None, most_channels: int = 4
) -> tuple[str, ...]:
    """Stated names where they show rows and columns, and else what the shape suggests."""
    names = tuple(_canonical(name or f"d{i}") for i, name in enumerate(stated or ()))
    if len(set(names)) == len(names) == len(shape) and {"y", "x"} <= set(names):
        return names
    if len(shape) < 3:
        picture = "yx"
    elif shape[-1] <= most_channels or shape[-1] < min(shape[-3:-1]):
        picture = "yxc"
    else:
        picture = "cyx" if shape[-3] <= 4 else "zyx"
    return (*(f"d{i}" for i in range(len(shape) - len(picture))), *picture)


def open_axes(shape: Sequence[int], axes: Sequence[str]) -> dict[str, int]:
    """The sizes of the axes along which planes lie."""
    return {a: size for a, size in zip(axes, shape, strict=True) if a not in ("y", "x", "c")}


def choose_plane(
    name: str, shape: Sequence[int], axes: Sequence[str], selection: Selection, page: int | None
) -> Plane:
    if len(shape) < 2 or 0 in shape:
        raise InputError(f"{name}: an array of shape {tuple(shape)} is not an image")
    if selection.axes is not None:
        axes = selection.axes
        if not (len(set(axes)) == len(axes) == len(shape) and {"y", "x"} <= set(axes)):
            raise UsageError(
                f"{name}: axes={axes} must give each of {len(shape)} axes its own letter, "
                "with y for rows, x for columns and c for any channels"
            )
    sizes = dict(zip(axes, shape, strict=True))
    listing = ", ".join(f"{axis}={size}" for axis, size in sizes.items())
    for axis, index in selection.indices.items():
        if axis in ("y", "x") or index >= sizes.get(axis, 0):
            raise UsageError(f"{name}: cannot select {axis}={index}; the sizes are {listing}")
    free = {a: size for a, size in open_axes(shape, axes).items() if a not in selection.indices}
    planes = math.prod(free.values())
    if page is None and planes > 1:
        example = ",".join(f"{axis}=0" for axis, size in free.items() if size > 1)
        raise UsageError(
            f"{name} has {planes} planes (sizes {listing}): pick one with "
            f"{option('select', example)} or {option('page', 1)} to {planes}, "
            f"or rename the axes, as in {option('select', 'axes=cyx')}"
        )
    position = np.unravel_index(choose_page(name, page, planes), tuple(free.values()))
    return Plane(tuple(axes), selection.indices | dict(zip(free, map(int, position), strict=True)))


def _canonical(name: str) -> str:
    return ALIASES.get(name.lower(), name.lower())
