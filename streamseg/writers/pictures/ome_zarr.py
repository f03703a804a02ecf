"""An OME-Zarr 0.5 image, copied from stored tiles."""

from __future__ import annotations

from collections.abc import Sequence

from streamseg.engine.job import Job
from streamseg.readers import Metadata
from streamseg.store.paths import StorePath
from streamseg.store.receipts import Fingerprint
from streamseg.store.tiles import TileStore
from streamseg.writers.ome_zarr import multiscale, write_store

COLOURS = {"red": "FF0000", "green": "00FF00", "blue": "0000FF"}
GREY = {"grey": "FFFFFF"}
WINDOW = {"min": 0, "max": 255, "start": 0, "end": 255}


def write(
    job: Job, levels: Sequence[TileStore], metadata: Metadata, target: StorePath
) -> Fingerprint:
    colours = COLOURS if levels[0].header.channels == 3 else GREY
    channels = [
        {"label": name, "color": colour, "window": WINDOW, "active": True}
        for name, colour in colours.items()
    ]
    ome = multiscale(levels, metadata, "page", "mean") | {"omero": {"channels": channels}}
    own = {"resolution": metadata.resolution}  # The axes are the input's, so that the two overlay.
    return write_store(job, levels, {"ome": ome, "streamseg-page": {"version": 1} | own}, target)
