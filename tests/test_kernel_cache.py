"""Compiled kernels on disk are right or are ignored."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import streamseg
from streamseg import kernel_cache
from streamseg.jit import kernel


def doubled(values):
    return 2 * values[0]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "folder", lambda: tmp_path)
    monkeypatch.setattr(kernel_cache, "IMPORTED_AT", np.inf)
    return tmp_path


def check_both_signatures():
    fresh = kernel(doubled)
    assert (fresh(np.array([3])), fresh(np.array([0.25]))) == (6, 0.5)
    return sum(fresh.stats.cache_hits.values())


@pytest.mark.parametrize("damage", [lambda old: old[:-40], lambda old: old[:99] + b"x" + old[100:]])
def test_a_damaged_file_is_made_again(folder, damage):
    assert check_both_signatures() == 0
    for file in folder.iterdir():
        file.write_bytes(damage(file.read_bytes()))
    assert (check_both_signatures(), check_both_signatures()) == (0, 2)


def test_a_full_disk_leaves_nothing(folder, monkeypatch):
    def half(path, content, write=Path.write_bytes):
        write(path, content[: len(content) // 2])
        raise OSError(28, "No space left on device")

    kernel(doubled)(np.array([3]))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", half)
        assert check_both_signatures() == 1
    assert len(list(folder.iterdir())) == 1
    assert (check_both_signatures(), check_both_signatures()) == (1, 2)


def test_a_process_older_than_its_files_saves_nothing(folder, monkeypatch):
    monkeypatch.setattr(kernel_cache, "IMPORTED_AT", 0)
    assert (check_both_signatures(), list(folder.iterdir())) == (0, [])


REDUCE = """
import sys, numpy as np
from streamseg.store.shard_kernel import reduce
for dtype in sys.argv[1:]:
    small = np.zeros((1, 2), dtype)
    reduce(np.arange(64, dtype=dtype).reshape(8, 8), small)
    print(small[0, 1], end=" ")
print(sum(reduce.stats.cache_hits.values()))
"""


def test_racing_processes_and_an_upgrade_of_another_file(tmp_path):
    def run(dtypes):
        environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
        command = [sys.executable, "-c", REDUCE, *dtypes.split()]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    ignored = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(
        Path(streamseg.__file__).parent, tmp_path / "streamseg", ignore=ignored
    )
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(run, ["u1", "u2"])) == ["4 0", "4 0"]
    assert run("u2 u1") == "4 4 2"

    overviews = package / "store/overviews.py"
    overviews.write_text(overviews.read_text().replace("FACTOR = 4", "FACTOR = 2  # upgraded"))
    assert run("u1") == "2 0"
    assert len(list(package.glob("__pycache__/kernels/*"))) == 1
