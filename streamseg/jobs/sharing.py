"""How the pages of a folder or a volume share the budget and the workers.

Small pages run side by side. One that raises `TooLarge` there waits, and then has everything.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypeVar

from streamseg.engine.planner import least_bytes
from streamseg.engine.resources import PAGE_BYTES, Need, Resources
from streamseg.engine.runners import Runner, Threads, stop_if_cancelled
from streamseg.engine.tile_pass import Progress
from streamseg.jobs.labelling import Pipeline

T = TypeVar("T")
PAGES_AHEAD = 8  # for each worker, so that one slow page does not leave the others idle
SAMPLED_HEADERS = 32
MOST_PAGES = 0.8  # as a share
MOST_HEADERS = 1000  # that are read to name a budget, so that a refusal comes quickly


def check_budget(
    items: Sequence[T], name: Callable[[T], str], needs: Callable[[T], list[Need]], whole: Resources
) -> int:
    """From a sample, count the libraries that will be loaded before the budget is shared out.

    A few pages that are too large fail by themselves. If most are, the run is refused.
    Returns the bytes that most pages need.
    """
    kinds = {os.path.splitext(name(item))[1].lower(): n for n, item in enumerate(items)}
    sample = {*kinds.values(), *range(0, len(items), len(items) // SAMPLED_HEADERS + 1)}
    pages = [own for number in sorted(sample) if (own := needs(items[number]))]
    whole.load(chain(*pages))
    if 2 * sum(map(whole.fits, pages)) < len(pages):
        whole.require(chain(*pages, *map(needs, items[:MOST_HEADERS])))
    sizes = sorted(max(least_bytes(need.header, need.demand) for need in own) for own in pages)
    return sizes[int(MOST_PAGES * len(sizes))] if sizes else PAGE_BYTES


def side_by_side(
    pipeline: Pipeline, whole: Resources, pages: int, least: int = PAGE_BYTES
) -> tuple[Runner, Pipeline]:
    """What runs so many pages, and the pipeline with one page's share."""
    slots, share = whole.side_by_side(pages, least)
    options = replace(pipeline.options, progress=None if whole.cluster else stop_if_cancelled)
    shared = replace(pipeline, options=options, resources=share, shared=True)
    return whole.cluster or Threads(slots), shared


def alone(pipeline: Pipeline, whole: Resources, progress: Progress | None) -> Pipeline:
    options = replace(pipeline.options, progress=progress)
    return replace(pipeline, options=options, resources=whole, shared=False)
