"""`streamseg evaluate`."""

from __future__ import annotations

from typing import Any

import click

from streamseg import api
from streamseg.cli.flags import given, options_of
from streamseg.cli.terminal import print_fields, print_json, progress_display
from streamseg.metrics.scores import Scores
from streamseg.options import Evaluating

SHOWN = {
    "f_measure": ("F-measure", "{:.2f}%"),
    "precision": ("Precision", "{:.2f}%"),
    "recall": ("Recall", "{:.2f}%"),
    "psnr": ("PSNR", "{:.2f} dB"),
    "pri": ("PRI", "{:.4f}"),
    "vi": ("VI", "{:.4f} bits"),
    "covering": ("Covering", "{:.4f}"),
    "truths": ("Truths", "{}"),
}
MOST_LISTED = 12


@click.command()
@click.argument("labels")
@click.argument("truths", metavar="TRUTH...", nargs=-1, required=True)
@options_of(Evaluating, but=("overwrite", "dpi"))
def evaluate(
    labels: str, truths: tuple[str, ...], quiet: bool, as_json: bool, **values: Any
) -> None:
    """Score labels against ground truth.

    A TRUTH is an image of labels or a BSDS .mat file. One with two values also gives F-measure,
    precision, recall and PSNR of the ink.
    """
    with progress_display(quiet) as progress:
        scores = api.evaluate(labels, truths, progress=progress, **given(values))
    if as_json:
        print_json(scores.as_json())
    elif not quiet:
        print_fields(_described(scores))


def _described(scores: Scores) -> dict[str, object]:
    fields: dict[str, object] = {
        title: form.format(scores[name])
        for name, (title, form) in SHOWN.items()
        if scores[name] is not None
    }
    if scores.ink is not None and scores.truth_ink is not None:
        fields["Ink"] = f"{_listed(scores.ink)} in the labels, {_listed(scores.truth_ink)} in truth"
    return fields


def _listed(labels: tuple[int, ...]) -> str:
    if len(labels) > MOST_LISTED:
        return f"{len(labels):,} values"
    return ",".join(map(str, labels)) or "none"
