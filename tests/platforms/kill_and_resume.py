"""A folder run is killed, is run again, and ends as an unbroken one. It needs no fork or signal."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile

sys.path.append(str(Path(__file__).parents[1] / "helpers"))

from drawn_pages import BLACK, RED, Sheet
from pictures import command, run_process, save

from streamseg.manifest import read_rows

PAGES = 6

with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    os.makedirs("scans/box 1")
    page = Sheet((600, 800)).text(BLACK, (20, 20, 400, 780)).text(RED, (420, 20, 580, 780)).scan()
    for number in range(PAGES):
        save(f"scans/box 1/{number}.tif", np.tile(page, (3 + number % 2, 3, 1)), tile=(256, 256))
    options = "--memory", "600MB"
    whole = run_process("layers", "scans", "whole", "--mask", "whole masks", *options)
    assert (whole["done"], 0 < whole["peak_memory"] <= 600e6) == (PAGES, True), whole

    call = "layers", "scans", "cut", "--mask", "cut masks", *options
    with subprocess.Popen(command(*call, "--quiet")) as process:
        while not (Path("cut/box 1/1.tif").exists() and any(Path("cut").glob("*/*-work/job-*"))):
            assert process.poll() is None, "it ended before it could be killed"
            time.sleep(0.002)
        process.kill()
    resumed = run_process(*call)
    assert 0 < resumed["done"] < PAGES, resumed
    for row in (rows := list(read_rows("cut"))):
        assert row["output"].startswith("box 1/")
        for kind in ("", " masks"):
            ours, expected = (
                tifffile.imread(f"{run}{kind}/{row['output']}") for run in ("cut", "whole")
            )
            assert np.array_equal(ours, expected)
    assert len(rows) == PAGES and not any(Path("cut").glob("*/*-work"))
    os.chdir(Path.home())
print("A killed folder run was resumed, and gave the same files.")
