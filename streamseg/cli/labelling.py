"""What `segment` and `layers` share: running on a file or a folder, and saying how it went."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

from streamseg.cli.flags import given
from streamseg.cli.terminal import (
    complain,
    print_json,
    print_result,
    print_riskiest,
    progress_display,
)
from streamseg.pages import is_folder_of_images
from streamseg.text import counted, printable


def run_and_print(
    label: Callable[..., Any], input: str, output: str, method: Any, values: dict[str, Any]
) -> int:
    """Returns the exit status."""
    quiet, as_json = values.pop("quiet"), values.pop("as_json")
    is_folder = is_folder_of_images(input)
    with progress_display(quiet, "pages", 1) if is_folder else progress_display(quiet) as progress:
        hooks = {"progress": progress, "on_page": _tell_of_page}
        result = label(input, output, method, **given(values), **hooks)
    if not is_folder:
        print_result(result, quiet, as_json)
        return 0
    if as_json:
        print_json(result.as_json())
    elif not quiet:
        click.echo(
            f"{printable(output)}: {counted(result.done, 'page')} done in {result.seconds:.1f} s, "
            f"{len(result.failures)} failed, {result.flagged} worth a look"
        )
        if result.skipped:
            files = counted(result.skipped, "file")
            click.echo(f"Skipped, as an earlier run's results are up to date: {files}")
        click.echo(f"Manifest: {printable(result.manifest)}")
        if others := result.passed_over:
            kinds = ", ".join(
                f"{count:,} {suffix or 'without a suffix'}" for suffix, count in others.items()
            )
            click.echo(f"Passed over as not images: {printable(kinds)}")
        for reason, pages in result.redone.items():
            click.echo(f"Done again because {printable(reason)}: {counted(pages, 'page')}")
        if result.kept:
            click.echo(
                f"Kept as someone has changed them: {counted(len(result.kept), 'file')}, "
                f"such as {printable(result.kept[0])}"
            )
        print_riskiest(result.riskiest)
    return 1 if result.failures else 0


def _tell_of_page(row: dict[str, Any]) -> None:
    if row["error"]:
        complain(row["error"])
    for name in row["set_aside"]:
        reason = row["redone"] or "it is outdated"
        complain(f"{row['input']}: an earlier output is now {name}, since {reason}")
