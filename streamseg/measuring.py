"""The jobs that read labels: `evaluate` and `regions`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

from streamseg.engine.job import Job, Resources
from streamseg.engine.together import check_together, needs_scratch
from streamseg.errors import UsageError
from streamseg.metrics import bsds, contingency
from streamseg.metrics.evaluation import score
from streamseg.metrics.scores import Scores
from streamseg.options import Picking
from streamseg.outputs.canvas import Canvas
from streamseg.outputs.codecs import DEFLATE
from streamseg.outputs.destination import writing
from streamseg.outputs.folder import Folder
from streamseg.parameters import parameter
from streamseg.result import Labels, Result
from streamseg.sources import Source
from streamseg.sources.labels import LabelSource, open_labels


@dataclass(frozen=True, kw_only=True)
class Evaluating(Picking):
    """What `evaluate` takes."""

    ink: Any = parameter(
        None, "The labels that are ink, such as 1,3  [default: found]", kind=str, metavar="LABELS"
    )
    truth_ink: Any = parameter(
        None, "The values of the truth that are ink  [default: found]", kind=str, metavar="VALUES"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("ink", "truth_ink"):
            if (given := getattr(self, name)) is not None:
                items = given.split(",") if isinstance(given, str) else given
                items = items if hasattr(items, "__iter__") else [items]
                try:
                    object.__setattr__(self, name, tuple(int(item) for item in items))
                except (TypeError, ValueError):
                    raise UsageError(f"{name} must be whole numbers, not {given!r}") from None


def evaluate(labels: Any, truths: Any, options: Evaluating) -> Scores:
    truths = truths if isinstance(truths, list | tuple) else [truths]
    if not truths:
        raise UsageError("evaluate needs at least one truth")
    with ExitStack() as stack:
        sources = [stack.enter_context(_opened(labels, options.page, options.select))]
        for truth in truths:
            if bsds.is_matlab(truth):
                sources += bsds.segmentations(os.fspath(truth))
            else:
                sources.append(stack.enter_context(_opened(truth)))
        resources = _reaching(stack.enter_context(options.resources()), sources)
        demand = contingency.demand(sources)
        check_together(resources, sources, demand)
        if resources.cluster and needs_scratch(resources, sources, demand):
            resources = resources.locally()  # Workers could not reach our temporary folder.
        scratch = stack.enter_context(TemporaryDirectory(prefix="streamseg-"))
        with writing(scratch):
            job = Job(resources, Folder.at(scratch), DEFLATE, options.progress)
            return score(job, sources[0], sources[1:], options.ink, options.truth_ink)


@contextmanager
def _opened(
    labels: Any, page: int | None = None, select: str | None = None
) -> Iterator[LabelSource]:
    labels = labels.labels if isinstance(labels, Result) else labels
    if isinstance(labels, Labels):  # Its source stays open for its owner.
        source = LabelSource(labels.source, labels.made_by)
        source.name = "the labels" if isinstance(labels.source, Canvas) else source.name
        yield source
    else:
        with open_labels(labels, page, select) as source:
            yield source


def _reaching(resources: Resources, sources: Sequence[Source]) -> Resources:
    """Without the cluster, if one source is in this process's memory or temporary folder."""
    is_ours = any(
        source.identity() is None or isinstance(getattr(source, "source", None), Canvas)
        for source in sources
    )
    return resources.locally() if resources.cluster and is_ours else resources
