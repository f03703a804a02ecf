"""`streamseg demo`."""

from __future__ import annotations

from typing import Any

import click

from streamseg.cli.flags import given, options_of
from streamseg.cli.terminal import print_fields, print_json, print_result, progress_display
from streamseg.demo import Demonstrating, run_demo
from streamseg.text import megabytes, printable


@click.command()
@click.argument("directory", metavar="[DIR]", default="streamseg-demo")
@options_of(Demonstrating, but=("overwrite", "scheduler"))
def demo(directory: str, quiet: bool, as_json: bool, **values: Any) -> None:
    """Make a large synthetic scan, segment, clean and bind it, and say where to look.

    The files go to DIR, by default streamseg-demo. Only the demo's own files are ever replaced.
    """
    with progress_display(quiet) as progress:
        done = run_demo(directory, Demonstrating(progress=progress, **given(values)))
    if as_json:
        results = {"clusters": done.clusters.as_json(), "layers": done.layers.as_json()}
        print_json(done._asdict() | results)
    elif not quiet:
        for result in (done.clusters, done.layers):
            print_result(result, quiet, as_json)
            click.echo()
        peak = megabytes(done.peak_memory)
        click.echo(
            f"In all, with drawing: {done.seconds:.1f} s, peak memory {peak}. Files to open:"
        )
        print_fields({f"  {printable(path)}": meaning for path, meaning in done.files.items()})
