"""The examples run as they are, at small sizes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import streamseg as ss
from streamseg.demo.drawing import draw
from streamseg.manifest import read_rows

EXAMPLES = Path(__file__).parents[1] / "examples"
RUNS = {
    "archive.py": (["out", "2"], "2 done, 0 already up to date, 1 failed"),
    "arrays.py": (["1500"], "Share of class 0: 0.3"),
    "dask_cluster.py": (["out", "2"], "The same labels as on one machine: True"),
    "gigapixel_map.py": (["out", "1200"], "report.html"),
    "map_to_gis.py": (["out"], "brown: 9 lines"),
}


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_script(name, tmp_path):
    arguments, expected = RUNS[name]
    command = [sys.executable, EXAMPLES / name, *arguments]
    assert expected in subprocess.check_output(command, cwd=tmp_path, text=True)


def test_the_tasks_of_the_slurm_array_do_every_page(tmp_path):
    (scans := tmp_path / "my scans").mkdir()
    for seed in range(3):
        draw(scans / f"{seed}.tif", 1, seed=seed)
    ss.fit(scans / "0.tif", tmp_path / "inks.json", ss.Layers())
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    for task in "01":
        slurm = {"SLURM_ARRAY_TASK_ID": task, "SLURM_ARRAY_TASK_COUNT": "2", "PATH": path}
        command = ["bash", EXAMPLES / "slurm_array.sh", scans, "out", "inks.json"]
        subprocess.run(command, cwd=tmp_path, env=os.environ | slurm, check=True)
    assert [row["status"] for row in read_rows(tmp_path / "out")] == ["done"] * 3
