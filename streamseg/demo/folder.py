"""The demo's folder. It remembers the files that it made, and replaces no others."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from streamseg.errors import UsageError
from streamseg.locations import Location, is_url
from streamseg.store.destination import Destination, writing

RECEIPT = ".streamseg-demo"


class DemoFolder:
    def __init__(self, directory: Location, names: Iterable[str]) -> None:
        self._directory = os.fspath(directory)
        if is_url(directory):
            raise UsageError(f"{directory}: the demo needs a local folder")
        with writing(self._directory):
            if os.path.exists(directory) and not os.path.isdir(directory):
                raise UsageError(f"{directory} is not a folder")
            self._made = self._receipt()
            for name in names:
                path = self.path(name)
                if os.path.lexists(path) and self._made.get(name, "") != _digest(path):
                    raise _in_the_way(path)

    def path(self, name: str) -> str:
        return os.path.join(self._directory, name)

    @contextmanager
    def making(self, *paths: str) -> Iterator[None]:
        """Claim what the block writes, even if it is stopped just afterwards."""
        try:
            yield
        finally:
            with writing(self._directory):
                digests = {os.path.basename(path): _digest(path) for path in paths}
            self._made |= {name: digest for name, digest in digests.items() if digest}
            if self._made:
                Destination(self.path(RECEIPT)).save_text(json.dumps(self._made), overwrite=True)

    def _receipt(self) -> dict[str, str]:
        try:
            return dict(json.loads(Path(self.path(RECEIPT)).read_bytes()))
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError):
            raise _in_the_way(self.path(RECEIPT)) from None


def _in_the_way(path: str) -> UsageError:
    return UsageError(f"{path} is not the demo's own file: move it, or name another folder")


def _digest(path: str) -> str | None:
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
