"""`streamseg demo`, at a small size."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from streamseg import cli
from streamseg.demo import FILES

SMALL = ["--megapixels", "2"]

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_it_finds_the_inks_that_it_drew_and_runs_twice(capsys):
    assert cli.run(["demo", *SMALL]) == 0
    printed = capsys.readouterr().out
    assert "peak memory" in printed
    assert all(f"streamseg-demo/{name}" in printed for name in FILES)
    page = np.asarray(Image.open("streamseg-demo/clean.jpg")).astype(int)
    red, green, blue = np.moveaxis(page, 2, 0)
    assert np.median(page) == 255 and (red > green + 80).any()
    assert (green > np.maximum(red, blue) + 30).sum() < 20  # The stamp has gone.
    assert Path("streamseg-demo/book.pdf").read_bytes().startswith(b"%PDF")
    Path("streamseg-demo/notes.txt").write_text("mine")

    assert cli.run(["demo", *SMALL, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    names = {entry["name"] for entry in result["layers"]["classes"]}
    assert names == {"paper", "black", "red", "blue", "green"}
    left = {path.name for path in Path("streamseg-demo").iterdir()}
    assert left == {*FILES, "notes.txt", ".streamseg-demo"}

    Path("streamseg-demo/layers.tif").write_text("corrected by hand")
    assert cli.run(["demo", *SMALL]) == 2
    assert Path("streamseg-demo/layers.tif").read_text() == "corrected by hand"


@pytest.mark.parametrize("name", [*FILES, ".streamseg-demo"])
def test_it_replaces_nobody_elses_file(name, capsys):
    Path(name).write_text("mine")
    assert cli.run(["demo", ".", *SMALL]) == 2
    assert f"{name} is not the demo's own file" in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [(name, "mine")]


@pytest.mark.parametrize("wrong", [["file"], ["--megapixels", "0"], ["--memory", "99MB"]])
def test_a_wrong_call_writes_nothing(wrong, capsys):
    Path("file").touch()
    assert cli.run(["demo", *wrong]) == 2
    assert capsys.readouterr().err.count("\n") == 1
    assert [path.name for path in Path().iterdir()] == ["file"]
