"""`streamseg clean`."""

from __future__ import annotations

from functools import partial
from typing import Any

import click

from streamseg import api
from streamseg.clean_options import Cleaning
from streamseg.cli.flags import method_options, options_of, take_method
from streamseg.cli.labelling import run_and_print
from streamseg.documents.layers import Layers


@click.command()
@click.argument("input")
@click.argument("output")
@method_options([Layers], "Name the inks by a saved model")
@options_of(Cleaning, but=["flatten", "min_area"])
def clean(input: str, output: str, **values: Any) -> int:
    """Put a scanned page on even, white paper.

    Stains, shadows, show-through and the surround go. Strokes keep their colour and their soft
    edges, and fills and pictures their tones. OUTPUT ends in .tif, .png, .jpg or .zarr, or is a
    folder where INPUT is one.
    """
    polarity, values["polarity"] = values["polarity"], None
    method = take_method([Layers], values)
    return run_and_print(partial(api.clean, polarity=polarity), input, output, method, values)
