"""The rule of ownership: a file is a job's own only while it holds exactly what the job wrote.

A receipt says what that was. It is saved before the files take their names, so there is no moment
at which a kill leaves a file of ours without one.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from xxhash import xxh3_128

from streamseg.readers.files import files_in
from streamseg.store.paths import StorePath

VERSION = 1


class Fingerprint(NamedTuple):
    stamp: str  # quick to compare. It can spare a look at the content, but never allows a write.
    digest: str  # of the content; empty where that is not known

    @classmethod
    def of(cls, path: str) -> Fingerprint:
        return cls(file_stamp(path), content_digest(path))

    @classmethod
    def of_part(cls, folder: str, paths: Sequence[str]) -> Fingerprint:
        """Of some of a folder's files. Those of all its parts are `joined` to the folder's own."""
        return cls(_joined(folder, paths, file_stamp), _joined(folder, paths, content_digest))

    def joined(self, other: Fingerprint) -> Fingerprint:
        pairs = zip(self, other, strict=True)
        return Fingerprint(*(f"{int(ours, 16) ^ int(theirs, 16):x}" for ours, theirs in pairs))


NO_FILES = Fingerprint("0", "0")


@dataclass
class Receipt:
    files: dict[str, Fingerprint] = field(default_factory=dict)  # by name; all lie in one folder
    replaced: list[str] = field(default_factory=list)  # digests of our files that were there before
    about: dict[str, Any] = field(default_factory=dict)  # how the files were made

    @classmethod
    def load(cls, path: StorePath) -> Receipt | None:
        """None where it is absent or damaged. Nothing is then known to be ours."""
        try:
            stored = json.loads(path.content())
            files = {name: Fingerprint(*pair) for name, pair in stored["files"].items()}
            return cls(files, stored["replaced"], stored["about"])
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def save(self, path: StorePath) -> None:
        path.replace_content(json.dumps({"version": VERSION} | vars(self)).encode())

    def owns(self, name: str, digest: str) -> bool:
        return digest in self.replaced or (name in self.files and self.files[name].digest == digest)


def file_stamp(path: str) -> str:
    """The size and the time of a file, or a hash of those of a folder's files."""
    if os.path.isdir(path):
        return _joined(path, (entry.path for entry in files_in(path)), file_stamp)
    status = os.stat(path)
    return f"{status.st_size}:{status.st_mtime_ns}"


def content_digest(path: str) -> str:
    if os.path.isdir(path):
        return _joined(path, (entry.path for entry in files_in(path)), content_digest)
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, xxh3_128).hexdigest()  # type: ignore[arg-type]


def text_digest(text: str) -> str:
    # Shards of a folder are assigned by this, so it stays the same in every release.
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]


def _joined(folder: str, paths: Iterable[str], describe: Callable[[str], str]) -> str:
    total = 0
    for path in paths:  # In any order.
        total ^= int(text_digest(f"{path.removeprefix(folder)} {describe(path)}"), 16)
    return f"{total:x}"
