"""`streamseg demo`, at a small size."""

import json
from pathlib import Path

import pytest

from streamseg import cli
from streamseg.demo import FILES

SMALL = ["--megapixels", "2"]

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_it_finds_the_inks_that_it_drew_and_runs_twice(capsys):
    assert cli.run(["demo", *SMALL]) == 0
    printed = capsys.readouterr().out
    assert "peak memory" in printed
    assert all(f"streamseg-demo/{name}" in printed for name in FILES)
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
