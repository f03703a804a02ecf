"""`streamseg trace`."""

from __future__ import annotations

from typing import Any

import click

from streamseg import api
from streamseg.cli.flags import given, options_of
from streamseg.cli.terminal import print_classes, print_json, progress_display
from streamseg.jobs.tracing import TracedClass, Tracing, Vectors
from streamseg.text import counted, megabytes, printable

MOST_LISTED = 30  # classes


@click.command()
@click.argument("labels")
@click.argument("output")
@options_of(Tracing, but=("dpi",))
def trace(labels: str, output: str, quiet: bool, as_json: bool, **values: Any) -> None:
    """Trace labels or a mask into vectors for a GIS.

    OUTPUT ends in .gpkg, .geojson or .svg. Coordinates follow the georeferencing.
    """
    with progress_display(quiet) as progress:
        vectors = api.trace(labels, output, progress=progress, **given(values))
    if as_json:
        print_json(vectors.as_json())
    elif not quiet:
        click.echo(
            f"{printable(vectors.output)}: {_features(vectors)} "
            f"in {vectors.seconds:.1f} s, peak memory {megabytes(vectors.peak_memory)}"
        )
        listed = vectors.classes if len(vectors.classes) <= MOST_LISTED else ()
        print_classes((c.label, f"{c.name}: {_features(c)}", c.colour, None) for c in listed)


def _features(found: Vectors | TracedClass) -> str:
    kinds = (found.lines, "line"), (found.polygons, "polygon")
    return " and ".join(counted(*kind) for kind in kinds if kind[0]) or "nothing"
