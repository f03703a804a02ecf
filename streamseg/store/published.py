"""A file that a run has written, as its result holds on to it."""

from __future__ import annotations

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from streamseg.errors import InputError
from streamseg.readers.files import stamp_of
from streamseg.readers.stored import blame
from streamseg.store.paths import StorePath, temporary_folder
from streamseg.store.receipts import content_digest, file_stamp


class Published:
    def __init__(
        self, location: str, digest: str, scratch: TemporaryDirectory[str] | None = None
    ) -> None:
        """A file in `scratch` lasts as long as this object."""
        self.location, self.digest, self.scratch = location, digest, scratch
        self.stamp = self._stamp_now()

    def check(self) -> None:
        """Refuse to pass off a later file of the same name as the run's own."""
        if (stamp := self._stamp_now()) != self.stamp:
            if not self.digest or content_digest(self.location) != self.digest:
                raise InputError(f"{self.location} has been replaced since this result was made")
            self.stamp = stamp

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.scratch is None:
            return super().__reduce_ex__(protocol)
        # The process that sends this may end, and take its temporary folder with it.
        return _restored, (os.path.basename(self.location), Path(self.location).read_bytes())

    def _stamp_now(self) -> str:
        place = StorePath.at(self.location)
        with blame(self.location):
            if not place.is_local:
                return stamp_of(place.files.info((place / "zarr.json").path))
            return file_stamp((place / "zarr.json" if os.path.isdir(place.path) else place).path)


def _restored(name: str, content: bytes) -> Published:
    scratch = temporary_folder()
    (path := Path(scratch.name, name)).write_bytes(content)
    return Published(str(path), "", scratch)
