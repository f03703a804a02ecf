"""`streamseg pdf`."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from streamseg import api
from streamseg.cli.flags import given, method_options, options_of, take_method
from streamseg.cli.terminal import complain, print_json, print_riskiest, progress_display
from streamseg.documents.layers import Layers
from streamseg.pdf_options import NOT_FOR_PDF, Binding
from streamseg.text import counted, printable

if TYPE_CHECKING:
    from streamseg.engine.tile_pass import Progress
    from streamseg.jobs.volume.run import Volume

MOST_LISTED = 10  # page numbers


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.argument("output", metavar="BOOK.pdf")
@method_options([Layers], "Tell the inks apart by a saved model")
@options_of(Binding, but=NOT_FOR_PDF)
def pdf(inputs: tuple[str, ...], output: str, quiet: bool, as_json: bool, **values: Any) -> int:
    """Bind scans as one small PDF, with sharp strokes and searchable text.

    Each INPUT is an image, a PDF or a folder. Numbered pages go in natural order: 2 before 10.
    """
    from streamseg.jobs.volume.run import PagesFailed

    polarity, values["polarity"] = values["polarity"], None
    method = take_method([Layers], values)
    try:
        with ExitStack() as stack:
            progress = None if quiet else _progress(stack)
            volume = api.pdf(
                inputs, output, method, polarity=polarity, progress=progress, **given(values)
            )
    except PagesFailed as error:
        for message in (*error.failures, error.summary):
            complain(message)
        return 1
    if as_json:
        print_json(volume.as_json())
    elif not quiet:
        _print_summary(volume)
    return 0


def _progress(stack: ExitStack) -> Progress:
    """In pages, or for a single sheet in pixels."""
    from streamseg.jobs.volume.run import PAGES

    show = None

    def report(stage: str, done: int, total: int) -> None:
        nonlocal show
        if stage != PAGES or total > 1:
            units = (PAGES, 1) if stage == PAGES else ()
            if show := show or stack.enter_context(progress_display(False, *units)):
                show(stage, done, total)

    return report


def _print_summary(volume: Volume) -> None:
    text = counted(volume.words, "word") if volume.words else "no text"
    click.echo(
        f"{printable(volume.output)}: {counted(volume.pages, 'page')} with {text}, "
        f"{volume.bytes / 1000:,.0f} kB in {volume.seconds:.1f} s"
    )
    if volume.done_before:
        click.echo(f"Kept from an earlier, unfinished run: {counted(volume.done_before, 'page')}")
    if others := volume.passed_over:
        kinds = (f"{count:,} {suffix or 'without a suffix'}" for suffix, count in others.items())
        click.echo(f"Passed over as not images: {printable(', '.join(kinds))}")
    for flag, pages in volume.flags.items():
        listed = ", ".join(map(str, pages[:MOST_LISTED]))
        more = f" and {len(pages) - MOST_LISTED:,} more" * (len(pages) > MOST_LISTED)
        click.echo(f"Page{'s' * (len(pages) > 1)} {listed}{more}: {printable(flag)}")
    print_riskiest(volume.riskiest)
