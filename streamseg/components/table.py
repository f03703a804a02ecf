"""The table of regions, which stays on disk."""

from __future__ import annotations

import itertools
import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streamseg.locations import Location
from streamseg.readers.stored import blame
from streamseg.store.destination import Destination
from streamseg.store.published import Published

BLOCK_ROWS = 1 << 15
MAP_COORDINATES = ("map_x", "map_y")
DECIMALS, MAP_DECIMALS = 6, 9  # A map's unit may be a degree.
EMPTY_CELL = re.compile(rb",(?=[,\n])")


def csv_header(dtype: np.dtype) -> bytes:
    return ",".join(dtype.names or ()).encode() + b"\n"


def csv_rows(records: np.ndarray) -> np.ndarray:
    from streamseg.components.csv_kernel import CELL_CHARACTERS, format_rows

    cells = np.asarray(records).view(np.int64).reshape(len(records), -1)
    decimals = [
        0 if kind == "<i8" else MAP_DECIMALS if name in MAP_COORDINATES else DECIMALS
        for name, kind, *_ in records.dtype.descr
    ]
    text = np.empty(cells.size * CELL_CHARACTERS, np.uint8)
    return text[format_rows(cells, np.array(decimals), text) :].copy()


@dataclass(frozen=True, eq=False)
class Regions:
    """One row for each region, in the order of their ids.

    `regions["area"]` is a column and `regions[0]` a row. Iterating gives each row as a dict, and
    `np.asarray` or `pandas.DataFrame(regions[:])` loads them all.
    """

    count: int
    dtype: np.dtype = field(repr=False)
    input: str
    table: str | None  # the CSV file
    ids: str | None  # the raster of ids
    seconds: float = field(repr=False)
    planned_memory: int = field(repr=False)
    peak_memory: int | None = field(repr=False)
    file: Published = field(repr=False)  # the CSV file, or without one of raw records

    @property
    def columns(self) -> tuple[str, ...]:
        return self.dtype.names or ()

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self._row(values) for block in self.blocks() for values in block.tolist())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: str | int | slice) -> Any:
        if isinstance(key, str):
            if key not in self.columns:
                raise KeyError(f"{key!r} is not one of the columns {', '.join(self.columns)}")
            parts = (block[key].copy() for block in self.blocks())
            return np.concatenate([np.empty(0, self.dtype[key]), *parts])
        if not isinstance(key, slice):
            row = range(self.count)[operator.index(key)]
            return self._row(next(self.blocks(row, row + 1))[0].tolist())
        rows = range(self.count)[key]
        low, high = sorted((rows[0], rows[-1])) if rows else (0, -1)
        return np.concatenate([np.empty(0, self.dtype), *self.blocks(low, high + 1)])[:: rows.step]

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
        """The rows as structured arrays of bounded size."""
        stop = self.count if stop is None else min(stop, self.count)
        self.file.check()
        with blame(self.file.location), open(self.file.location, "rb") as file:
            lines = itertools.islice(file, 1 + start, None)
            file.seek(0 if self.table else start * self.dtype.itemsize)
            for first in range(start, stop, BLOCK_ROWS):
                size = min(BLOCK_ROWS, stop - first)
                if self.table:
                    yield _parsed(list(itertools.islice(lines, size)), self.dtype)
                else:
                    yield np.fromfile(file, self.dtype, size)

    def save(self, path: Location, overwrite: bool | None = None) -> None:
        """Write the table as CSV. `overwrite` is as for `Model.save`."""
        destination = Destination(path, [self.input])
        with destination.saving(overwrite) as draft, draft.files.open(draft.path, "wb") as file:
            file.write(csv_header(self.dtype))
            for block in self.blocks():
                file.write(csv_rows(block).data)

    def as_json(self) -> dict[str, Any]:
        return {
            "input": self.input,
            "table": self.table,
            "ids": self.ids,
            "regions": self.count,
            "columns": list(self.columns),
            "seconds": round(self.seconds, 3),
            "planned_memory": self.planned_memory,
            "peak_memory": self.peak_memory,
        }

    def _row(self, values: tuple[Any, ...]) -> dict[str, Any]:
        return dict(zip(self.columns, values, strict=True))


def _parsed(lines: list[bytes], dtype: np.dtype) -> np.ndarray:
    filled = (
        EMPTY_CELL.sub(b",nan", line) if b",," in line or line.endswith(b",\n") else line
        for line in lines
    )
    return np.loadtxt(filled, dtype, delimiter=",", ndmin=1)
