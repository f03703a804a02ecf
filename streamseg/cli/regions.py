"""`streamseg regions`."""

from __future__ import annotations

from typing import Any

import click

from streamseg import api
from streamseg.cli.flags import given, options_of
from streamseg.cli.terminal import print_json, progress_display
from streamseg.options import Measuring
from streamseg.text import megabytes, printable


@click.command()
@click.argument("labels")
@click.argument("table", metavar="TABLE.csv")
@options_of(Measuring, but=("dpi",))
def regions(labels: str, table: str, quiet: bool, as_json: bool, **values: Any) -> None:
    """Measure the connected regions of every class.

    Each gets a row with its id, class, area, bounding box and centroid.
    """
    with progress_display(quiet) as progress:
        found = api.regions(labels, table, progress=progress, **given(values))
    if as_json:
        print_json(found.as_json())
    elif not quiet:
        click.echo(
            f"{printable(found.table)}: {len(found):,} region{'s' * (len(found) != 1)} "
            f"in {found.seconds:.1f} s, peak memory {megabytes(found.peak_memory)}"
        )
