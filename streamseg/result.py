"""What a run gives back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from streamseg.geometry import Box, Shape
from streamseg.methods.base import Model
from streamseg.sources import Source


class Labels:
    """A label image that stays on disk. Slice it, or hand it to `np.asarray` or `dask.array`."""

    ndim = 2
    made_by: str | None = None  # the name of the method

    def __init__(
        self, open_labels: Callable[[], Source], shape: Shape, dtype: np.dtype, owner: Any = None
    ) -> None:
        """`owner` keeps temporary files alive for as long as the labels are."""
        self._open, self.shape, self.dtype, self._owner = open_labels, shape, dtype, owner

    def __reduce__(self) -> Any:
        return Labels, (self._open, self.shape, self.dtype), {"made_by": self.made_by}

    @cached_property
    def source(self) -> Source:
        return self._open()

    @property
    def chunks(self) -> Shape:
        return self.source.header.chunks

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<Labels {self.shape[0]} × {self.shape[1]} {self.dtype}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:, :], dtype)

    def __eq__(self, other: object) -> Any:
        return np.asarray(self) == other

    def __ne__(self, other: object) -> Any:
        return np.asarray(self) != other

    __hash__ = object.__hash__

    def __getitem__(self, key: Any) -> Any:
        keys = list(key) if isinstance(key, tuple) else [key]
        if len(keys) > 2 or not all(isinstance(k, slice | int | np.integer) for k in keys):
            return np.asarray(self)[key]
        keys += [slice(None)] * (2 - len(keys))
        rows, columns = (np.arange(size)[k] for size, k in zip(self.shape, keys, strict=True))
        return self._gather(rows.ravel(), columns.ravel()).reshape(rows.shape + columns.shape)[()]

    def _gather(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Chunk by chunk, so that a slice with long steps needs no more memory than its result."""
        labels = np.empty((len(rows), len(columns)), self.dtype)
        across = list(_stretches(columns, self.chunks[1]))
        tall = self.shape[0] if self.source.header.forward_only else self.chunks[0]
        for to_rows, top, bottom, row_step in _stretches(rows, tall):
            for to_columns, left, right, column_step in across:
                pixels = self.source.read(Box(top, left, bottom, right)).pixels
                labels[to_rows, to_columns] = pixels[::row_step, ::column_step, 0]
        return labels


def _stretches(places: np.ndarray, chunk: int) -> list[tuple[slice, int, int, int]]:
    """Evenly spaced places, split by chunk: where each part goes, its extent and its step."""
    step = int(places[1] - places[0]) if len(places) > 1 else 1
    edges = np.flatnonzero(np.diff(places // chunk, prepend=-1, append=-1)).tolist()
    parts = (slice(start, stop) for start, stop in pairwise(edges))
    return [(part, int(places[part].min()), int(places[part].max()) + 1, step) for part in parts]


class ClassShare(NamedTuple):
    label: int
    name: str
    colour: str
    pixels: int
    share: float  # of the whole image


@dataclass(frozen=True)
class Result:
    labels: Labels
    model: Model = field(repr=False)
    classes: tuple[ClassShare, ...]
    input: str
    output: str | None
    seconds: float
    planned_memory: int  # bytes that the plan allowed for
    peak_memory: int | None  # bytes that this process has held at most
    flags: tuple[str, ...] = ()

    def _repr_html_(self) -> str:
        from streamseg.views.notebook import as_html

        return as_html(self.labels, self.model.swatches, self.as_json())

    def as_json(self) -> dict[str, Any]:
        return {
            "input": self.input,
            "output": self.output,
            "height": self.labels.shape[0],
            "width": self.labels.shape[1],
            "method": self.model.method.name,
            **self.model.figures,
            "classes": [entry._asdict() for entry in self.classes],
            "flags": list(self.flags),
            "seconds": round(self.seconds, 3),
            "planned_memory": self.planned_memory,
            "peak_memory": self.peak_memory,
        }
