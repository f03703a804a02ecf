"""A place for an output. It refuses what must not be replaced, and publishes atomically."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from streamseg.errors import OutputError, StreamsegError, UsageError
from streamseg.locations import Location, is_path, is_url
from streamseg.outputs.folder import Folder


@contextmanager
def writing(location: str) -> Iterator[None]:
    """Report a failure of the disk or the server as one line about `location`."""
    try:
        yield
    except StreamsegError:
        raise
    except Exception as error:
        remote = type(error).__module__.startswith(("botocore", "aiohttp"))
        if not (isinstance(error, OSError) or remote):
            raise
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise OutputError(f"{location}: cannot write: {cause}") from error


@contextmanager
def exclusively(lock_path: str | Path, location: str | Path) -> Iterator[None]:
    """Hold a lock that the system drops if we die, or say that another run has it."""
    import filelock

    lock = filelock.FileLock(lock_path, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise OutputError(f"{location}: another run is writing this output") from None
    try:
        yield
    finally:
        lock.release()


class Destination:
    def __init__(self, location: Location, overwrite: bool, inputs: Iterable[object] = ()) -> None:
        """`inputs` are what the job reads. Those that are paths or URLs are never written to."""
        self.location = os.fspath(location).rstrip("/")
        self.overwrite = overwrite
        try:
            self.place = Folder.at(self.location)
        except (ImportError, ValueError) as error:
            raise UsageError(f"{self.location}: {error}") from error
        paths = [os.fspath(other) for other in inputs if is_path(other)]
        self.reads_remote = any(map(is_url, paths))
        for path in paths:
            if _overlap(self.location, path):
                raise UsageError(f"{self.location}: writing here would change {path}")

    def check(self) -> None:
        """Refuse now, if publishing would be refused."""
        files, path = self.place.files, self.place.path
        with writing(self.location):
            if self.place.is_local:
                _check_writable(next(above for above in Path(path).parents if above.exists()))
            if not files.lexists(path):
                return
            if files.isdir(path) and not self._is_our_store():
                raise UsageError(f"{self.location} is a folder that streamseg did not write")
            if self.place.is_local and os.path.exists(path) and files.info(path)["type"] == "other":
                raise UsageError(f"{self.location} is not an ordinary file")
        if not self.overwrite:
            raise UsageError(f"{self.location} exists: use --overwrite to replace it")

    @contextmanager
    def publishing(self, scratch: Folder | None = None) -> Iterator[Folder]:
        """Yield a place to write to, which becomes the output if the block ends well.

        `scratch` lies on the output's file system. Without it, the draft lies beside the output.
        """
        if not self.place.is_local:
            # There is no rename. A store exists only while its root file does.
            with writing(self.location):
                (self.place / "zarr.json").remove()
                self.place.remove()
                yield self.place
            return
        with writing(self.location), ExitStack() as stack:
            draft = scratch / "draft" if scratch else stack.enter_context(self._draft_beside())
            try:
                draft.remove()
                os.makedirs(os.path.dirname(draft.path), exist_ok=True)
                yield draft
                _flush(draft.path)
                self.check()
                self._replace_with(draft)
            finally:
                draft.remove()

    def write_text(self, text: str) -> None:
        self.write_bytes(text.encode())

    def write_bytes(self, content: bytes) -> None:
        with self.publishing() as draft:
            draft.files.pipe_file(draft.path, content)

    @contextmanager
    def _draft_beside(self) -> Iterator[Folder]:
        """Always the same name, so that a rerun clears what a killed run left."""
        folder, name = os.path.split(self.place.path)
        draft = os.path.join(folder, f".{name}.streamseg-draft")
        with exclusively(f"{draft}.lock", self.location):
            try:
                yield Folder.at(draft)
            finally:
                os.remove(f"{draft}.lock")

    def _replace_with(self, draft: Folder) -> None:
        old = Folder.at(f"{draft.path}-replaced")
        if os.path.lexists(self.place.path) and os.path.isdir(draft.path):
            old.remove()
            os.rename(self.place.path, old.path)  # A folder cannot be renamed over another.
        os.replace(draft.path, self.place.path)
        old.remove()

    def _is_our_store(self) -> bool:
        try:
            attributes = json.loads(self.place.read("zarr.json"))["attributes"]
            strangers = [n for n in self.place.names() if n != "zarr.json" and not n.isdigit()]
            return "streamseg" in attributes and not strangers
        except (OSError, ValueError, KeyError, TypeError):
            return False


def _check_writable(folder: Path) -> None:
    if not folder.is_dir():
        raise OSError(f"{folder} is not a folder")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise OSError(f"{folder} is read-only")


def _overlap(output: str, other: str) -> bool:
    """Whether the two are one file, or one lies inside the other."""
    output, other = (name.removeprefix("file://") for name in (output, other))
    if is_url(output) or is_url(other):
        first, second = Path(output), Path(other)
    elif os.path.exists(output) and os.path.exists(other) and os.path.samefile(output, other):
        return True
    else:
        first, second = Path(os.path.realpath(output)), Path(os.path.realpath(other))
    return first.is_relative_to(second) or second.is_relative_to(first)


def _flush(path: str) -> None:
    """Put the content on the disk before its name, so that a power cut leaves no hollow output."""
    inside = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
    for name in inside or [path]:
        with open(name, "r+b") as file:
            os.fsync(file.fileno())
