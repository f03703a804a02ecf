"""One traversal of several images of one size, however each is stored."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from streamseg.engine.job import Job
from streamseg.engine.plan import TILE, Demand
from streamseg.engine.resources import Need, Resources
from streamseg.engine.tile_pass import Tile, TilePass
from streamseg.errors import InputError
from streamseg.readers import Header, Patch, Source
from streamseg.text import dimensions


@dataclass(frozen=True)
class AlignedSources:
    """The pass follows the source that is hardest to read. Its tasks fetch the others."""

    sources: Sequence[Source | None]  # None stands for the one that the pass follows

    def patches(self, tile: Tile) -> Iterator[Patch]:
        for source in self.sources:
            yield source.read(tile.outer) if source else Patch(tile.pixels, tile.valid)


def check_aligned(resources: Resources, sources: Sequence[Source], demand: Demand) -> None:
    """Refuse images of different sizes, and a budget that is too small."""
    first = sources[0]
    for other in sources:
        if other.header.shape != first.header.shape:
            raise InputError(
                f"{other.name} has {dimensions(other.header.shape)} pixels, "
                f"but {first.name} has {dimensions(first.header.shape)}"
            )
    lead = _lead(sources)
    resources.require(
        [Need(sources[lead].name, sources[lead].header, _with_others(demand, sources, lead))]
    )


def needs_scratch(resources: Resources, sources: Sequence[Source], demand: Demand) -> bool:
    lead = _lead(sources)
    spools = resources.plan(sources[lead], _with_others(demand, sources, lead)).spool
    return bool(spools) or sum(_is_awkward(source.header) for source in sources) > 1


@contextmanager
def aligned_pass(
    job: Job, name: str, sources: Sequence[Source], demand: Demand
) -> Iterator[tuple[TilePass, AlignedSources]]:
    lead = _lead(sources)
    with ExitStack() as stack:
        fetched: list[Source | None] = []
        for number, source in enumerate(sources):
            stack.enter_context(job.watching(f"{name}-{number}", source))
            if number != lead and _is_awkward(source.header):
                source = stack.enter_context(job.spooled(f"{name}-{number}", source))
            fetched.append(None if number == lead else source)
        with job.tile_pass(name, sources[lead], _with_others(demand, sources, lead)) as tile_pass:
            yield tile_pass, AlignedSources(fetched)


def _is_awkward(header: Header) -> bool:
    return header.forward_only or max(header.chunks) > TILE


def _lead(sources: Sequence[Source]) -> int:
    weights = [(_is_awkward(source.header), source.header.pixel_bytes) for source in sources]
    return weights.index(max(weights))


def _with_others(demand: Demand, sources: Sequence[Source], lead: int) -> Demand:
    others = [source.header for number, source in enumerate(sources) if number != lead]
    return demand + Demand(
        label_bytes=0,
        pixel_bytes=4 * max((header.pixel_bytes for header in others), default=0),
        worker_bytes=max((header.reading_bytes for header in others), default=0),
        shared_bytes=sum(header.resident_bytes for header in others),
        libraries=frozenset().union(*(header.libraries for header in others)),
    )
