"""Ground truth in MATLAB files, as the Berkeley Segmentation Data Set has it."""

from __future__ import annotations

import os
from typing import Any

from streamseg.errors import InputError
from streamseg.locations import filesystem_of, is_path
from streamseg.readers.labels import LabelSource, open_labels
from streamseg.readers.stored import blame


def is_matlab(truth: Any) -> bool:
    return is_path(truth) and os.fspath(truth).lower().endswith(".mat")


def segmentations(location: str) -> list[LabelSource]:
    """One for each person who segmented the picture. The file is read whole."""
    from scipy.io import loadmat

    files, path = filesystem_of(location)
    with blame(location), files.open(path) as file:
        content = loadmat(file, variable_names=["groundTruth"])
    try:
        arrays = [entry["Segmentation"].item() for entry in content["groundTruth"].ravel()]
    except (KeyError, IndexError, ValueError, TypeError):
        arrays = []
    if not arrays:
        raise InputError(f"{location}: there is no `groundTruth` with a `Segmentation` in it")
    sources = [open_labels(array) for array in arrays]
    for source in sources:
        source.name, source.made_by = location, "bsds"
    return sources
