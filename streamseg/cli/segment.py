"""`streamseg segment`."""

from __future__ import annotations

from typing import Any

import click

from streamseg import api
from streamseg.catalogue import CLUSTERING
from streamseg.cli.flags import method_options, options_of, take_method
from streamseg.cli.labelling import run_and_print
from streamseg.options import Labelling


@click.command()
@click.argument("input")
@click.argument("output")
@method_options(CLUSTERING)
@options_of(Labelling)
def segment(input: str, output: str, **values: Any) -> int:
    """Cluster the pixels of any image.

    OUTPUT ends in .tif, .zarr or .png, or is a folder where INPUT is one.
    """
    method = take_method(CLUSTERING, values)
    return run_and_print(api.segment, input, output, method, values)
