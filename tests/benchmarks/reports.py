"""Times the report against the run that it is about, and on a manifest of 100,000 pages.

python tests/benchmarks/reports.py FOLDER [SIDE]
"""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from inputs import SCANS, SIDE, tiled_tiff
from timing import print_head, print_row, streamseg

from streamseg.demo.drawing import draw

PAGES = 100_000


def measure(name, *arguments):
    before = os.times()
    run = streamseg(*arguments, "--memory", "512MB")
    after = os.times()
    cpu = sum(after[2:4]) - sum(before[2:4])  # of child processes
    sizes = os.path.getsize(arguments[-1]), run.printed["peak_memory"]
    print_row(name, f"{run.seconds:.1f} s", f"{cpu:.1f} s", *(f"{n / 1e6:.1f} MB" for n in sizes))


def archive(scans, results):
    """One page of 8 megapixels and its result, under very many names."""
    scans.mkdir()
    draw(scans / "page.tif", 8)
    streamseg("layers", scans, results)
    row = json.loads((results / "manifest.jsonl").read_text())
    with open(results / "manifest.jsonl", "w") as manifest:
        for number in range(PAGES):
            box, page = divmod(number, 250)
            for folder in (scans, results):
                if not box:
                    (folder / f"{page:04}.tif").symlink_to("page.tif")
                if not page:
                    (folder / f"box {box:03}").symlink_to(".")
            name = f"box {box:03}/{page:04}.tif"
            classes = [
                entry | {"share": entry["share"] * (0.5 + hash((number, entry["label"])) % 99 / 99)}
                for entry in row["classes"]
            ]
            own = {"input": name, "output": name, "classes": classes, "seconds": number % 23 / 10}
            own["flags"] = ["blank"] * (number % 31 == 0)
            manifest.write(json.dumps(row | own) + "\n")


def main(folder, side=SIDE):
    print_head("Command", "Time", "CPU time", "File", "Peak memory")
    with TemporaryDirectory(dir=folder) as scratch:
        labels, page = Path(scratch, "labels.tif"), Path(scratch, "page.html")
        for name in SCANS:
            scan = tiled_tiff(folder, name, int(side))
            measure(f"segment, {name}", "segment", "--method", "akm", scan, labels)
            measure(f"report, {name}", "report", scan, labels, page)
        scans, results = Path(scratch, "scans"), Path(scratch, "results")
        archive(scans, results)
        measure(f"report, {PAGES:,} pages", "report", scans, results, page)


if __name__ == "__main__":
    main(*sys.argv[1:])
