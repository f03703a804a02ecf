"""Boxes, grids and halos. Coordinates are (row, column), and boxes are half open."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

Shape = tuple[int, int]


def ceil_div(size: int, step: int) -> int:
    return -(-size // step)


def round_up(size: int, step: int) -> int:
    return ceil_div(size, step) * step


class Box(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def of(cls, shape: Shape) -> Box:
        return cls(0, 0, *shape)

    @property
    def shape(self) -> Shape:
        return self.bottom - self.top, self.right - self.left

    @property
    def area(self) -> int:
        return (self.bottom - self.top) * (self.right - self.left)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def __and__(self, other: Box) -> Box:
        """The overlap, which has no area where the boxes lie apart."""
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom, right = min(self.bottom, other.bottom), min(self.right, other.right)
        return Box(top, left, max(top, bottom), max(left, right))

    def moved(self, down: int, across: int) -> Box:
        return Box(self.top + down, self.left + across, self.bottom + down, self.right + across)

    def reduced(self, scale: int) -> Box:
        """This box in an image that has one pixel for `scale` × `scale` of ours."""
        bottom, right = ceil_div(self.bottom, scale), ceil_div(self.right, scale)
        return Box(self.top // scale, self.left // scale, bottom, right)

    def enlarged(self, scale: int) -> Box:
        """This box in an image that has `scale` × `scale` pixels for one of ours."""
        return Box(*(scale * side for side in self))

    def with_halo(self, halo: int, image: Shape) -> Box:
        """This box grown on every side, as far as the image reaches."""
        grown = Box(self.top - halo, self.left - halo, self.bottom + halo, self.right + halo)
        return grown & Box.of(image)

    def within(self, outer: Box) -> tuple[slice, slice]:
        """Where this box lies in an array that holds `outer`."""
        return (
            slice(self.top - outer.top, self.bottom - outer.top),
            slice(self.left - outer.left, self.right - outer.left),
        )


class Grid(NamedTuple):
    """An image cut into cells from its origin. Cells are numbered in raster order."""

    image: Shape
    cell: Shape

    @property
    def rows(self) -> int:
        return ceil_div(self.image[0], self.cell[0])

    @property
    def columns(self) -> int:
        return ceil_div(self.image[1], self.cell[1])

    @property
    def size(self) -> int:
        return self.rows * self.columns

    def box(self, number: int) -> Box:
        row, column = divmod(number, self.columns)
        top, left = row * self.cell[0], column * self.cell[1]
        bottom, right = top + self.cell[0], left + self.cell[1]
        return Box(top, left, min(bottom, self.image[0]), min(right, self.image[1]))

    def boxes(self) -> Iterator[Box]:
        return map(self.box, range(self.size))

    def covering(self, box: Box) -> list[int]:
        """The numbers of the cells that `box` touches."""
        height, width = self.cell
        rows = range(box.top // height, ceil_div(box.bottom, height))
        columns = range(box.left // width, ceil_div(box.right, width))
        stride = self.columns
        return [row * stride + column for row in rows for column in columns]
