"""Finishes one page of a volume, on whichever worker it is given to."""

from __future__ import annotations

import os
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from streamseg.engine.resources import Need
from streamseg.errors import StreamsegError
from streamseg.jobs.hinting import HintFinder
from streamseg.jobs.labelling import Pipeline, TooLarge
from streamseg.jobs.volume.contents import Leaf
from streamseg.locations import is_path, without_secrets
from streamseg.pdf_options import Binding
from streamseg.store.destination import SHORT
from streamseg.store.receipts import text_digest
from streamseg.writers.pdf import page_file
from streamseg.writers.pdf.page import PdfPageWriter


class Attempt(NamedTuple):
    """With neither a path nor an error, the page is too large for a share of the budget."""

    path: str | None = None  # of the finished page
    was_done: bool = False  # by an earlier run
    error: str | None = None


@dataclass(frozen=True)
class LeafWorker:
    folder: str  # for finished pages, each named after all that decides it
    pipeline: Pipeline
    hints: HintFinder

    def __call__(self, leaf: Leaf) -> Attempt:
        try:
            return self._finish(leaf)
        except TooLarge:
            return Attempt()
        except Exception as error:  # Whatever one page does, the others go on.
            cause = str(error) if isinstance(error, StreamsegError) else repr(error)
            name = without_secrets(leaf.image) if is_path(leaf.image) else leaf.name
            return Attempt(error=f"{leaf.place}: {cause.removeprefix(f'{name}: ')}")

    def needs(self, leaf: Leaf) -> list[Need]:
        with suppress(StreamsegError), self._options.open(leaf.image, leaf.number) as source:
            return self.pipeline.needs(source.name, source.header, [self._writer("")])
        return []

    @property
    def _options(self) -> Binding:
        assert isinstance(self.pipeline.options, Binding)
        return self.pipeline.options

    def _writer(self, path: str, **own: Any) -> PdfPageWriter:
        return PdfPageWriter(path, self.pipeline.segmenter, **self._options.page_settings, **own)

    def _finish(self, leaf: Leaf) -> Attempt:
        options = replace(self._options, page=leaf.number, overwrite=True)
        segmenter = self.hints.hinted(self.pipeline.segmenter, leaf.image, leaf.number)
        pipeline = replace(self.pipeline, segmenter=segmenter, options=options)
        with options.open(leaf.image) as source:
            identity, is_pdf = source.identity(), source.header.format.startswith("PDF")
        recipe = (
            page_file.VERSION,
            identity or uuid.uuid4(),
            pipeline.settings,
            options.page_settings,
        )
        path = os.path.join(self.folder, text_digest(str(recipe))[: 2 * SHORT])
        if page_file.is_whole(path):
            return Attempt(path, was_done=True)
        if is_pdf:
            from streamseg.readers.pdf.reader import read_original

            words, bounds = read_original(leaf.image, (leaf.number or 1) - 1, options.dpi)
            writer = self._writer(path, words=words, bounds=bounds)
        else:
            writer = self._writer(path, dpi=options.dpi)
        pipeline.produce(leaf.image, path, [writer])
        return Attempt(path)
