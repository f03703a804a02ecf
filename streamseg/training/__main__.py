"""`python -m streamseg.training`."""

from __future__ import annotations

import shutil
from pathlib import Path

import click
import torch

from streamseg.errors import StreamsegError
from streamseg.training.learning import (
    FIRST_RATE,
    LAST_RATE,
    SHIPPED_CHECKPOINTS,
    TUNING_RATE,
    train,
)
from streamseg.training.material import Material

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command(context_settings={"show_default": True})
@click.argument("pages", nargs=-1, required=True, type=FOLDER)
@click.argument("weights", type=click.Path(file_okay=False, path_type=Path))
@click.option("--photographs", required=True, type=FOLDER, help="Any photographs without text.")
@click.option("--fonts", default="/usr/share/fonts", type=FOLDER, help="A folder for each family.")
@click.option("--rounds", default=1000, type=click.IntRange(1), help="Each takes about 0.8 s.")
@click.option("--from-scratch", is_flag=True, help="Do not start from the shipped networks.")
@click.option("--seed", default=0)
@click.option("--threads", default=1, type=click.IntRange(1))
def main(
    pages: tuple[Path, ...],
    weights: Path,
    photographs: Path,
    fonts: Path,
    rounds: int,
    from_scratch: bool,
    seed: int,
    threads: int,
) -> None:
    """Train the networks of `layers`, and write them into the folder WEIGHTS.

    Each folder of PAGES holds scans in images/, and in truth/ a file of the same stem for each,
    with black ink on white. Training goes on from any checkpoints that WEIGHTS holds.
    """
    torch.set_num_threads(threads)
    try:
        material = Material(pages, photographs, fonts)
    except (StreamsegError, OSError) as error:
        raise click.ClickException(str(error)) from error
    weights.mkdir(parents=True, exist_ok=True)
    for shipped in () if from_scratch else SHIPPED_CHECKPOINTS.glob("*.pt"):
        if not (weights / shipped.name).exists():
            shutil.copyfile(shipped, weights / shipped.name)
    rates = FIRST_RATE if from_scratch else TUNING_RATE, LAST_RATE
    train(material, weights, rounds, rates, seed, click.echo)
    click.echo(f"To use them, set STREAMSEG_WEIGHTS to {weights}")


if __name__ == "__main__":
    main()
