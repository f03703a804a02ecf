"""`streamseg layers`."""

from __future__ import annotations

from functools import partial
from typing import Any

import click

from streamseg import api
from streamseg.cli.flags import method_options, options_of, take_method
from streamseg.cli.labelling import run_and_print
from streamseg.documents.layers import Layers
from streamseg.options import Layering


@click.command()
@click.argument("input")
@click.argument("output")
@method_options([Layers])
@options_of(Layering, but=["flatten"])
def layers(input: str, output: str, **values: Any) -> int:
    """Split a scanned document into paper, inks, fills and pictures.

    OUTPUT ends in .tif, .zarr or .png, or is a folder where INPUT is one. It holds 0 for paper, 1
    and up for the other classes, and 255 for what lies outside the page.
    """
    # Polarity belongs to the page, so it may be given with a model too.
    polarity, values["polarity"] = values["polarity"], None
    method = take_method([Layers], values)
    return run_and_print(partial(api.layers, polarity=polarity), input, output, method, values)
