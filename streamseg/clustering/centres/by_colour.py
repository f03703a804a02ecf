"""Labelling by colour alone, through a table where a pixel is small enough for one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from streamseg.clustering.centres import colours
from streamseg.engine.levels import frozen
from streamseg.engine.plan import Demand
from streamseg.engine.tile_pass import Tile
from streamseg.readers import Header
from streamseg.store.legend import nodata_label


def labelling_demand(header: Header) -> Demand:
    table = colours.table_bytes(header)
    return Demand(pixel_bytes=24 if table else 6, shared_bytes=table, label_bytes=2)


class ByColour:
    """Labels pixels by their colour alone. It remembers each colour, unless deciding is quick."""

    def __init__(
        self, decide: Callable[[np.ndarray], np.ndarray], dtype: np.dtype, is_quick: bool
    ) -> None:
        """`decide` gives a label for each row of values."""
        self._decide, self._dtype, self._is_quick = decide, dtype, is_quick
        self._tables: dict[int, np.ndarray] = {}

    def __reduce__(self) -> Any:
        return ByColour, (self._decide, self._dtype, self._is_quick)

    def __call__(self, tile: Tile) -> np.ndarray:
        values = colours.valid_values(tile.pixels, None)
        size = colours.table_size(values.shape[1] * values.itemsize)
        if size and self._dtype == np.uint8 and not self._is_quick:
            labels = self._looked_up(values, size)
        else:
            labels = self._decide(values)
        labels = labels.reshape(tile.box.shape)
        if tile.valid is not None:
            labels[~tile.valid] = nodata_label(labels.dtype)
        return labels

    def _looked_up(self, values: np.ndarray, size: int) -> np.ndarray:
        from streamseg.clustering.centres.colour_kernel import look_up

        # Threads may race to fill an entry, but they all write the same label.
        if size not in self._tables:
            self._tables.setdefault(size, np.zeros(size, np.uint8))
        table, labels = self._tables[size], np.empty(len(values), np.uint8)
        look_up(*colours.as_bytes(values), table, labels)
        if len(new := np.flatnonzero(labels == 255)):
            new_values = frozen(values.take(new, axis=0))
            labels[new] = decided = self._decide(new_values)
            table[colours.codes_of(new_values)] = decided + 1
        return labels
