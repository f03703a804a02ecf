"""What each task costs a cluster's client, and the speed-up of 64 workers on storage that waits."""

import argparse
import itertools
import shutil
import time
from pathlib import Path
from typing import NamedTuple

import inputs
import numpy as np
import psutil
import tifffile
import waiting
from timing import print_head, print_row

import streamseg as ss

TILE = inputs.TILE
PERIOD = 4  # tiles along each side of the block that a sheet repeats
REQUEST_WAIT = 0.05


class Case(NamedTuple):
    size: int  # tiles along each side of a sheet, or pages
    reads: int  # of each tile or page, which one worker could not avoid
    wait: float  # seconds for each. It is long enough for two cores to do 64 workers' computing.


CASES = {
    "akm": Case(64, 2, 0.5),
    "model": Case(64, 1, 1.0),
    "layers": Case(48, 2, 1.5),
    "folder": Case(1280, 1, 2.0),
    "fit": Case(1280, 1, 2.0),
}
COSTED = {"akm": 128, "model": 128, "layers": 32, "folder": 320, "fit": 320}  # sizes, with no waits


class Measured(NamedTuple):
    seconds: float
    tasks: int
    client: float  # seconds of processor time
    scheduler: float
    workers: float
    reads: int


def block():
    picture = inputs.scan("noisy")[1000:, 1000:][: PERIOD * TILE // 2, : PERIOD * TILE // 2]
    return inputs.mirrored(picture, 0, 0, PERIOD * TILE, PERIOD * TILE)


def sheet(folder, side):
    """An uncompressed TIFF whose table of tiles points at one block again and again."""
    if not (path := folder / f"sheet-{side}.tif").exists():
        tifffile.imwrite(path, block(), tile=(TILE, TILE), bigtiff=True, metadata=None)
        with tifffile.TiffFile(path, mode="r+") as file:
            tags, places = file.pages[0].tags, np.arange(side) % PERIOD
            for name in ("TileOffsets", "TileByteCounts"):
                table = np.reshape(tags[name].value, (PERIOD, PERIOD))[np.ix_(places, places)]
                tags[name].overwrite(table.ravel().tolist(), dtype="Q")
            for name in ("ImageWidth", "ImageLength"):
                tags[name].overwrite(side * TILE, dtype="I")
    return path


def pages(folder, count):
    """Pages of one tile, so that nearly all of their time is the wait."""
    if not (path := folder / f"pages-{count}").exists():
        path.mkdir()
        tifffile.imwrite(first := path / "0.tif", block()[:TILE, :TILE], tile=(TILE, TILE))
        for number in range(1, count):
            (path / f"{number}.tif").hardlink_to(first)
    return path


def job(name, folder, size, model, suffix=".zarr"):
    """A function that runs the case, and the number of its tiles or pages."""
    shutil.rmtree(results := folder / "results", ignore_errors=True)
    if name == "fit":
        source = pages(folder, size)
        return lambda **options: ss.fit(source, None, ss.AKM(), **options), size
    if name == "folder":
        source, output, count = pages(folder, size), results, size
    else:
        source, output, count = f"waiting://{sheet(folder, size)}", results / f"x{suffix}", size**2
        output = f"waiting://{output}" if suffix == ".zarr" else output
    verb, method = {"akm": (ss.segment, ss.AKM()), "layers": (ss.layers, None)}.get(
        name, (ss.segment, model)
    )
    return lambda **options: verb(source, output, method, **options), count


def measured(run, client, scheduler, workers, is_verbose):
    def now():
        times = [sum(psutil.Process(p.pid).cpu_times()[:2]) for p in (scheduler, *workers)]
        tasks = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        spent = time.process_time(), times[0], sum(times[1:])
        return np.array([time.perf_counter(), tasks, *spent, waiting.pixel_reads.value])

    def progress(stage, done, total):
        if is_verbose and (stage, done == total) not in stages:
            stages.add((stage, done == total))
            seconds = time.perf_counter() - before[0], time.process_time() - before[2]
            print("  {:6.1f} s, client {:5.2f} s:".format(*seconds), stage, done / total)

    before, stages = now(), set()
    result = run(progress=progress)
    spent = Measured(*now() - before)
    assert not getattr(result, "failures", None)
    return spent


def speed_up(folder, names, model, options):
    print_head(
        *("Job", "Tiles or pages", "Wait, s", "Ideal, s", "Taken, s", "Speed-up", "Of the ideal"),
        *("Reads", "Client busy", "Client, ms a task", "Scheduler, ms a task"),
    )
    with waiting.cluster(options.workers, folder) as cluster:
        for name in names:
            case = CASES[name]._replace(wait=options.wait or CASES[name].wait)
            run, count = job(name, folder, options.size or case.size, model)
            waiting.pixel_wait.value, waiting.request_wait.value = case.wait, REQUEST_WAIT
            spent = measured(run, *cluster, options.verbose)
            alone = count * case.reads * case.wait
            ideal, gain = alone / options.workers, alone / spent.seconds
            print_row(
                *(name, f"{count:,}", case.wait, f"{ideal:.1f}", f"{spent.seconds:.1f}"),
                *(f"{gain:.1f}", f"{gain / options.workers:.0%}"),
                *(f"{spent.reads / count:.2f}", f"{spent.client / spent.seconds:.0%}"),
                *(f"{1e3 * own / spent.tasks:.1f}" for own in (spent.client, spent.scheduler)),
            )
            if options.verbose:
                print(" ", spent)


def costs(folder, names, model, options):
    """With no waits and two workers, so that tasks are long, as they are on a huge sheet."""
    print_head(
        *("Job", "Tasks", "Client, ms a task", "Scheduler, ms a task"),
        *("Client, µs a tile or page", "Workers, µs a tile or page", "Workers ÷ client"),
    )
    with waiting.cluster(2, folder) as cluster:
        for name, suffix in itertools.product(names, (".zarr", ".tif")):
            if suffix == ".tif" and name != "model":
                continue
            run, count = job(name, folder, options.size or COSTED[name], model, suffix)
            spent = measured(run, *cluster, options.verbose)
            print_row(
                *(name + ", to TIFF" * (suffix == ".tif"), f"{spent.tasks:.0f}"),
                *(f"{1e3 * own / spent.tasks:.1f}" for own in (spent.client, spent.scheduler)),
                *(f"{1e6 * own / count:,.0f}" for own in (spent.client, spent.workers)),
                f"{spent.workers / spent.client:.0f}",
            )
            if name == "folder":
                again = measured(run, *cluster, options.verbose)
                print_row("folder, again", 0, "", "", f"{1e6 * again.client / count:,.0f}", 0, "")


if __name__ == "__main__":
    parts = {"costs": costs, "speed-up": speed_up}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="needs 1 GB")
    parser.add_argument("--parts", nargs="+", default=list(parts), choices=list(parts))
    parser.add_argument("--jobs", nargs="+", default=list(CASES), choices=list(CASES))
    parser.add_argument("--workers", type=int, default=64)
    parser.add_argument("--size", type=int, help="in place of each job's own")
    parser.add_argument("--wait", type=float, help="in place of each job's own")
    parser.add_argument("--verbose", action="store_true", help="show when each stage runs")
    options = parser.parse_args()
    (folder := options.folder.resolve()).mkdir(parents=True, exist_ok=True)
    waiting.wait_for_pixels()
    model = ss.fit(block(), None, ss.AKM())
    for name in options.jobs:  # Load every kernel before the workers are forked.
        job(name, folder, 17 if name == "model" else 2, model)[0](workers=1)
    for part in options.parts:
        parts[part](folder, options.jobs, model, options)
