"""PNG, written strip by strip."""

from __future__ import annotations

from collections.abc import Sequence

from streamseg.readers import Metadata, Source
from streamseg.store.paths import StorePath
from streamseg.writers.pictures.bands import strips
from streamseg.writers.png import write_rows


def write(levels: Sequence[Source], metadata: Metadata, target: StorePath) -> None:
    header = levels[0].header
    rows = (strip.reshape(len(strip), -1) for strip in strips(levels[0]))
    write_rows(target.path, header.shape, 8, rows, metadata.resolution, is_rgb=header.channels == 3)
