"""Messages, progress bars and summaries."""

from __future__ import annotations

import json
import math
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from streamseg import notices
from streamseg.engine.tile_pass import Progress
from streamseg.result import Result, RunSummary
from streamseg.store.legend import nodata_label, rgb_of
from streamseg.text import dimensions, megabytes, printable

LOG_INTERVAL = 10  # seconds between lines of progress, where there is no terminal to draw on


def complain(message: str) -> None:
    click.echo(f"streamseg: {printable(message)}", err=True)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def print_fields(fields: dict[str, object]) -> None:
    width = max(map(len, fields))
    for name, value in fields.items():
        click.echo(f"{name:{width}}  {printable(value)}")


def print_classes(classes: Iterable[tuple[int, str, str, float | None]]) -> None:
    for label, name, colour, share in classes:
        swatch = click.style("  ", bg=rgb_of(colour))
        percent = "" if share is None else f" {share:8.2%}"
        click.echo(f"{label:5} {swatch} {colour}{percent}  {printable(name)}")


def print_result(result: RunSummary, quiet: bool, as_json: bool) -> None:
    if as_json:
        print_json(result.as_json())
    elif not quiet:
        frame = result.figures.get("frame")  # of a cleaned page
        shape = (frame["height"], frame["width"]) if frame else result.shape
        click.echo(
            f"{printable(result.output)}: {dimensions(shape)} pixels "
            f"in {result.seconds:.1f} s, peak memory {megabytes(result.peak_memory)}"
        )
        print_classes((c.label, c.name, c.colour, c.share) for c in result.classes)
        area = math.prod(result.shape)
        if rest := area - sum(c.pixels for c in result.classes):
            label = nodata_label(result.labels.dtype if isinstance(result, Result) else "uint8")
            share = rest / area
            click.echo(f"{label:5} {share:19.2%}  no class: outside the page, or nodata")
        if frame and frame["skew"]:
            way = "clockwise" if frame["skew"] > 0 else "anticlockwise"
            click.echo(f"Turned {way} by {abs(frame['skew']):g} degrees")
        if result.range and sorted(result.range) != [0, 255]:
            black, white = result.range
            click.echo(
                f"The run took {black:g} for black and {white:g} for white; --range sets them"
            )
        if hints := result.figures.get("hints"):
            click.echo(f"Corrected by the hints in {printable(hints)}")
        if result.flags:
            click.echo(f"Worth a look: {printable(', '.join(result.flags))}")
        if result.risk is not None:
            click.echo(f"Risk of a wrong result: {result.risk:.2f}, on a scale from 0 to 1")
        for reason in result.reasons:
            places = "; ".join(f"{x + w // 2}, {y + h // 2}" for x, y, w, h in reason.places)
            click.echo(f"  {printable(reason.text)}" + f" Look at x, y = {places}." * bool(places))


def print_riskiest(rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        click.echo("Riskiest pages, on a scale from 0 to 1:")
    for row in rows:
        name = row["input"] + (f", page {row['page']}" if row["page"] else "")
        flags = ", ".join(reason["flag"] for reason in row["reasons"]) or "several slight doubts"
        click.echo(f"  {row['risk']:.2f}  {printable(name)}: {flags}")


@contextmanager
def progress_display(
    quiet: bool, unit: str = "Mpx", scale: float = 1e6
) -> Iterator[Progress | None]:
    """A bar on a terminal and a line now and then in a log, with throughput and time left."""
    if quiet:
        yield None
        return
    pace = _Pace(unit, scale)
    with notices.on_compiling(_announce_compiling):
        if not sys.stderr.isatty():
            yield pace.log
            return
        from rich import progress as rich
        from rich.console import Console

        columns = "{task.description}", rich.BarColumn(), "{task.fields[pace]}"
        with rich.Progress(*columns, console=Console(stderr=True), transient=True) as bars:
            bar = bars.add_task("opening", total=None, pace="")

            def draw(stage: str, done: int, total: int) -> None:
                text = pace.describe(stage, done, total)
                bars.update(bar, description=stage, completed=done, total=total, pace=text)

            yield draw


def _announce_compiling() -> None:
    print("Compiling for this processor; later runs will not need to.", file=sys.stderr)


class _Pace:
    def __init__(self, unit: str, scale: float) -> None:
        self._unit, self._scale, self._stage = unit, scale, ""
        self._logged, self._started = time.monotonic(), notices.working_time()
        self._first = 0

    def describe(self, stage: str, done: int, total: int) -> str:
        if stage != self._stage or done < self._first:
            self._stage, self._started, self._first = stage, notices.working_time(), done
        text = f"{done / max(total, 1):4.0%}"
        elapsed = notices.working_time() - self._started
        if done > self._first and elapsed > 0:  # Windows's clock may not have ticked yet.
            rate = (done - self._first) / elapsed
            minutes, seconds = divmod(round((total - done) / rate), 60)
            text += f"  {rate / self._scale:.1f} {self._unit}/s  {minutes}:{seconds:02} left"
        return text

    def log(self, stage: str, done: int, total: int) -> None:
        text = self.describe(stage, done, total)
        if time.monotonic() > self._logged + LOG_INTERVAL:
            self._logged = time.monotonic()
            click.echo(f"{stage} {text}", err=True)
