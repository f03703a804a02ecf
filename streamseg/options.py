"""The keyword arguments of each function of the API, which the command line shares."""

from __future__ import annotations

import math
import os
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from streamseg.engine import machine
from streamseg.engine.resources import Resources
from streamseg.engine.runners import connect
from streamseg.engine.tile_pass import Progress
from streamseg.errors import UsageError
from streamseg.locations import Location
from streamseg.parameters import Parameters, parameter
from streamseg.readers import Source, open_source
from streamseg.segmenter import Segmenter
from streamseg.writers.base import Writer
from streamseg.writers.labels import FORMATS, format_of


def output(writer: str, help: str, takes: Sequence[str] = ()) -> Any:
    """An option that names a further output. `writer` is its class in `streamseg.writers`, and
    `takes` are the other options that the writer is given."""
    return parameter(None, help, kind=Path, writer=f"streamseg.writers.{writer}", takes=takes)


class AskedOutput(NamedTuple):
    name: str
    option: str  # its location, or in a folder run its folder
    kind: type[Writer]
    settings: dict[str, Any]

    def writer(self, location: str, segmenter: Segmenter) -> Writer:
        return self.kind(location, segmenter, **self.settings)


@dataclass(frozen=True, kw_only=True)
class Running(Parameters):
    """How any job runs. None of this can change a result."""

    memory: str | int | None = parameter(
        None,
        "Most memory for the whole process  [default: 1GB, or a lower cgroup or Slurm limit]",
        kind=str,
        metavar="SIZE",
    )
    workers: int | None = parameter(
        None, "Most threads to use  [default: the CPUs granted]", kind=int, least=1, most=4096
    )
    scheduler: str | None = parameter(
        None, "Run on the Dask cluster at this address", kind=str, metavar="ADDRESS"
    )
    overwrite: bool = parameter(False, "Replace outputs that exist")
    progress: Progress | None = None

    @property
    def budget(self) -> int:
        if self.memory is None:
            return machine.default_budget()
        try:
            budget = machine.parse_size(self.memory)
        except (ValueError, TypeError, AttributeError, OverflowError):
            budget = 0
        # Slurm's --mem takes a bare number for MB. Here it would be bytes.
        if budget <= 0 or (budget < 10**6 and not str(self.memory)[-1].isalpha()):
            raise UsageError(f"memory must be a size such as 512MB, not {self.memory!r}")
        return budget

    @contextmanager
    def resources(self) -> Iterator[Resources]:
        budget, workers = self.budget, self.workers or machine.granted_cpus()
        with connect(self.scheduler) as cluster:
            machine.tame_allocator()  # Before any thread has taken an arena of its own.
            yield Resources(budget, workers, cluster)


@dataclass(frozen=True, kw_only=True)
class Picking(Running):
    """Which picture of an input is meant."""

    page: int | None = parameter(None, "The page of a file of several, from 1", kind=int, least=1)
    select: str | None = parameter(
        None, "The array and plane of a Zarr store, such as 0,z=3", kind=str, metavar="CHOICE"
    )
    dpi: float | None = parameter(
        None,
        "The resolution for PDF pages that are not one image  [default: their finest image's]",
        kind=float,
        least=1,
        most=10_000,
    )

    def open(self, image: Any, page: int | None = None) -> Source:
        return open_source(image, page=page or self.page, select=self.select, dpi=self.dpi)


@dataclass(frozen=True, kw_only=True)
class Reading(Picking):
    """How the values of a picture are read."""

    range: tuple[float, float] | None = parameter(
        None, "The values of black and white  [default: found]", kind=tuple, metavar="LOW HIGH"
    )
    flatten: bool = parameter(False, "Even out the lighting of a scanned document first")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.range is not None:
            try:
                low, high = map(float, self.range)
            except (TypeError, ValueError):
                low = high = 0
            if not 0 < high - low < math.inf:
                raise UsageError(f"range must be a low and a higher number, not {self.range!r}")
            object.__setattr__(self, "range", (low, high))


@dataclass(frozen=True, kw_only=True)
class Labelling(Reading):
    """What `segment` and `layers` take."""

    min_area: int = parameter(
        1, "Absorb regions of fewer pixels into their surroundings", least=1, metavar="N"
    )
    save_model: Location | None = output("model:ModelWriter", "Also write the model as JSON")
    preview: Location | None = output(
        "preview:PreviewWriter", "Also write a small .png of the image beside its labels"
    )
    shard: str | tuple[int, int] | None = parameter(
        None, "Do only part I of N of a folder, from 0", kind=str, metavar="I/N"
    )
    on_page: Callable[[dict[str, Any]], None] | None = None  # gets each row of a folder's manifest

    @property
    def asked_outputs(self) -> list[AskedOutput]:
        return [
            AskedOutput(
                field.name,
                os.fspath(location),
                pkgutil.resolve_name(field.metadata["writer"]),
                {name: getattr(self, name) for name in field.metadata["takes"]},
            )
            for field in fields(self)
            if "writer" in field.metadata and (location := getattr(self, field.name))
        ]

    @property
    def shard_pair(self) -> tuple[int, int] | None:
        if self.shard is None:
            return None
        try:
            index, count = map(
                int, self.shard.split("/") if isinstance(self.shard, str) else self.shard
            )
        except (TypeError, ValueError):
            index = count = 0
        if not 0 <= index < count:
            raise UsageError(f"shard must be I/N with I from 0 to N - 1, not {self.shard!r}")
        return index, count


@dataclass(frozen=True, kw_only=True)
class Hinting(Parameters):
    """What the verbs for documents take. In Python, `hints` may also be a dictionary."""

    hints: Any = parameter(
        None,
        "Corrections to the page, or a folder of results that has them  "
        "[default: those that lie with the results]",
        kind=Path,
    )


@dataclass(frozen=True, kw_only=True)
class Layering(Hinting, Labelling):
    """What `layers` takes."""

    mask: Location | None = output(
        "masks:MaskWriter",
        "Also write the ink as a 1-bit .tif or .png; with {ink} in the name, one for each ink",
        takes=["mask_inks"],
    )
    mask_inks: str | Sequence[str | int] | None = parameter(
        None, "The inks to mask, such as black,3  [default: all]", kind=str, metavar="INKS"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mask_inks and self.mask is None:
            raise UsageError("mask_inks needs a mask to be written")
        if self.flatten:
            raise UsageError("flatten does not apply to layers, which always evens out the light")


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


@dataclass(frozen=True, kw_only=True)
class Measuring(Picking):
    """What `regions` takes."""

    image: Any = parameter(None, "Also give each region's mean colour in this image", kind=Path)
    image_page: int | None = parameter(None, "The page of that image, from 1", kind=int, least=1)
    ids: Location | None = parameter(
        None, "Also write each pixel's region id, as .tif or .zarr", kind=Path
    )
    connectivity: int = parameter(8, "Whether corners connect (8) or only sides (4)", metavar="4|8")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.connectivity not in (4, 8):
            raise UsageError(f"connectivity must be 4 or 8, not {self.connectivity}")
        if self.ids is not None and format_of(os.fspath(self.ids)) is FORMATS[".png"]:
            raise UsageError(f"{self.ids}: ids need 32 bits, so the name must end in .tif or .zarr")


@dataclass(frozen=True, kw_only=True)
class Reporting(Picking):
    """What `report` takes. `page` and `select` default to those that the labels were made with."""

    thumbnails: int = parameter(60, "The most pages of a folder to picture", least=0, most=1000)
