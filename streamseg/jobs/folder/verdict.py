"""Which outputs of a page must be made again, and why, as their receipts tell."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from streamseg.engine.planes import LABELS
from streamseg.errors import InputError, InTheWay, ReadError, StreamsegError
from streamseg.jobs.folder.mirror import Target
from streamseg.portable import change_time
from streamseg.readers import open_source
from streamseg.store.destination import beside
from streamseg.store.outputs import changed_by_someone
from streamseg.store.receipts import Fingerprint, Receipt, content_digest, file_stamp, text_digest
from streamseg.store.workspace import SUFFIX

OUR_SIGNATURES = (b"II*\0", b"II+\0", b"\x89PNG")
PLACE_AND_NODATA = re.compile(
    r'<(SRS|GeoTransform|GCPList|NoDataValue)\b.*?</\1>|<Metadata domain="RPC".*?</Metadata>', re.S
)
SETTING_NAMES = {
    "revision": "the way that streamseg labels",
    "model": "the model",
    "hints": "a hint",
}


class InputState:
    """An input file with its sidecars. Its content is read only if its stamp leaves doubt."""

    def __init__(self, path: str, sidecars: list[str]) -> None:
        self.path = path
        self.sidecars = [os.path.join(os.path.dirname(path), name) for name in sidecars]

    @cached_property
    def origin(self) -> str:
        """Tells one input folder from another."""
        return text_digest(os.path.realpath(os.path.dirname(self.path)))

    @cached_property
    def stamp(self) -> str:
        return self._stamp_now()

    @cached_property
    def facts(self) -> dict[str, str]:
        stamp = self.stamp  # First, so that a write meanwhile outdates it.
        parts = content_digest(self.path), *map(_meaning_of, self.sidecars)
        return {"stamp": stamp, "digest": text_digest("".join(parts)), "origin": self.origin}

    def check_unchanged(self) -> None:
        """The pages of a file are opened one by one, and must all be of one file."""
        if self._stamp_now() != self.stamp:
            raise InputError(f"{self.path} changed while it was being read: run again")

    def _stamp_now(self) -> str:
        paths = self.path, *self.sidecars
        return " ".join(f"{file_stamp(path)}:{change_time(path)}" for path in paths)

    def made(self, receipt: Receipt) -> bool:
        earlier = receipt.about["input"]
        return bool(earlier["stamp"] == self.stamp or earlier["digest"] == self.facts["digest"])


def _meaning_of(sidecar: str) -> str:
    """A GIS also keeps statistics in an .aux.xml, whenever it shows the image."""
    if not sidecar.endswith(".aux.xml"):
        return content_digest(sidecar)
    return "".join(
        match[0] for match in PLACE_AND_NODATA.finditer(Path(sidecar).read_text("latin-1"))
    )


class Condition(Enum):
    """Of a file that a receipt lists."""

    INTACT = auto()
    UNPROVEN = auto()  # It seems intact, but no digest can show that.
    EDITED = auto()
    MISSING = "was missing"
    DAMAGED = "was damaged"
    SUPERSEDED = "was left unfinished"


class Redo(NamedTuple):
    reason: str | None  # None for a page that was never done
    outdated: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()


@dataclass
class Verdict:
    redo: dict[str, Redo] = field(default_factory=dict)  # by output
    kept: list[str] = field(default_factory=list)  # files that a person has changed
    about: dict[str, Any] = field(default_factory=dict)  # from the labels' receipt

    @property
    def reason(self) -> str | None:
        return next(iter(self.redo.values())).reason if self.redo else None


def judge(targets: dict[str, Target], state: InputState) -> Verdict:
    """Raises `InTheWay` where what is asked for would undo a person's work."""
    verdict, main = Verdict(), targets[LABELS].writer.location
    for name, target in targets.items():
        if (receipt := Receipt.load(target.receipt)) is None:
            likely = (target.writer.location, *target.writer.other_locations())
            old = tuple(map(os.path.basename, likely)) if target.is_inherited else ()
            verdict.redo[name] = Redo(
                None if name == LABELS else f"the {name} was newly asked for", old
            )
            continue
        verdict.about = verdict.about or receipt.about
        if redo := _judge_output(name, target, receipt, state, verdict.kept):
            verdict.redo[name] = redo
    if main in verdict.kept and verdict.redo:
        cause = "has been changed since streamseg wrote it, so its other outputs would not match it"
        raise InTheWay.because(f"{main} {cause}", "move it away")
    if not verdict.redo and not verdict.kept and os.path.exists(beside(main, SUFFIX)):
        files = (Receipt.load(targets[LABELS].receipt) or Receipt()).files
        unproven = tuple(name for name in files if not files[name].digest)
        verdict.redo[LABELS] = Redo("a run was interrupted", unproven)
    return verdict


def _judge_output(
    name: str, target: Target, receipt: Receipt, state: InputState, kept: list[str]
) -> Redo | None:
    folder, before = os.path.dirname(target.writer.location), dict(receipt.files)
    conditions = {file: _condition(folder, file, receipt) for file in receipt.files}

    def those(*wanted: Condition) -> tuple[str, ...]:
        return tuple(file for file, condition in conditions.items() if condition in wanted)

    edited, doubtful = those(Condition.EDITED), those(Condition.DAMAGED, Condition.UNPROVEN)
    is_same_input, earlier = state.made(receipt), receipt.about["input"]
    is_same_folder = earlier["origin"] == state.origin
    change = (
        _change(receipt.about["recipe"], target.recipe)
        if is_same_input
        else "the input has changed"
    )
    if change:
        for file in edited:
            raise changed_by_someone(os.path.join(folder, file))
        if not is_same_input and not is_same_folder and those(Condition.INTACT):
            cause = f"{target.writer.location} is the result of a file in another folder"
            raise InTheWay.because(cause, "name another output folder")
        # The result of another input, or of another job, may be the only one there is.
        return Redo(change, doubtful if is_same_input and is_same_folder else tuple(conditions))
    kept += (os.path.join(folder, file) for file in edited)
    if lacking := those(Condition.MISSING, Condition.DAMAGED, Condition.SUPERSEDED):
        reason = f"the {'result' if name == LABELS else name} {conditions[lacking[0]].value}"
        return Redo(reason, those(Condition.DAMAGED), tuple(conditions.keys() - set(lacking)))
    if receipt.files != before or earlier["stamp"] != state.stamp or not is_same_folder:
        receipt.about["input"] = state.facts  # So that the next run need not read them again.
        receipt.save(target.receipt)
    return None


def _change(before: dict[str, Any], now: dict[str, Any]) -> str | None:
    if not before:
        return "the input or the settings have changed"
    differing = (name for name in now | before if before.get(name) != now.get(name))
    return next((f"{SETTING_NAMES.get(name, name)} has changed" for name in differing), None)


def _condition(folder: str, name: str, receipt: Receipt) -> Condition:
    path, written = os.path.join(folder, name), receipt.files[name]
    try:
        stamp = file_stamp(path)
    except FileNotFoundError:
        return Condition.MISSING
    if not written.digest:
        if stamp.partition(":")[0] == written.stamp.partition(":")[0]:  # The size is all we have.
            return Condition.UNPROVEN
    elif stamp == written.stamp:
        return Condition.INTACT
    elif (digest := content_digest(path)) == written.digest:
        receipt.files[name] = Fingerprint(stamp, digest)
        return Condition.INTACT
    elif digest in receipt.replaced:
        return Condition.SUPERSEDED
    return Condition.DAMAGED if is_damaged(path) else Condition.EDITED


def is_damaged(path: str) -> bool:
    """Whether it starts as our files do but cannot be decoded. No editor saves such a file."""
    with open(path, "rb") as file:
        start = file.read(len(OUR_SIGNATURES[0]))
    if not any(signature.startswith(start) for signature in OUR_SIGNATURES):
        return False
    try:
        with open_source(path, page=1, raw=True) as source:
            for _ in source.pieces():
                pass
    except StreamsegError as error:
        return not isinstance(error, ReadError) and "not supported" not in str(error)
    return False
