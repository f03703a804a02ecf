"""Tells a key that a remote store lacks from one that it fails to give."""

from __future__ import annotations

import uuid
from typing import Any

from zarr.storage import FsspecStore, WrapperStore

METADATA = ("zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata")
FORBIDDEN = 403


class RemoteStore(WrapperStore):
    """Where listing is not allowed, object stores answer "forbidden" for a key that is missing."""

    is_complete = False  # whether every chunk is known to have been written
    _readable: str | None = None  # a key that the server has given

    @classmethod
    def at(cls, url: str) -> RemoteStore:
        return cls(FsspecStore.from_url(url, read_only=True))

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        is_metadata = key.endswith(METADATA)
        try:
            content = await self._store.get(key, prototype, byte_range)
        except Exception as error:
            if not is_forbidden(error) or not (is_metadata or await self._hides_missing(prototype)):
                raise
            content, self.refusal = None, error
        if content is not None and is_metadata:
            self._readable = key
        if content is None and self.is_complete and not is_metadata:
            raise OSError(f"the chunk {key} is missing")
        return content

    refusal: Exception | None = None  # the last answer that was taken for "missing"

    async def _hides_missing(self, prototype: Any) -> bool:
        """Whether a key that cannot exist is forbidden too, while we may still read others."""
        try:
            await self._store.get(uuid.uuid4().hex, prototype)
        except Exception as error:
            return (
                is_forbidden(error) and await self._store.get(self._readable, prototype) is not None
            )
        return False


def is_forbidden(error: BaseException | None) -> bool:
    return isinstance(error, PermissionError) or getattr(error, "status", None) == FORBIDDEN
