"""Arrays that are computed tile by tile, and otherwise behave as NumPy's do."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

# Dask does these in bounded memory. Any other function gets the whole array.
BY_TILES = {
    "all",
    "any",
    "clip",
    "count_nonzero",
    "isin",
    "max",
    "mean",
    "min",
    "std",
    "sum",
    "unique",
    "var",
    "where",
}


class Lazy(NDArrayOperatorsMixin):
    """Arithmetic and comparisons stay lazy. Slices and reductions are computed at once."""

    def __init__(self, array: Any) -> None:
        self._array, self.shape, self.dtype = array, array.shape, array.dtype

    def to_dask(self) -> Any:
        return self._array

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def astype(self, dtype: Any) -> Lazy:
        return Lazy(self.to_dask().astype(dtype))

    def __len__(self) -> int:
        return int(self.shape[0])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {' × '.join(map(str, self.shape))} {self.dtype}>"

    def __bool__(self) -> bool:
        raise ValueError("the truth of an array is ambiguous: use .any() or .all()")

    __hash__ = object.__hash__

    def __getitem__(self, key: Any) -> Any:
        keys = key if isinstance(key, tuple) else (key,)
        if all(isinstance(part, slice | int | np.integer) for part in keys):
            return _computed(self.to_dask()[key])
        return np.asarray(self)[key]

    def __iter__(self) -> Any:
        return iter(np.asarray(self))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getattr__(self, name: str) -> Any:
        if name in BY_TILES and hasattr(np.ndarray, name):
            return lambda *arguments, **options: getattr(np, name)(self, *arguments, **options)
        if name in ("flatten", "nonzero", "ravel", "reshape", "tobytes", "tolist", "transpose"):
            return lambda *arguments: getattr(np.asarray(self), name)(*arguments)
        if name in ("T", "flat"):
            return getattr(np.asarray(self), name)
        raise AttributeError(
            f"{type(self).__name__} has no attribute {name!r}; np.asarray gives an array"
        )

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and not options and ufunc.nout == 1:
            return Lazy(ufunc(*map(_as_dask, inputs)))
        if any(target is self for target in options.get("out", ())):
            return NotImplemented
        return getattr(ufunc, method)(*_as_arrays(inputs), **options)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if function in (np.shape, np.ndim, np.size) and len(arguments) == 1 and not options:
            return getattr(self, function.__name__)
        name = function.__name__
        if name not in BY_TILES or (name == "where" and len(arguments) == 1) or "out" in options:
            return function(
                *_as_arrays(arguments),
                **dict(zip(options, _as_arrays(list(options.values())), strict=True)),
            )
        result = function(*map(_as_dask, arguments), **options)
        return Lazy(result) if getattr(result, "shape", None) == self.shape else _computed(result)


def dask_array(array: Any, chunks: tuple[int, int]) -> Any:
    import dask.array

    return dask.array.from_array(
        array, chunks, asarray=True, fancy=False, meta=np.empty((0, 0), array.dtype)
    )


def _computed(result: Any) -> Any:
    import dask

    return dask.compute(result, scheduler="threads")[0]


def _as_dask(value: Any) -> Any:
    return value.to_dask() if isinstance(value, Lazy) else value


def _as_arrays(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_as_arrays, value))
    return np.asarray(value) if isinstance(value, Lazy) else value
