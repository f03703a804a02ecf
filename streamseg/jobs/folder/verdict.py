"""Which outputs of a page must be made again, and why, as their receipts tell."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

from streamseg.engine.planes import LABELS
from streamseg.errors import InTheWay, StreamsegError
from streamseg.jobs.folder.mirror import Target
from streamseg.readers import open_source
from streamseg.store.outputs import changed_by_someone
from streamseg.store.receipts import Fingerprint, Receipt, content_digest, file_stamp, text_digest
from streamseg.store.workspace import SUFFIX

OUR_SIGNATURES = (b"II*\0", b"II+\0", b"\x89PNG")
SETTING_NAMES = {"revision": "the way that streamseg labels", "model": "the model"}


class InputState:
    """An input file with its sidecars. Its content is read only if its stamp leaves doubt."""

    def __init__(self, path: str, sidecars: list[str], origin: str) -> None:
        self.origin = origin  # tells one input folder from another
        self._paths = [path, *(os.path.join(os.path.dirname(path), name) for name in sidecars)]

    @cached_property
    def stamp(self) -> str:
        return " ".join(f"{file_stamp(path)}:{os.stat(path).st_ctime_ns}" for path in self._paths)

    @cached_property
    def facts(self) -> dict[str, str]:
        stamp = self.stamp  # First, so that a write meanwhile outdates it.
        digest = text_digest(" ".join(map(content_digest, self._paths)))
        return {"stamp": stamp, "digest": digest, "origin": self.origin}

    def made(self, receipt: Receipt) -> bool:
        earlier = receipt.about["input"]
        return bool(earlier["stamp"] == self.stamp or earlier["digest"] == self.facts["digest"])


class Condition(Enum):
    """Of a file that a receipt lists."""

    INTACT = "is as it was written"
    UNPROVEN = "seems to be as it was written"
    EDITED = "has been changed by someone"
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
            verdict.redo[name] = Redo(None if name == LABELS else f"the {name} was newly asked for")
            continue
        verdict.about = verdict.about or receipt.about
        if redo := _judge_output(name, target, receipt, state, verdict.kept):
            verdict.redo[name] = redo
    if main in verdict.kept and verdict.redo:
        raise InTheWay(
            f"{main} has been changed since streamseg wrote it, so its other outputs would not "
            "match it: move it away, or use --overwrite to replace it"
        )
    if not verdict.redo and not verdict.kept and os.path.exists(main + SUFFIX):
        verdict.redo[LABELS] = Redo("a run was interrupted")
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
            raise InTheWay(
                f"{target.writer.location} is the result of a file in another folder: "
                "name another output folder, or use --overwrite to replace it"
            )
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
    return Condition.DAMAGED if _is_damaged(path) else Condition.EDITED


def _is_damaged(path: str) -> bool:
    """Whether it starts as our files do but cannot be decoded. No editor saves such a file."""
    with open(path, "rb") as file:
        start = file.read(len(OUR_SIGNATURES[0]))
    if not any(signature.startswith(start) for signature in OUR_SIGNATURES):
        return False
    try:
        with open_source(path, page=1, raw=True) as source:
            for _ in source.pieces():
                pass
    except StreamsegError:
        return True
    return False
