"""A digest of an input file, which its labels carry, so that a changed scan can be told."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import Any

from xxhash import xxh3_64

from streamseg.locations import is_path
from streamseg.portable import Handle, change_time
from streamseg.readers.stored import blame
from streamseg.store.receipts import file_stamp

# A larger file is read in this many places, so that the digest costs no run a tenth of a second.
BLOCKS, BLOCK_BYTES = 512, 1 << 18


def input_digest(image: Any) -> str | None:
    """None for what is not a local file."""
    if not (is_path(image) and os.path.isfile(image)):
        return None
    with blame(path := os.fspath(image)):
        return _digest(os.path.abspath(path), f"{file_stamp(path)}:{change_time(path)}")


@lru_cache(maxsize=16)  # The pages of a book are all one file.
def _digest(path: str, stamp: str) -> str:
    with Handle(path) as file:
        digest = xxh3_64(seed=(size := file.size))
        for offset in range(0, size, max(BLOCK_BYTES, size // BLOCKS)):
            digest.update(file.read(offset, BLOCK_BYTES))
    return digest.hexdigest()
