"""The scratch folder beside an output: locked, kept for a rerun, and removed on success."""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import filelock

from streamseg.errors import InputError, OutputError, UsageError
from streamseg.outputs.destination import Destination, writing
from streamseg.outputs.folder import Folder

SUFFIX = ".streamseg-work"
OUR_NAMES = re.compile(r"lock|job-[0-9a-f]{32}")


class Workspace:
    """Work towards one destination. Use it in a `with` block, and publish inside that."""

    def __init__(
        self, destination: Destination, job: str | None, companions: Sequence[Destination] = ()
    ) -> None:
        """`job` spells out the input and the settings. With None, no earlier work is trusted.

        `companions` are small further outputs, written just before the destination appears.
        """
        self._companions = companions
        self._destination = destination
        self._root = Folder(destination.place.files, destination.place.path + SUFFIX)
        self._key = f"job-{digest(job) if job else uuid.uuid4().hex}"
        self._resumable = job is not None
        self._token = uuid.uuid4().bytes
        self.folder = self._root / self._key

    def __enter__(self) -> Workspace:
        with writing(self._destination.location):
            names = self._root.names()
            if not all(map(OUR_NAMES.fullmatch, names)):
                raise UsageError(f"{self._root.path} is in the way, and streamseg did not write it")
            self._acquire()
            self._was_publishing = self._key in names and "publishing" in self.folder.names()
            try:
                self._check()
            except UsageError:
                self._release()
                raise
            for name in set(names) - {"lock", self._key}:
                (self._root / name).remove()
        return self

    def __exit__(self, _: object, failure: BaseException | None, __: object) -> None:
        # Running again cannot mend a wrong call or a damaged file, but a server may come back.
        hopeless = isinstance(failure, UsageError | InputError) and "://" not in str(failure)
        with writing(self._destination.location):
            try:
                if failure is None or hopeless or not self._resumable:
                    self._clear()
            finally:
                self._release()
        if isinstance(failure, Exception):
            with writing(self._destination.location):
                raise failure

    @contextmanager
    def publishing(self, write_companions: Callable[[], None] = lambda: None) -> Iterator[Folder]:
        if not self._root.is_local and self._root.read("lock") != self._token:
            raise OutputError(f"{self._destination.location}: another run has taken this over")
        self._check()
        if not self._root.is_local:  # Remote files are written in place.
            self.folder.write("publishing", b"")
        with self._destination.publishing(self.folder) as draft:
            yield draft
            if self._root.is_local:
                self._check()
                self.folder.write("publishing", b"")
            write_companions()

    def _check(self) -> None:
        """Refuse an output that is in the way, unless a killed run of this job left it there."""
        for destination in (self._destination, *self._companions):
            destination.overwrite |= self._was_publishing
            if destination.place.is_local or not self._was_publishing:
                destination.check()

    def _acquire(self) -> None:
        if self._root.is_local:
            path = f"{self._root.path}/lock"
        else:  # Only runs on this machine can be locked out. One elsewhere takes the token.
            path = os.path.join(tempfile.gettempdir(), f"streamseg-{digest(self._root.path)}.lock")
        self._lock = filelock.FileLock(path, blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            location = self._destination.location
            raise OutputError(f"{location}: another run is writing this output") from None
        if not self._root.is_local:
            self._root.write("lock", self._token)

    def _release(self) -> None:
        with suppress(OSError):
            if self._root.names() == ["lock"]:
                (self._root / "lock").remove()
                if self._root.is_local:
                    os.rmdir(self._root.path)
                else:
                    os.remove(self._lock.lock_file)
        self._lock.release()

    def _clear(self) -> None:
        # The mark goes last: while it is there, a rerun may replace the output.
        for name in sorted(self.folder.names(), key=lambda name: name == "publishing"):
            (self.folder / name).remove()
        self.folder.remove()


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]
