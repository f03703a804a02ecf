"""`streamseg info`."""

from __future__ import annotations

from typing import Any

import click

from streamseg import api
from streamseg.catalogue import METHODS
from streamseg.cli.flags import given, method_options, options_of, take_method
from streamseg.cli.terminal import print_fields, print_json
from streamseg.options import Reading
from streamseg.text import dimensions, megabytes

ALL = tuple(METHODS.values())


@click.command()
@click.argument("input")
@method_options(ALL, "Plan for labelling with this model")
@options_of(Reading, but=("overwrite", "range"))
def info(input: str, quiet: bool, as_json: bool, **values: Any) -> None:
    """Say what a file holds, and the plan for a budget."""
    method = take_method(ALL, values)
    facts = api.info(input, method, **given(values))
    if as_json:
        print_json(facts)
    elif not quiet:
        print_fields(_described(facts))


def _described(facts: dict[str, Any]) -> dict[str, object]:
    plan, dots = facts["plan"], facts["resolution"]
    pixels = facts["width"] * facts["height"]
    fields = {
        "Input": facts["input"],
        "Format": facts["format"],
        "Pages": facts["pages"],
        "Size": f"{facts['width']} × {facts['height']} pixels ({pixels / 1e6:.1f} Mpx)",
        "Channels": f"{facts['channels']} of {facts['dtype']}",
        "Chunks": dimensions(facts["chunks"]),
        "Resolution": "{:g} × {:g} dpi".format(*dots) if dots else "not stated",
        "Georeferenced": "yes" if facts["georeferenced"] else "no",
        "Tiles": f"{dimensions(plan['tile'])}, with a halo of {plan['halo']}",
        "Workers": plan["workers"],
        "Memory": f"at most {megabytes(plan['projected_bytes'])} of {megabytes(facts['budget'])}",
    }
    return fields | ({"Decoded": f"once, to {plan['spool']}"} if plan["spool"] else {})
