"""A person's corrections: tried out on the part in view, and then saved."""

from __future__ import annotations

import threading
import uuid
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from streamseg.documents.hints import Hints, location_for
from streamseg.engine import machine
from streamseg.engine.plan import KERNELS_BYTES
from streamseg.engine.resources import Need, Resources
from streamseg.engine.tile_pass import Progress
from streamseg.errors import InputError, UsageError
from streamseg.jobs.correcting import Preview
from streamseg.locations import public_name
from streamseg.readers.record import read_record
from streamseg.review.record import Share, no_class
from streamseg.text import printable
from streamseg.viewer.access import Access
from streamseg.viewer.errand import Errand
from streamseg.viewer.page import OpenPage
from streamseg.viewer.pyramid import Closed
from streamseg.viewer.views import LabelView

PATIENCE = 0.5  # seconds that a request waits for an errand
# What compiling the kernels of `layers` leaves behind. A plan for several threads has that much
# to spare, as measured, but a plan for one has not.
FIRST_RUN_BYTES = 3 * KERNELS_BYTES


def hints_of(page: OpenPage) -> dict[str, Any]:
    """The saved hints as the page's script takes them."""
    about = {"file": public_name(location_for(page.files.output))}
    try:
        hints = Hints.beside(page.files.output) or Hints()
    except InputError as error:
        return about | {"error": str(error)}
    is_applied = hints.digest == page.labelled.record.settings.get("hints")
    return about | {"saved": hints.as_json(), "digest": hints.digest, "isApplied": is_applied}


def checked(page: OpenPage, document: Any) -> Hints:
    if not page.is_layers:
        raise UsageError("only results of `layers` can be corrected")
    hints = Hints.parse(document)
    hints.check(page.shape, "hints")
    return hints


class Trial:
    """The labels that hints would give to a page, made for the tiles that are looked at."""

    def __init__(self, page: OpenPage, resources: Resources) -> None:
        def study(progress: Progress) -> Preview:
            while not page.has_all(PATIENCE):
                progress("reading", 0, 1)
            header = page.scan.header
            need = Need(page.name, header, Preview.demand(header))
            resources.less(FIRST_RUN_BYTES).require([need])
            record = read_record(page.files.output)
            return self._closing.enter_context(Preview(page.scan, record, resources, progress))

        self._closing = ExitStack()
        self.page, self._study, self._lock = page, Errand(study), threading.Lock()
        self.view: LabelView | None = None
        self.is_closed = False

    def try_out(self, hints: Hints) -> dict[str, Any]:
        if (preview := self._study.outcome(PATIENCE)) is None:
            return self._study.progress
        with self._lock:
            self._close_view()
            if self.is_closed:
                raise Closed(f"{self.page.name} has been closed")
            labels = preview.with_hints(hints)
            machine.release_freed_memory()
            shares = {entry.name: entry.share for entry in self.page.labels.painter.classes}
            classes = [
                Share(
                    label=label,
                    name=name,
                    colour=colour,
                    kind=kind,
                    pixels=0,
                    share=shares.get(name, 0),
                )
                for label, (name, colour, kind) in labels.swatches.items()
            ]
            classes.append(no_class(np.uint8, 0, 1))
            builders = self.page.labels.builders
            self.view = LabelView(Access(labels), classes, builders, first_stored=1)
            stamp = uuid.uuid4().hex[:8]
            listed = self.view.painter.as_json()
            if not (hints.page or classes[-1].name in shares):
                listed.pop()  # Nothing lies outside the page.
            warnings = [printable(reason.text) for reason in labels.reasons]
            return {"done": True, "stamp": stamp, "classes": listed, "warnings": warnings}

    def close(self) -> None:
        self._study.stop()
        with self._lock:
            self.is_closed = True
            self._close_view()
            self._closing.close()

    def _close_view(self) -> None:
        if self.view:
            with closing(self.view):
                self.view = None
