"""Which hints a page has, and the segmenter that applies them.

Hints lie beside the output that they correct. They name their scan, so that other jobs can find
them, and so that they are never applied to another page by mistake.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from streamseg.documents.hints import NO_HINTS, PAPER, SUFFIX, Hints, Scan, location_for
from streamseg.documents.layers import CORRECTING, Layers, LayersModel
from streamseg.engine.plan import Demand
from streamseg.engine.tile_pass import TilePass
from streamseg.errors import InputError, UsageError, option
from streamseg.geometry import Shape
from streamseg.locations import Location, is_path, is_url, public_name
from streamseg.manifest import MARK, manifests
from streamseg.readers import Header, Source
from streamseg.readers.record import read_record
from streamseg.segmenter import Assessment, Outcome, Reason, Segmenter, combined
from streamseg.store.input_digest import input_digest

ARRAY = "array"  # the name of a scan that is no file


class Subject(NamedTuple):
    """A page that is to be labelled."""

    path: str | None
    page: int | None

    @classmethod
    def of(cls, image: Any, page: int | None) -> Subject:
        return cls(os.fspath(image) if is_path(image) else None, page)

    @property
    def key(self) -> tuple[str, int]:
        return public_name(self.path) if self.path else ARRAY, self.page or 1

    def scan(self, shape: Shape) -> Scan:
        size, digest = {"height": shape[0], "width": shape[1]}, input_digest(self.path)
        return Scan(name=self.key[0], page=self.page, digest=digest, **size)


@dataclass(frozen=True)
class Hinted:
    """A segmenter of `layers`, for one page with its hints."""

    base: Layers | LayersModel
    hints: Hints
    origin: str  # the file that they came from
    subject: Subject
    home: str | None = None  # where they are to be kept, if they do not lie there yet
    taught: Sequence[str] = ()  # the classes of all the run's hints

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "base":  # These are asked for while it is unpickled.
            raise AttributeError(name)
        return getattr(self.base, name)

    @property
    def class_names(self) -> list[str]:
        names = (*self.base.class_names, *self.hints.class_names, *self.taught)
        return [name for name in dict.fromkeys(names) if name != PAPER or name in names[:1]]

    @property
    def settings(self) -> dict[str, Any]:
        return self.base.settings | ({"hints": self.hints.digest} if self.hints.digest else {})

    def check(self, source: Source) -> None:
        self.base.check(source)
        if self._fits(source.header.shape):
            self.hints.check(source.header.shape, self.origin)

    def demand(self, header: Header) -> Demand:
        return self.base.demand(header) | (CORRECTING if self.hints.digest else Demand())

    def segment(self, tile_pass: TilePass) -> Outcome:
        shape = tile_pass.header.shape
        outcome = self.base.segment(tile_pass, self.hints if self._fits(shape) else NO_HINTS)
        if self.home and self._fits(shape):
            self.keep(shape)
        if doubt := self._doubt(shape):
            assert outcome.assessment
            risk, reasons = outcome.assessment
            assessment = Assessment(combined([risk, doubt.risk]), (doubt, *reasons))
            return outcome._replace(flags=(*outcome.flags, doubt.flag), assessment=assessment)
        return outcome

    def keep(self, shape: Shape) -> None:
        """A file that already says the same is left as its writer laid it out."""
        assert self.home
        hints = self.hints
        if not hints.scan:
            hints = msgspec.structs.replace(hints, scan=self.subject.scan(shape))
        with suppress(InputError):
            there = Hints.load(self.home)
            if there.digest == hints.digest and there.scan in (None, hints.scan):
                return
        hints.save(self.home)

    def _fits(self, shape: Shape) -> bool:
        """Whether the hints' scan is this one, or has at least its name and its size."""
        if (then := self.hints.scan) is None:
            return True
        now = self.subject.scan(shape)
        is_same = then.name == now.name or bool(now.digest and then.digest == now.digest)
        return is_same and (then.page or 1, then.height, then.width) == (now.page or 1, *shape)

    def _doubt(self, shape: Shape) -> Reason | None:
        name, scan = public_name(self.origin), self.hints.scan
        if not scan or not self.hints.digest:
            return None
        if not self._fits(shape):
            text = f"{name} was not used, since it was made for another scan: {scan.name}, "
            text += f"of {scan.width} × {scan.height} pixels. Give it as --hints to use it anyway."
            return Reason("hints not used", text, 0.9)
        if scan.digest != input_digest(self.subject.path):
            text = f"The scan has changed since {name} was made, so its places may have moved."
            return Reason("old hints", text, 0.5) if self.hints.samples or self.hints.page else None
        return None


def digest_of(segmenter: Segmenter) -> str | None:
    return segmenter.hints.digest if isinstance(segmenter, Hinted) else None


def origin_of(segmenter: Segmenter) -> dict[str, str]:
    """For the summary of a run: the name of the file that its hints came from, if it had any."""
    if isinstance(segmenter, Hinted) and digest_of(segmenter):
        return {"hints": public_name(segmenter.origin)}
    return {}


class _Entry(NamedTuple):
    location: str
    digest: str | None  # of their scan


class HintFinder:
    """The hints of one run's pages: those that are given, or else those that lie with results."""

    def __init__(self, given: Any, output: Location | None, lenders: Iterable[Any] = ()) -> None:
        """Without `given` hints, those of labels near the `lenders` are used, if they are paths."""
        self._hints: Hints | None = None  # for every page, or `_only` for these
        self._only: set[tuple[str | None, int]] | None = None
        self._origin, self._is_single, self._is_given = "hints", True, given is not None
        self._index: dict[tuple[str, int], list[_Entry]] = {}
        self._taught: set[str] = set()
        if is_path(given) and os.path.isdir(given):
            self._add(_below(given))
        elif is_path(given):
            self._hints, self._origin = Hints.load(given), os.fspath(given)
        elif given is not None:
            self._hints = Hints.parse(given.as_json() if isinstance(given, Hints) else given)
        else:
            self._add(filter(_is_of_labels, _near(lenders)))
        if output is not None and os.path.isdir(output):
            self._taught |= _classes_in(_below(output))

    def check(self, pages: int, images: Sequence[Any] = (), is_part: bool = False) -> None:
        """Samples are places on one page, so among several they must say which.

        If the `images` are only a part of the job, that page may be in another.
        """
        self._is_single = pages == 1 and not is_part
        if self._is_single or not (self._hints and self._hints.samples):
            return
        if not (scan := self._hints.scan):
            raise UsageError(
                f"{self._origin}: `samples` are places on one page, but there are several. Run "
                f"that page with {option('save_model')}, and label the others with that model"
            )
        paths = {os.fspath(i) for i in images if is_path(i) and public_name(i) == scan.name}
        if len(paths) > 1:
            paths = {path for path in paths if input_digest(path) == scan.digest}
        if not paths and not is_part:
            raise UsageError(f"{self._origin} was made for {scan.name}, which is not an input")
        self._only = {(path, scan.page or 1) for path in paths}
        self._taught.update(self._hints.class_names)

    def hinted(
        self, segmenter: Segmenter, image: Any, page: int | None, output: str | None = None
    ) -> Any:
        """The segmenter for one page. Hints that are given are kept beside its own `output`."""
        if not isinstance(segmenter, Layers | LayersModel):
            return segmenter
        subject, home = Subject.of(image, page), output and location_for(output)
        plain = Hinted(segmenter, NO_HINTS, "", subject, taught=sorted(self._taught))
        own = Hints.beside(output) if output else None
        if self._hints and (self._only is None or (subject.path, page or 1) in self._only):
            hints = self._hints if self._only else msgspec.structs.replace(self._hints, scan=None)
            if own and not self._is_single:  # What is said of all pages leaves each one's samples.
                hints = hints.over(own)
            return replace(plain, hints=hints, origin=self._origin, home=home)
        found = self._found(subject)
        if own and home and not (found and self._is_given):
            found.append(home)
        if not found:
            return plain if self._taught else segmenter
        origin = found[0] if len(found) == 1 else max(found, key=os.path.getmtime)
        hints = own if own and origin == home else Hints.load(origin)
        return replace(plain, hints=hints, origin=origin, home=home if self._is_given else None)

    def _found(self, subject: Subject) -> list[str]:
        """Only a digest shows that another job's hints are for this very scan."""
        entries = self._index.get(subject.key, [])
        digest = entries and input_digest(subject.path)
        return [entry.location for entry in entries if digest and entry.digest == digest]

    def _add(self, locations: Iterator[str]) -> None:
        for location in locations:
            self._taught |= _classes_in([location])
            if scan := _scan_of(location):
                name, page, digest = scan
                self._index.setdefault((name, page or 1), []).append(_Entry(location, digest))
            elif self._is_given:
                Hints.load(location)  # A mistake in the file is the likelier cause.
                raise InputError(f"{location} has no `scan`, and no result beside it to name one")


def _below(folder: Location) -> Iterator[str]:
    for above, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name != MARK and not name.endswith(".zarr"))
        yield from (os.path.join(above, name) for name in sorted(names) if name.endswith(SUFFIX))


def _near(places: Iterable[Any]) -> Iterator[str]:
    """The hints in the folders that hold these, and in folders of results there or one level up."""
    holders = {Path(p).absolute().parent for p in places if is_path(p) and not is_url(p)}
    for folder in sorted(holders | {holder.parent for holder in holders}):
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.endswith(SUFFIX) and folder in holders:
                    yield entry.path
                elif entry.is_dir() and os.path.isdir(Path(entry, MARK)) and manifests(entry.path):
                    yield from _below(entry.path)


def _is_of_labels(location: str) -> bool:
    """Those that `clean` was given are for its one output."""
    return "frame" not in read_record(location.removesuffix(SUFFIX)).get("run", {})


def _classes_in(locations: Iterable[str]) -> set[str]:
    names: set[str] = set()
    for location in locations:
        with suppress(InputError):  # Its own page reports the mistake.
            names.update(Hints.load(location).class_names)
    return names


def _scan_of(location: str) -> tuple[str, int | None, str | None] | None:
    """The name, the page and the digest. Where hints do not say, the result beside them does."""
    with suppress(InputError):
        if scan := Hints.load(location).scan:
            return scan.name, scan.page, scan.digest
    with suppress(KeyError, TypeError):
        record = read_record(location.removesuffix(SUFFIX))
        return record["run"]["input"], record["reading"]["page"], record["reading"]["digest"]
    return None
