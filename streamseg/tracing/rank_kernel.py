"""A table lookup. NumPy's own first widens every index to 64 bits."""

from __future__ import annotations

from numpy import ndarray

from streamseg.jit import kernel


@kernel
def look_up(labels: ndarray, table: ndarray, ranks: ndarray) -> None:
    for place in range(len(labels)):
        ranks[place] = table[labels[place]]
