"""`streamseg fit`."""

from __future__ import annotations

from typing import Any

import click

from streamseg import api
from streamseg.catalogue import METHODS
from streamseg.cli.flags import given, method_options, options_of, take_method
from streamseg.cli.terminal import print_classes, print_json, progress_display
from streamseg.options import Reading
from streamseg.text import printable

ALL = tuple(METHODS.values())


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.argument("output", metavar="MODEL.json")
@method_options(ALL, "Continue from a saved model, with its parameters")
@options_of(Reading)
def fit(inputs: tuple[str, ...], output: str, quiet: bool, as_json: bool, **values: Any) -> None:
    """Learn one model from many images or folders."""
    method = take_method(ALL, values)
    with progress_display(quiet) as progress:
        model = api.fit(inputs, output, method, progress=progress, **given(values))
    if as_json:
        print_json(model.as_json())
    elif not quiet:
        click.echo(f"{printable(output)}: a model of {model.method.name}")
        print_classes((label, s.name, s.colour, None) for label, s in model.swatches.items())
