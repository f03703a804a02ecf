"""`streamseg view`."""

from __future__ import annotations

import json
import signal
from contextlib import suppress
from typing import Any

import click

from streamseg import api
from streamseg.cli.flags import given, options_of
from streamseg.viewer.options import Viewing


@click.command()
@click.argument("input")
@click.argument("output")
@click.option("--open", "opens", is_flag=True, help="Also open the page in your browser")
@options_of(Viewing, but=("scheduler", "overwrite", "dpi"))
def view(input: str, output: str, opens: bool, quiet: bool, as_json: bool, **values: Any) -> None:
    """Zoom, judge and correct results in a browser.

    INPUT and OUTPUT are what `segment` or `layers` was given: an image and its labels, or two
    folders. This prints a URL that works on this machine only, and serves it until Ctrl+C.
    """
    with api.view(input, output, **given(values)) as viewer, suppress(KeyboardInterrupt):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, _end)
        click.echo(json.dumps({"url": viewer.url}) if as_json else viewer.url)
        if not (quiet or as_json):
            click.echo("Open this in a browser. Ctrl+C stops the viewer.", err=True)
        if opens:
            click.launch(viewer.url)
        viewer.wait()


def _end(number: int, _: object) -> None:
    """A signal is a viewer's usual end, and no failure."""
    signal.signal(number, signal.SIG_DFL)  # A second one ends the process at once.
    raise KeyboardInterrupt
