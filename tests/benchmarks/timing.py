"""Times whole processes, and prints tables."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
# These would hold the peer's BLAS to an older processor's kernels.
ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}


class Run(NamedTuple):
    seconds: float
    printed: dict  # streamseg's JSON


def timed(*arguments):
    started = time.perf_counter()
    printed = subprocess.check_output([sys.executable, *map(str, arguments)], env=ENVIRONMENT)
    return Run(time.perf_counter() - started, json.loads(printed or "{}"))


def streamseg(*arguments):
    overwrite = [] if arguments[0] == "evaluate" else ["--overwrite"]
    return timed("-m", "streamseg", *arguments, *overwrite, "--quiet", "--json")


def rival(name, source, output, encoder):
    return timed(HERE / "rivals.py", name, source, output, encoder)


def best_of(repeats, jobs):
    """The quickest run of each job. Jobs take turns, so that noise falls on all alike."""
    rounds = [{name: job() for name, job in jobs.items()} for _ in range(repeats)]
    return {name: min((runs[name] for runs in rounds), key=lambda r: r.seconds) for name in jobs}


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(*cells):
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))
