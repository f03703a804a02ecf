"""The scratch folder beside an output: locked, kept for a rerun, and removed on success."""

from __future__ import annotations

import os
import re
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from streamseg.errors import InputError, InTheWay, OutputError, ReadError, UsageError
from streamseg.store.destination import SHORT, Destination, beside, exclusively, writing
from streamseg.store.outputs import Files, Output, publish, refuse_clashes
from streamseg.store.paths import StorePath
from streamseg.store.receipts import text_digest

SUFFIX = ".streamseg-work"
OUR_NAMES = re.compile(r"lock|job-[0-9a-f]{12,32}(-\w+)?")


class Workspace:
    """Work towards a job's outputs. It lies beside the main one."""

    def __init__(
        self, main: Destination, job: str | None, overwrite: bool, inputs: Sequence[object]
    ) -> None:
        """`job` spells out the input and the settings. With None, no earlier work is trusted."""
        self._main, self._overwrite, self._inputs = main, overwrite, inputs
        self._root = StorePath(main.place.files, beside(main.place.path, SUFFIX))
        self._resumable = job is not None
        self._key = f"job-{text_digest(job or uuid.uuid4().hex)[:16]}"
        self._receipts = self._root / f"{self._key}-receipts"
        self._token = uuid.uuid4().bytes
        self.folder = self._root / self._key

    def output(self, *likely: Destination) -> Output:
        """An output whose receipt lasts until the job is finished."""
        return Output(
            likely, self._receipts / text_digest(likely[0].absolute)[:SHORT], self._overwrite
        )

    @contextmanager
    def opened(self, outputs: Sequence[Output]) -> Iterator[None]:
        """Refuse now what would be refused after the work."""
        refuse_clashes([self._root.path, *(output.likely[0].location for output in outputs)])
        with writing(self._main.location), self._locked():
            for output in outputs:
                output.check(output.likely)
            for name in self._root.names():
                if name != "lock" and not name.startswith(self._key):
                    (self._root / name).remove()
            try:
                yield
            except BaseException as failure:
                # A rerun cannot mend a wrong call or a damaged file.
                is_hopeless = isinstance(failure, InputError | UsageError)
                if not self._resumable or (
                    is_hopeless and not isinstance(failure, ReadError | InTheWay)
                ):
                    self._clear()
                raise
            self._clear()

    def publish(self, work: Sequence[tuple[Output, Files]]) -> list[str]:
        """Returns the new names of any files that were set aside."""
        if not self._root.is_local and self._root.read("lock") != self._token:
            raise OutputError(f"{self._main.location}: another run has taken this over")
        is_beside = work[0][0].likely[0].absolute == self._main.absolute and self._root.is_local
        return publish(work, self._inputs, self.folder if is_beside else None)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        root = self._root
        if not all(map(OUR_NAMES.fullmatch, root.names())):
            raise UsageError(f"{root.path} is in the way, and streamseg did not write it")
        # For a remote output, only runs on this machine are locked out. Others take the token.
        nearby = os.path.join(tempfile.gettempdir(), f"streamseg-{text_digest(root.path)}.lock")
        try:
            with exclusively(f"{root.path}/lock" if root.is_local else nearby, self._main.location):
                if not root.is_local:
                    root.write("lock", self._token)
                yield
        finally:
            with suppress(OSError):
                if root.is_local:
                    os.rmdir(root.path)  # Only if nothing is kept in it.
                elif root.names() == ["lock"] and root.read("lock") == self._token:
                    (root / "lock").remove()

    def _clear(self) -> None:
        self.folder.remove()
        self._receipts.remove()
