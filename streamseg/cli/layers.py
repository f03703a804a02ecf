"""`streamseg layers`."""

from __future__ import annotations

from typing import Any

import click

from streamseg import api
from streamseg.cli.flags import given, method_options, options_of, take_method, typed_command
from streamseg.cli.terminal import print_result, progress_display
from streamseg.documents.layers import Layers
from streamseg.options import Layering


@click.command()
@click.argument("input")
@click.argument("output")
@method_options([Layers])
@options_of(Layering, but=["flatten"])
def layers(input: str, output: str, quiet: bool, as_json: bool, **values: Any) -> None:
    """Split a scanned document into paper and inks.

    OUTPUT ends in .tif, .zarr or .png. It holds 0 for paper, 1 and up for inks, and 255 for what
    lies outside the page.
    """
    # Polarity belongs to the page, so it may be given with a model too.
    polarity, values["polarity"] = values["polarity"], None
    method = take_method([Layers], values)
    with progress_display(quiet) as progress:
        options = given(values) | {"progress": progress, "command": typed_command()}
        result = api.layers(input, output, method, polarity=polarity, **options)
    print_result(result, quiet, as_json)
