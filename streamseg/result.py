"""What a run gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from streamseg.geometry import Box, Shape
from streamseg.locations import public_name, without_secrets
from streamseg.readers import Source, open_source
from streamseg.segmenter import Model
from streamseg.store.published import Published


class Labels:
    """A label image that stays on disk. Slice it, or hand it to `np.asarray` or `dask.array`."""

    ndim = 2

    def __init__(self, file: Published, shape: Shape, dtype: np.dtype, made_by: str) -> None:
        """`made_by` is the name of the method."""
        self.file, self.shape, self.dtype, self.made_by = file, shape, dtype, made_by

    def __reduce__(self) -> Any:
        return Labels, (self.file, self.shape, self.dtype, self.made_by)

    def __dask_tokenize__(self) -> tuple[str, str]:
        return self.file.location, self.file.stamp

    @property
    def source(self) -> Source:
        self.file.check()
        return self._source

    @cached_property
    def _source(self) -> Source:
        return open_source(self.file.location, raw=True)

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
        source = self.source
        header = source.header
        across = list(_stretches(columns, header.chunks[1]))
        tall = self.shape[0] if header.forward_only else header.chunks[0]
        for to_rows, top, bottom, row_step in _stretches(rows, tall):
            for to_columns, left, right, column_step in across:
                pixels = source.read(Box(top, left, bottom, right)).pixels
                labels[to_rows, to_columns] = pixels[::row_step, ::column_step, 0]
        self.file.check()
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
    kind: str | None = None  # in a document: paper, ink, fill or picture

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}


@dataclass(frozen=True)
class RunSummary:
    input: str
    output: str | None
    shape: Shape
    method: str
    figures: dict[str, Any] = field(repr=False)  # how the learning went
    classes: tuple[ClassShare, ...]
    flags: tuple[str, ...]
    seconds: float
    planned_memory: int  # bytes that the plan allowed for
    peak_memory: int | None  # bytes that this process has held at most

    def as_json(self) -> dict[str, Any]:
        return {
            "input": without_secrets(self.input),
            "output": self.output and without_secrets(self.output),
            "height": self.shape[0],
            "width": self.shape[1],
            "method": self.method,
            **self.figures,
            "classes": [entry.as_json() for entry in self.classes],
            "flags": list(self.flags),
            "seconds": round(self.seconds, 3),
            "planned_memory": self.planned_memory,
            "peak_memory": self.peak_memory,
        }


@dataclass(frozen=True)
class Result(RunSummary):
    labels: Labels
    model: Model = field(repr=False)

    def _repr_html_(self) -> str:
        from streamseg.review.notebook import as_html

        name = public_name(self.output or self.input)
        return as_html(self.labels, self.model.swatches, self.as_json() | {"name": name})
