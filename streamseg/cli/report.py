"""`streamseg report`."""

from __future__ import annotations

from typing import Any

import click

from streamseg import api
from streamseg.cli.flags import given, options_of
from streamseg.cli.terminal import print_json, progress_display
from streamseg.engine import machine
from streamseg.options import Reporting
from streamseg.text import printable


@click.command()
@click.argument("input")
@click.argument("output")
@click.argument("html", metavar="PAGE.html")
@options_of(Reporting, but=("dpi",))
def report(input: str, output: str, html: str, quiet: bool, as_json: bool, **values: Any) -> None:
    """Write an HTML page about a result, or a folder of results.

    INPUT and OUTPUT are what `segment` or `layers` was given. The page is one file that works
    offline.
    """
    with progress_display(quiet) as progress:
        written = api.report(input, output, html, progress=progress, **given(values))
    if as_json:
        print_json({"report": written, "peak_memory": machine.peak_memory()})
    elif not quiet:
        click.echo(f"{printable(written)}: open it in a browser")
