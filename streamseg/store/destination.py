"""The place of one output file, which it reaches as a draft and then by one rename."""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from streamseg.errors import InTheWay, OutputError, StreamsegError, UsageError
from streamseg.locations import Location, absolute, is_path, is_url
from streamseg.store.paths import StorePath
from streamseg.store.receipts import content_digest, text_digest

ASIDE_SUFFIX = ".replaced"
LONGEST_NAME = 255  # bytes
SHORT = 12  # characters of a hash in a scratch name, since Windows limits a whole path to 260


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
        with suppress(OSError):  # Windows lets go of an open file only once it is closed.
            os.remove(lock_path)
        lock.release()
        if os.name == "nt":
            with suppress(OSError):
                os.remove(lock_path)


class Destination:
    def __init__(self, location: Location, inputs: Iterable[object] = ()) -> None:
        """`inputs` are what the job reads. Those that are paths or URLs are never written to."""
        self.location = os.fspath(location).rstrip("/")
        try:
            self.place = StorePath.at(self.location)
        except (ImportError, ValueError) as error:
            raise UsageError(f"{self.location}: {error}") from error
        self.name = os.path.basename(self.place.path)
        self.absolute = self.place.path if self.place.is_local else absolute(self.location)
        for path in filter(is_path, inputs):
            if overlap(self.location, os.fspath(path)):
                raise UsageError(f"{self.location}: writing here would change {path}")

    def is_taken(self) -> bool:
        """Whether something has this name. What not even --overwrite may replace is refused."""
        files, path = self.place.files, self.place.path
        with writing(self.location):
            if self.place.is_local:
                _check_writable(next(above for above in Path(path).parents if above.exists()))
            if not files.lexists(path):
                return False
            if files.isdir(path) and not self._is_our_store():
                raise InTheWay(f"{self.location} is a folder that streamseg did not write")
            if self.place.is_local and os.path.exists(path) and files.info(path)["type"] == "other":
                raise InTheWay(f"{self.location} is not an ordinary file")
        return True

    def digest(self) -> str:
        """Of what is there now. A link to nothing has none."""
        with writing(self.location):
            return content_digest(self.place.path) if os.path.exists(self.place.path) else "none"

    def is_unfinished_store(self) -> bool:
        """Object stores cannot rename, so a store is written in place, with its root file last."""
        return all(name.isdigit() for name in self.place.names())

    @contextmanager
    def drafting(self, scratch: StorePath | None = None) -> Iterator[StorePath]:
        """A path to write to, on the output's file system. Without `scratch` it lies beside the
        output, and always has the same name, so that a rerun clears what a killed run left."""
        folder = scratch.path if scratch else os.path.dirname(self.place.path)
        draft = StorePath.at(
            os.path.join(folder, f".{text_digest(self.name)[:SHORT]}.streamseg-draft")
        )
        with writing(self.location), exclusively(f"{draft.path}.lock", self.location):
            try:
                draft.remove()
                yield draft
            finally:
                draft.remove()

    def replace_with(self, draft: StorePath) -> None:
        old = StorePath.at(f"{draft.path}-old")
        if os.path.lexists(self.place.path) and os.path.isdir(draft.path):
            old.remove()
            os.rename(self.place.path, old.path)  # A folder cannot be renamed over another.
        try:
            os.replace(draft.path, self.place.path)
        except BaseException:
            if os.path.exists(old.path) and not os.path.lexists(self.place.path):
                os.rename(old.path, self.place.path)
            raise
        old.remove()

    def set_aside(self) -> str:
        """Give what is there a free name beside this one, and return that."""
        numbered = (f"{ASIDE_SUFFIX}-{number}" for number in itertools.count(2))
        suffixes = itertools.chain([ASIDE_SUFFIX], numbered)
        files, path = self.place.files, self.place.path
        suffix = next(s for s in suffixes if not files.lexists(beside(path, s)))
        (os.rename if self.place.is_local else files.mv)(path, beside(path, suffix))
        return beside(self.location, suffix)

    @contextmanager
    def saving(self, overwrite: bool | None) -> Iterator[StorePath]:
        """A draft for a file that belongs to no job. With None, another one there is set aside."""
        if self.is_taken() and overwrite is False:
            raise in_the_way(self.location)
        if not self.place.is_local:  # An object appears whole.
            with writing(self.location):
                if not overwrite and self.is_taken():
                    self.set_aside()
                yield self.place
            return
        with self.drafting() as draft:
            yield draft
            flush(draft.path)
            if not overwrite and self.is_taken() and self.digest() != content_digest(draft.path):
                self.set_aside()
            self.replace_with(draft)

    def save_text(self, text: str, overwrite: bool | None) -> None:
        with self.saving(overwrite) as draft:
            draft.files.pipe_file(draft.path, text.encode())

    def _is_our_store(self) -> bool:
        try:
            names = self.place.names()
            attributes = json.loads(self.place.read("zarr.json"))["attributes"]
            is_ours = "streamseg" in attributes or "streamseg-page" in attributes
            return is_ours and all(n == "zarr.json" or n.isdigit() for n in names)
        except (OSError, ValueError, KeyError, TypeError):
            return False


def beside(location: str, suffix: str) -> str:
    """A location with a further suffix. A name that would be too long ends in its hash."""
    name = short = os.path.basename(location)
    if len(os.fsencode(name + suffix)) > LONGEST_NAME:
        short = f"{name[: LONGEST_NAME // 5]}-{text_digest(name)[:SHORT]}"
    return location.removesuffix(name) + short + suffix


def in_the_way(location: str) -> InTheWay:
    return InTheWay.because(f"{location} exists")


def overlap(output: str, other: str) -> bool:
    """Whether the two are one file, or one lies inside the other."""
    output, other = (name.removeprefix("file://") for name in (output, other))
    if is_url(output) or is_url(other):
        first, second = Path(output), Path(other)
    elif os.path.exists(output) and os.path.exists(other) and os.path.samefile(output, other):
        return True
    else:
        first, second = Path(os.path.realpath(output)), Path(os.path.realpath(other))
    return first.is_relative_to(second) or second.is_relative_to(first)


def flush(path: str) -> None:
    """Put the content on the disk before its name, so that a power cut leaves no hollow output."""
    inside = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
    for name in inside or [path]:
        with open(name, "r+b") as file:
            os.fsync(file.fileno())


def _check_writable(folder: Path) -> None:
    if not folder.is_dir():
        raise OSError(f"{folder} is not a folder")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise OSError(f"{folder} is read-only")
