"""Finds what streamseg wrote into a file of labels about the run that made it."""

from __future__ import annotations

import json
import struct
from contextlib import suppress
from typing import Any

from streamseg.locations import filesystem_of
from streamseg.readers.host import QUIET_TIFFFILE


def read_record(location: str) -> dict[str, Any]:
    """The model and the run that streamseg stored with labels. Other files give nothing."""
    with suppress(OSError, ValueError, KeyError, TypeError, struct.error):
        files, path = filesystem_of(location)
        if files.isdir(path):
            return dict(json.loads(files.cat_file(f"{path}/zarr.json"))["attributes"]["streamseg"])
        with files.open(path) as file:
            return dict(json.loads(_description(file))["streamseg"])
    return {}


def _description(file: Any) -> str | bytes:
    if file.read(8).startswith(b"\x89PNG"):
        while (head := struct.unpack(">I4s", file.read(8)))[1] != b"IDAT":
            key, _, text = file.read(head[0] + 4)[:-4].partition(b"\0")
            if (head[1], key) == (b"tEXt", b"Description"):
                return text
        return ""
    import tifffile

    file.seek(0)
    with QUIET_TIFFFILE:
        return tifffile.TiffFile(file).pages.first.description
