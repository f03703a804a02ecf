"""A folder of pages beside one large file, a start on finished files, and checkpoints' cost."""

import argparse
import os
import shutil
import time
from pathlib import Path

import inputs
import tifffile
from timing import print_head, print_row, streamseg, timed

PAGE = 3508, 2480  # A4 at 300 dpi
DISTINCT = 10


def make_pages(folder, count):
    """Windows of the map, encoded as the large file is. Most are links, to save the disk."""
    folder.mkdir(parents=True, exist_ok=True)
    picture = inputs.scan("map")
    for number in range(count):
        if (path := folder / f"{number:06}.tif").exists():
            continue
        if number < DISTINCT:
            pixels = inputs.mirrored(picture, 1237 * number, 2111 * number, *PAGE)
            settings = {"compression": "zlib", "compressionargs": {"level": 1}}
            tifffile.imwrite(path, pixels, tile=(inputs.TILE,) * 2, **settings)
        else:
            os.link(folder / f"{number % DISTINCT:06}.tif", path)
    return folder


def peak_of_folder_run(*arguments):
    script = (
        "import sys; from streamseg import cli; from streamseg.engine import machine; "
        "cli.run(sys.argv[1:]); print(machine.peak_memory())"
    )
    return timed("-c", script, *arguments, "--quiet", "--memory", "512MB")


def compare_with_one_file(folder, count, methods):
    large, results = inputs.tiled_tiff(folder, "map"), folder / "results"
    print_head(
        "Method", "One file, Mpx/s", f"{count} pages", "Share", "Peak at a tenth, and at all"
    )
    for method in methods:
        call = ["layers"] if method == "layers" else ["segment", "--method", method]
        runs = []
        for pages in (count // 10, count):
            shutil.rmtree(results, ignore_errors=True)
            runs.append(peak_of_folder_run(*call, make_pages(folder / f"{pages}", pages), results))
        alone = streamseg(*call, large, folder / "labels.tif", "--memory", "512MB").seconds
        one, many = inputs.SIDE**2 / 1e6 / alone, count * PAGE[0] * PAGE[1] / 1e6 / runs[1].seconds
        peaks = ", ".join(f"{run.printed / 1e6:.0f} MB" for run in runs)
        print_row(method, f"{one:.0f}", f"{many:.0f}", f"{many / one:.0%}", peaks)


def start_on_finished(folder, count):
    scans, results = folder / "finished", folder / "finished-results"
    for old in (scans, results):
        shutil.rmtree(old, ignore_errors=True)
    scans.mkdir()
    tifffile.imwrite(scans / "0.tif", inputs.scan("map")[:16, :16])
    for number in range(1, count):
        shutil.copy(scans / "0.tif", scans / f"{number}.tif")
    timed("-m", "streamseg", "segment", scans, results, "--quiet")
    run = peak_of_folder_run("segment", scans, results)
    print(f"\nA start on {count} finished files: {run.seconds:.1f} s, {run.printed / 1e6:.0f} MB")


def checkpoint_share(folder):
    import streamseg as ss
    from streamseg.store.paths import StorePath

    save, spent = StorePath.save, []

    def timed_save(*arguments):
        started = time.perf_counter()
        save(*arguments)
        spent.append(time.perf_counter() - started)

    StorePath.save = timed_save
    for method in (ss.IC(), ss.AKM()):
        spent.clear()
        large = inputs.tiled_tiff(folder, "noisy")
        seconds = ss.segment(large, folder / "labels.tif", method, overwrite=True).seconds
        print(f"{method.name}: {len(spent)} checkpoints, {sum(spent) / seconds:.1%} of the run")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pages", type=int, default=1000)
    parser.add_argument("--finished", type=int, default=10_000)
    parser.add_argument("--methods", nargs="+", default=["ic", "akm", "layers"])
    options = parser.parse_args()
    compare_with_one_file(options.folder, options.pages, options.methods)
    start_on_finished(options.folder, options.finished)
    checkpoint_share(options.folder)
