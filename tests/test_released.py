"""What release 0.1.0 stored still opens, and what its manual showed still runs."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from drawn_pages import BLACK, RED, Sheet
from pictures import files, save
from PIL import Image
from reported import Page

import streamseg as ss
from streamseg import cli
from streamseg.manifest import read_rows

RELEASED = Path(__file__).parent / "released"
SCANNED_AT = 10**18  # Git keeps no times, so the scans are given theirs again.
MANUAL = dict(
    re.findall(r"## (\S+)\n(.*?)(?=\n## |\Z)", (RELEASED / "README.md").read_text(), re.S)
)


@pytest.fixture
def released(in_tmp_path):
    shutil.copytree(RELEASED, in_tmp_path, dirs_exist_ok=True)
    Path("results/.streamseg").mkdir()  # Git keeps no empty folder.
    Path("previews/.streamseg/results").write_text(str(in_tmp_path / "results"))
    for scan in Path("scans").iterdir():
        os.utime(scan, ns=(SCANNED_AT, SCANNED_AT))


@pytest.mark.parametrize("method", ["ic", "akm", "em"])
def test_a_model_opens_whole_and_gives_the_labels_that_it_did(method, released):
    model = ss.load_model(f"{method}.json")
    stored, opened = json.loads(Path(f"{method}.json").read_text()), json.loads(model.as_text())
    assert opened | {"version": 1} == stored
    ss.segment("scans/a.tif", "again.tif", model.method)
    assert np.array_equal(tifffile.imread("again.tif"), tifffile.imread(f"{method}.tif"))
    assert ss.segment("scans/a.tif", method=model).classes


def test_a_model_of_layers_keeps_its_labels_and_names(released):
    classes = json.loads(Path("layers.json").read_text())["classes"]
    result = ss.layers("scans/a.tif", method=ss.load_model("layers.json"))
    assert [c[:2] for c in result.classes] == [(c["label"], c["name"]) for c in classes]
    assert np.mean(np.asarray(result.labels) == tifffile.imread("layers.tif")) > 0.9


@pytest.mark.parametrize("name", ["ic.tif", "ic.png", "ic.zarr"])
def test_a_label_store_opens_for_every_verb(name, released):
    labels = tifffile.imread("ic.tif")
    assert np.array_equal(Page(ss.report("scans/a.tif", name, "page.html")).labels[0], labels)
    assert ss.regions(name)["area"].sum() == labels.size
    assert ss.evaluate(name, [labels]).pri == 1
    ss.segment("scans/b.tif", name, overwrite=True)


def test_a_folder_is_not_done_again(released):
    before = {path: content for path, content in files().items() if path.suffix in (".tif", ".png")}
    assert "2" in Page(ss.report("scans", "results", "page.html")).text
    for _ in range(2):
        again = ss.segment("scans", "results", ss.AKM(), preview="previews")
        assert (again.done, again.skipped, again.failures) == (0, 2, [])
    assert before.items() <= files().items()
    assert [row["output"] for row in read_rows("results")] == ["a.tif", "b.tif"]


def test_its_files_are_set_aside_or_kept_since_nothing_proves_them_unchanged(released):
    old = Path("results/a.tif").read_bytes()
    edited = save(Path("results/b.tif"), np.ones((120, 160), np.uint8)).read_bytes()
    again = ss.segment("scans", "results", preview="previews")
    assert (again.done, len(again.failures)) == (1, 1)
    assert Path("results/a.tif.replaced").read_bytes() == old
    assert Path("results/b.tif").read_bytes() == edited


def test_what_is_lacking_is_made_whichever_outputs_were_asked_for_first(released):
    os.truncate("previews/a.png", 50)
    assert ss.segment("scans", "results", ss.AKM()).skipped == 2
    again = ss.segment("scans", "results", ss.AKM(), preview="previews")
    assert (again.done, again.failures) == (2, [])
    assert Image.open("previews/a.png").size == (328, 120)
    assert not list(Path("results").glob("*.replaced"))


def test_a_world_file_that_came_since_is_noticed(released):
    rows = [
        json.loads(line) | {"finished": 1e9}
        for line in Path("results/manifest.jsonl").read_text().splitlines()
    ]
    Path("results/manifest.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("scans/a.tfw").write_text("2\n0\n0\n-2\n401\n899\n")
    assert ss.segment("scans", "results", ss.AKM()).done == 1
    assert ss.info("results/a.tif")["georeferenced"]


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", MANUAL[page], re.S)


@pytest.fixture
def desk(in_tmp_path):
    """The files that the manual speaks of."""
    pixels = Sheet((300, 400)).text(BLACK, (20, 20, 200, 380)).text(RED, (220, 20, 290, 380)).scan()
    Image.fromarray(pixels).save("page.jp2")
    Image.fromarray(pixels[..., 1] > 128).save("truth.png")
    return save("scan.tif", pixels)


@pytest.mark.parametrize("page", [page for page in MANUAL if page != "memory-and-clusters"])
def test_the_manual_still_runs(page, desk):
    for folder in ("volume1", "volume2", *["scans"] * (page != "report")):
        os.mkdir(folder)
        shutil.copy(desk, folder)
    if page == "regions":
        ss.layers(desk, "labels.tif")
    ran = 0
    for language, block in blocks(page):
        for line in [block] if language == "python" else block.splitlines():
            ran += 1
            if language == "python":
                exec(line, {})
            elif line.startswith("streamseg"):
                assert cli.run(shlex.split(line, comments=True)[1:]) == 0, line
            elif "activate" not in line:
                subprocess.run(line, shell=True, check=True, capture_output=True)
    assert ran


def test_the_manuals_cluster_still_runs(desk):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    ((_, block),) = blocks("memory-and-clusters")
    # A client gives a scheduler ten seconds to start, which a busy test machine may need twice.
    *servers, client = block.replace("8786", port).splitlines()
    script = "\n".join(["trap 'kill $(jobs -p); wait' EXIT", *servers, f"{client} || {client}"])
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    subprocess.run(["bash", "-c", script], env=os.environ | {"PATH": path}, check=True, timeout=200)
    expected = ss.segment(desk, method=ss.AKM()).labels
    assert np.array_equal(tifffile.imread("on-cluster.tif"), expected)
