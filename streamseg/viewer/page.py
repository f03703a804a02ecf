"""One result while it is open: its files, and the views of them."""

from __future__ import annotations

import os
import uuid
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

import numpy as np

from streamseg.engine.levels import stated_range
from streamseg.errors import InputError
from streamseg.locations import public_name
from streamseg.readers import Source
from streamseg.review.record import Assessment, open_labelled, open_levels
from streamseg.text import printable
from streamseg.viewer.access import copying_bytes, held_bytes, open_access, reading_bytes
from streamseg.viewer.painting import Style
from streamseg.viewer.pyramid import TILE, Builders, Place, top_step
from streamseg.viewer.thumbnail import Thumbnail
from streamseg.viewer.views import LabelView, View, discarded_view, scan_view

INDEX_BYTES = 400  # for each stored tile of each view


class PageFiles(NamedTuple):
    image: Any
    output: str
    page: int | None
    select: str | None = None
    name: str = ""  # where it is not the image's own
    assessment: Assessment | None = None  # where it is not the labels' own


class OpenPage:
    """Opening reads headers only. Pixels are first read by `start`, once memory is granted."""

    def __init__(self, files: PageFiles) -> None:
        self.files, self.views = files, dict[str, View]()
        self.stamp = uuid.uuid4().hex[:8]  # tells the page's tiles from those of another opening
        with ExitStack() as stack:
            labelled = stack.enter_context(open_labelled(*files[:4]))
            self.labelled = labelled.among_peers(files.assessment)
            self._levels = stack.enter_context(open_levels(self.labelled.labels))
            self._state = self._state_now()
            self.closing = stack.pop_all()
        self.shape = self.labelled.image.header.shape
        resolution = self.labelled.image.header.metadata.resolution
        self.dpi = round(resolution[0]) if resolution else None
        self.is_layers = self.labelled.record.run.method == "layers"
        page = self.labelled.record.reading.page
        own = public_name(self.labelled.image.name) + (f", page {page}" if page else "")
        self.name = printable(files.name or own)

    @property
    def sources(self) -> list[Source]:
        return [self.labelled.image, *self._levels]

    @property
    def is_current(self) -> bool:
        with suppress(InputError, OSError):
            return self._state_now() == self._state
        return False

    @property
    def reading_bytes(self) -> int:
        """For one thread, which reads one source at a time."""
        return max(reading_bytes(source.header) for source in self.sources[:2])

    def bytes_with(self, workers: int) -> int:
        """With `workers` threads that serve requests, and as many in the background."""
        image, labels, *overviews = (source.header for source in self.sources)
        index = INDEX_BYTES * image.area // (2 * TILE) ** 2
        held = held_bytes(image, has_halo=False) + held_bytes(labels, has_halo=True)
        held += sum(overview.resident_bytes for overview in overviews)
        working = 2 * workers * self.reading_bytes + self.copying_bytes(workers)
        return held + index + working

    def copying_bytes(self, workers: int) -> int:
        return sum(copying_bytes(source.header, workers) for source in self.sources[:2])

    def has_all(self, seconds: float) -> bool:
        return self.scan.has_all(seconds) and self.labels.labels.has_all(seconds)

    def start(self, builders: Builders) -> None:
        image, labels, record = self.labelled
        self.scan, own_labels = (
            self.closing.enter_context(open_access(source, source is labels, builders))
            for source in (image, labels)
        )
        value_range = record.reading.range or stated_range(image.header) or (0, 1)
        self.labels = LabelView(own_labels, self.labelled.classes, builders, self._levels[1:])
        self.views = {"scan": scan_view(self.scan, value_range, builders), "layers": self.labels}
        self._thumbnail = Thumbnail.of(self.files.output) if self.is_layers else None
        if self.is_layers:
            facts = self.dpi or 0, "negative" in record.run.flags
            self.views["discarded"] = discarded_view(self.views["scan"], self.labels, *facts)
        for view in self.views.values():
            self.closing.callback(view.close)

    def draft(self, name: str, place: Place, style: Style) -> np.ndarray | None:
        """What can stand in at once for a view's tile. A scan with no thumbnail has its labels."""
        if name == "layers":
            return self.labels.draft(place, style)
        if name != "scan":
            return None
        if self._thumbnail:
            return self._thumbnail.draft(place)
        if self.labels.pyramid.has(place):
            return self.labels.picture(place, Style(is_natural=True))
        return self.labels.draft(place, Style(is_natural=True))

    def close(self) -> None:
        self.closing.close()

    def as_json(self) -> dict[str, Any]:
        run, (height, width) = self.labelled.record.run, self.shape
        return {
            "name": self.name,
            "stamp": self.stamp,
            "width": width,
            "height": height,
            "dpi": self.dpi,
            "topStep": top_step(self.shape),
            "hasThumbnail": bool(self._thumbnail),
            "method": run.method,
            "views": list(self.views),
            "classes": self.labels.painter.as_json(),
            "risk": run.risk,
            "verdict": self.labelled.verdict,
            "reasons": [
                {"flag": printable(r.flag), "text": printable(r.text), "places": r.places}
                for r in self.labelled.reasons
            ],
            "doubt": self.labelled.doubt,
        }

    def _state_now(self) -> list[object]:
        """An open file stays what it was when another takes its name, so the name is looked at."""
        paths = filter(os.path.exists, (self.labelled.image.name, self.files.output))
        return [(status.st_mtime_ns, status.st_size) for status in map(os.stat, paths)]
