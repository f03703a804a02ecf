"""`streamseg segment`."""

from __future__ import annotations

from typing import Any

import click

from streamseg import api
from streamseg.catalogue import CLUSTERING
from streamseg.cli.flags import given, method_options, options_of, take_method, typed_command
from streamseg.cli.terminal import print_result, progress_display
from streamseg.options import Labelling


@click.command()
@click.argument("input")
@click.argument("output")
@method_options(CLUSTERING)
@options_of(Labelling)
def segment(input: str, output: str, quiet: bool, as_json: bool, **values: Any) -> None:
    """Cluster the pixels of any image.

    OUTPUT ends in .tif, .zarr or .png.
    """
    method = take_method(CLUSTERING, values)
    with progress_display(quiet) as progress:
        options = given(values) | {"progress": progress, "command": typed_command()}
        result = api.segment(input, output, method, **options)
    print_result(result, quiet, as_json)
