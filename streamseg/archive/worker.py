"""Labels one page of a folder, on whichever worker it is given to."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass, replace
from typing import NamedTuple

from streamseg.archive.mirror import Item, Mirror, stamp_of
from streamseg.engine.resources import Resources
from streamseg.errors import StreamsegError
from streamseg.manifest import Row
from streamseg.methods.base import Method, Model
from streamseg.options import Labelling
from streamseg.pages import pages_of
from streamseg.pipelines.labelling import Pipeline, TooLarge
from streamseg.pipelines.review import flags_of_shares


class Attempt(NamedTuple):
    """A finished page's row, or else what must be done in its place."""

    row: Row | None = None
    pages: tuple[Item, ...] = ()
    too_large: Item | None = None


@dataclass(frozen=True)
class PageWorker:
    mirror: Mirror
    method: Method | Model
    options: Labelling
    resources: Resources
    model_name: str
    alone: bool  # whether the page has the whole budget

    def __call__(self, item: Item) -> Attempt:
        started = time.perf_counter()
        source = os.path.join(self.mirror.root, item.input)
        try:
            if item.page is None:
                pages = pages_of(source, self.options.page, self.options.select)
                if len(pages) > 1:
                    counted = (item._replace(page=page.number, pages=len(pages)) for page in pages)
                    return Attempt(pages=tuple(counted))
            row = self._label(item, source)
        except TooLarge:
            return Attempt(too_large=item)
        except StreamsegError as error:
            row = self.failure(item, str(error))
        except Exception as error:  # Whatever one file does, the others go on.
            row = self.failure(item, f"{source}: {type(error).__name__}: {error}")
        return Attempt(row | {"seconds": round(time.perf_counter() - started, 3)})

    def failure(self, item: Item, error: str) -> Row:
        named = error if item.input in error else f"{item.input}: {error}"
        return self._row(item) | {"error": named}

    def _label(self, item: Item, source: str) -> Row:
        output = os.path.join(self.mirror.results, item.output)
        self.mirror.check_replaceable(item)
        page = item.page or self.options.page
        options = replace(
            self.options, overwrite=True, page=page, shard=None, **self.mirror.companions(item)
        )
        pipeline = Pipeline(
            self.method, options, self.resources, review=True, shared=not self.alone
        )
        result = pipeline.run(source, output)
        facts = result.as_json()
        return self._row(item) | {
            "output": item.output,
            "status": "done",
            "width": facts["width"],
            "height": facts["height"],
            "classes": facts["classes"],
            "flags": [*flags_of_shares(result), *result.flags],
            "output_stamp": stamp_of(output),
        }

    def _row(self, item: Item) -> Row:
        return {
            "input": item.input,
            "page": item.page,
            "pages": item.pages,
            "output": None,
            "status": "failed",
            "error": None,
            "model": self.model_name,
            "width": None,
            "height": None,
            "classes": [],
            "flags": [],
            "seconds": 0.0,
            "stamp": item.stamp,
        }
