"""Publishing. Labels, masks, previews, models, tables and reports all come through here."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from streamseg.errors import InTheWay, UsageError
from streamseg.store.destination import Destination, flush, in_the_way, writing
from streamseg.store.paths import StorePath
from streamseg.store.receipts import Fingerprint, Receipt

# Writes one file, or one folder, to the path that it is given. It may also flush what it wrote, and
# then returns the fingerprint.
Write = Callable[[StorePath], Fingerprint | None]
Files = Mapping[str, Write]  # by location


@dataclass
class Output:
    """The files of one writer, and this job's right to their names."""

    likely: Sequence[Destination]  # where they may go, as far as that is known before the work
    receipt: StorePath
    overwrite: bool
    about: dict[str, Any] = field(default_factory=dict)  # for the receipt
    outdated: Collection[str] = ()  # the names of files to be set aside, not replaced
    kept: Collection[str] = ()  # the names of files that stay as they are
    written: dict[str, Fingerprint] = field(default_factory=dict)  # once it is published

    @property
    def digest(self) -> str:
        """Of its one file, once that is published. A remote one has none."""
        return next((fingerprint.digest for fingerprint in self.written.values()), "")

    def check(self, destinations: Iterable[Destination]) -> list[str]:
        """Refuse a file that is in the way. Returns the digests of our own that are there."""
        receipt, ours = Receipt.load(self.receipt), []
        for destination in destinations:
            if not destination.place.is_local and receipt and destination.is_unfinished_store():
                continue
            if not destination.is_taken() or destination.name in (*self.outdated, *self.kept):
                continue
            digest = destination.digest() if receipt and destination.place.is_local else None
            if receipt and digest and receipt.owns(destination.name, digest):
                ours.append(digest)
            elif not self.overwrite:
                was_ours = receipt and destination.name in receipt.files
                raise (changed_by_someone if was_ours else in_the_way)(destination.location)
        return ours


class _Draft(NamedTuple):
    destination: Destination
    path: StorePath
    fingerprint: Fingerprint


def publish(
    work: Sequence[tuple[Output, Files]], inputs: Sequence[object], scratch: StorePath | None
) -> list[str]:
    """Draft every file, and only then give each its name. The first output's go last.

    The first file is drafted in `scratch`, if there is any. Returns the new names of the files
    that were set aside.
    """
    everywhere = [location for _, files in work for location in files]
    refuse_clashes(everywhere)
    with ExitStack() as stack:
        drafted: list[tuple[Output, list[_Draft]]] = []
        in_place: list[tuple[Output, Destination, Write]] = []
        for output, files in work:
            drafted.append((output, drafts := []))
            for location, write in files.items():
                destination = Destination(location, inputs)
                if not destination.place.is_local:
                    in_place.append((output, destination, write))
                elif destination.name not in output.kept:
                    is_first = location == everywhere[0]
                    path = stack.enter_context(destination.drafting(scratch if is_first else None))
                    drafts.append(_Draft(destination, path, _drafted(write, path)))
        replaced = [output.check(d.destination for d in drafts) for output, drafts in drafted]
        set_aside = []
        for (output, drafts), ours in reversed(list(zip(drafted, replaced, strict=True))):
            set_aside += _rename(output, drafts, ours)
    for output, destination, write in in_place:
        _write_in_place(output, destination, write)
    return set_aside


def holding(content: bytes) -> Write:
    return lambda path: path.files.pipe_file(path.path, content)


def refuse_clashes(locations: Iterable[str]) -> None:
    for inner, outer in itertools.permutations(map(os.path.realpath, locations), 2):
        if inner == outer:
            raise UsageError(f"{inner} is named for two outputs, so one would change the other")
        if inner.startswith(outer + os.sep):
            raise UsageError(f"{inner} would lie inside another output, {outer}")


def changed_by_someone(location: str) -> InTheWay:
    return InTheWay.because(f"{location} has been changed since streamseg wrote it", "move it away")


def _drafted(write: Write, path: StorePath) -> Fingerprint:
    if isinstance(fingerprint := write(path), Fingerprint):
        return fingerprint
    flush(path.path)
    return Fingerprint.of(path.path)


def _rename(output: Output, drafts: Sequence[_Draft], replaced: list[str]) -> list[str]:
    if not output.likely[0].place.is_local:
        return []
    folder, set_aside = os.path.dirname(output.likely[0].location), []
    files = {draft.destination.name: draft.fingerprint for draft in drafts}
    earlier = (Receipt.load(output.receipt) or Receipt()).files
    with writing(output.likely[0].location):
        # A file that this run no longer makes, such as the mask of an ink, would mislead.
        for name in sorted({*output.outdated, *(earlier.keys() - files)} - {*output.kept}):
            old = Destination(os.path.join(folder, name))
            if old.is_taken() and (name not in files or old.digest() != files[name].digest):
                set_aside.append(old.set_aside())
        files |= {name: earlier[name] for name in output.kept}
        Receipt(files, replaced, output.about).save(output.receipt)
        output.written = files
        for draft in drafts:
            draft.destination.replace_with(draft.path)
    return set_aside


def _write_in_place(output: Output, destination: Destination, write: Write) -> None:
    output.check([destination])
    with writing(destination.location):
        Receipt(about=output.about).save(output.receipt)
        # Without this file a store is absent. Its writer clears the rest, or goes on from it.
        (destination.place / "zarr.json").remove()
        write(destination.place)
