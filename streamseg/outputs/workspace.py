"""The scratch folder beside an output: locked, kept for a rerun, and removed on success."""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from streamseg.errors import InputError, OutputError, UsageError
from streamseg.outputs.destination import Destination, exclusively, writing
from streamseg.outputs.folder import Folder

SUFFIX = ".streamseg-work"
OUR_NAMES = re.compile(r"lock|job-[0-9a-f]{32}(-publishing)?")


class Workspace:
    """Work towards one destination."""

    def __init__(
        self, destination: Destination, job: str | None, companions: Sequence[Destination] = ()
    ) -> None:
        """`job` spells out the input and the settings. With None, no earlier work is trusted.

        `companions` are small further outputs, written just before the destination appears.
        """
        self._destination, self._companions = destination, companions
        self._root = Folder(destination.place.files, destination.place.path + SUFFIX)
        self._resumable = job is not None
        self._key = f"job-{digest(job) if job else uuid.uuid4().hex}"
        self._mark = f"{self._key}-publishing"  # While it is there, any output is this job's own.
        self._token = uuid.uuid4().bytes
        self.folder = self._root / self._key

    @contextmanager
    def opened(self) -> Iterator[Workspace]:
        with writing(self._destination.location), self._locked():
            names = self._root.names()
            self._was_publishing = self._mark in names
            self._check()
            for name in set(names) - {"lock", self._key, self._mark}:
                (self._root / name).remove()
            try:
                yield self
            except BaseException as failure:
                # A rerun cannot mend a wrong call or a damaged file, but a server may come back.
                is_damaged = isinstance(failure, InputError) and not self._destination.reads_remote
                hopeless = is_damaged or isinstance(failure, UsageError)
                if hopeless or not self._resumable:
                    self._clear()
                raise
            self._clear()

    @contextmanager
    def publishing(self, write_companions: Callable[[], None] = lambda: None) -> Iterator[Folder]:
        if not self._root.is_local:  # Remote files are written in place.
            if self._root.read("lock") != self._token:
                raise OutputError(f"{self._destination.location}: another run has taken this over")
            self._claim()
        with self._destination.publishing(self.folder) as draft:
            yield draft
            if self._root.is_local:
                self._claim()
            write_companions()

    def _claim(self) -> None:
        self._check()
        self._root.write(self._mark, b"")

    def _check(self) -> None:
        """Refuse an output that is in the way, unless a killed run of this job left it there."""
        for destination in (self._destination, *self._companions):
            destination.overwrite |= self._was_publishing
            if destination.place.is_local or not self._was_publishing:
                destination.check()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        root = self._root
        if not all(map(OUR_NAMES.fullmatch, root.names())):
            raise UsageError(f"{root.path} is in the way, and streamseg did not write it")
        # For a remote output, only runs on this machine are locked out. Others take the token.
        nearby = os.path.join(tempfile.gettempdir(), f"streamseg-{digest(root.path)}.lock")
        with exclusively(
            f"{root.path}/lock" if root.is_local else nearby, self._destination.location
        ):
            if not root.is_local:
                root.write("lock", self._token)
            try:
                yield
            finally:
                with suppress(OSError):
                    if root.names() == ["lock"]:
                        (root / "lock").remove()
                        os.rmdir(root.path) if root.is_local else os.remove(nearby)

    def _clear(self) -> None:
        self.folder.remove()
        (self._root / self._mark).remove()


def temporary_folder() -> tempfile.TemporaryDirectory[str]:
    """Scratch for a job that has no output to work beside."""
    return tempfile.TemporaryDirectory(prefix="streamseg-")


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]
