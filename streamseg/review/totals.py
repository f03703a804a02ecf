"""Sums up a manifest row by row, in memory that does not grow with it."""

from __future__ import annotations

import heapq
import random
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from streamseg.manifest import Row
from streamseg.review.explanations import CORRECTED, is_worth_a_look

MOST_KINDS = 200  # of causes, of classes and of models
EXAMPLES = 5


@dataclass
class Cause:
    text: str
    count: int = 0
    examples: list[str] = field(default_factory=list)


@dataclass
class ClassTotal:
    name: str
    colour: str
    pixels: int = 0
    pages: int = 0


class Sample:
    """At most `size` rows, each as likely as any other to be kept, and the same in every run."""

    def __init__(self, size: int) -> None:
        self._size, self._random = size, random.Random(0)
        self.rows: list[Row] = []
        self._seen = 0

    def add(self, row: Row) -> None:
        self._seen += 1
        if len(self.rows) < self._size:
            self.rows.append(row)
        elif (place := self._random.randrange(self._seen)) < self._size:
            self.rows[place] = row


class FolderTotals:
    def __init__(self, thumbnails: int) -> None:
        self._thumbnails = thumbnails
        self.done = self.failed = self.flagged = self.pixels = 0
        self.seconds = 0.0
        self.models: Counter[str] = Counter()
        self.causes: dict[str, Cause] = {}
        self.classes: dict[str, ClassTotal] = {}
        self.flags: Counter[str] = Counter()
        self._flagged: dict[str, Sample] = defaultdict(lambda: Sample(thumbnails))
        self._unflagged = Sample(thumbnails)
        self._riskiest: list[tuple[float, int, Row]] = []  # a heap

    def add(self, row: Row) -> None:
        self.seconds += row["seconds"]
        if row["status"] != "done":
            self._add_failure(row)
            return
        self.done += 1
        self.flagged += is_worth_a_look(row["flags"], row.get("risk"))
        self.flags.update(flags_of(row))
        self.pixels += row["width"] * row["height"]
        self.models[_kind(row["model"], self.models, "others")] += 1
        for sample in [self._flagged[flag] for flag in row["flags"]] or [self._unflagged]:
            sample.add(row)
        if row.get("risk"):
            heapq.heappush(self._riskiest, (float(row["risk"]), -self.done, row))
            if len(self._riskiest) > self._thumbnails:
                heapq.heappop(self._riskiest)
        for entry in row["classes"]:
            name = _kind(entry["name"], self.classes, "other classes")
            if name not in self.classes:
                self.classes[name] = ClassTotal(name, colour_in(entry))
            self.classes[name].pixels += entry["pixels"]
            self.classes[name].pages += entry["pixels"] > 0

    def pictured(self) -> list[Row]:
        """The riskiest pages first. Each flag takes its turn, so a common one hides no rare one."""
        most, riskiest = self._thumbnails, [row for *_, row in sorted(self._riskiest, reverse=True)]
        turns = chain.from_iterable(zip_longest(*(each.rows for each in self._flagged.values())))
        usual = self._unflagged.rows
        rows = chain(usual[: most // 4], riskiest[: most // 2], filter(None, turns), usual)
        chosen = list({id(row): row for row in rows}.values())[:most]
        return sorted(chosen, key=lambda r: (-(r.get("risk") or 0), not r["flags"], _by_number(r)))

    def _add_failure(self, row: Row) -> None:
        self.failed += 1
        text = cause_of(row)
        key = _kind(re.sub(r"\d[\d,]*", "0", text), self.causes, "")
        cause = self.causes.setdefault(key, Cause(text if key else "other causes"))
        cause.count += 1
        if len(cause.examples) < EXAMPLES:
            cause.examples.append(name_of(row))


def name_of(row: Row) -> str:
    return f"{row['input']}, page {row['page']}" if row["page"] else str(row["input"])


def flags_of(row: Row) -> list[str]:
    """Its flags, with those of the reasons for its risk."""
    reasons = (reason["flag"] for reason in row.get("reasons") or ())
    is_corrected = bool((row.get("settings") or {}).get("hints"))
    return list(dict.fromkeys([*reasons, *row["flags"], *[CORRECTED] * is_corrected]))


def cause_of(row: Row) -> str:
    """The error without the path of the file, which the row has anyway."""
    error = row["error"] or ""
    return error.split(f"{row['input']}:", 1)[-1].split(f"/{row['input']} ", 1)[-1].strip()


def colour_in(entry: Row) -> str:
    """It goes into a style, where escaping would not keep other text harmless."""
    return "#" + bytes.fromhex(entry["colour"][1:]).hex()


def _kind(name: str, known: dict, rest: str) -> str:
    return name if name in known or len(known) < MOST_KINDS else rest


def _by_number(row: Row) -> list[str | int]:
    """A key by which page2 comes before page10."""
    parts = re.split(r"(\d+)", name_of(row).casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
