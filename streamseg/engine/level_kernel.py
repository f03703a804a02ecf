"""The kernel behind `Normalised`."""

import numpy as np

from streamseg.jit import kernel


@kernel
def rescale(values: np.ndarray, black: float, scale: float, levels: np.ndarray) -> None:
    for place in range(values.size):
        level: float = (np.float64(values[place]) - black) * scale + 0.5
        level = level if level > 0.0 else 0.0  # NaN, which is invalid anyway, becomes 0.
        levels[place] = np.int32(level if level < 65535.0 else 65535.0)
