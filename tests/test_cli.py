"""The command line, its errors, and the safety of outputs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import dask.array
import numpy as np
import pytest
import tifffile
from pictures import files, picture, run_process, save

import streamseg as ss
from streamseg import cli

PIXELS = picture(1, (600, 700))


@pytest.fixture(autouse=True)
def folder(in_tmp_path):
    save("in.tif", PIXELS, tile=(128, 128), compression="zlib")
    return in_tmp_path


def test_segment_takes_the_parameters_of_the_api(capsys):
    call = "segment in.tif out.tif --method akm --frame 7 --gap 30 --json --save-model m.json"
    assert cli.run(call.split()) == 0
    expected = ss.segment(PIXELS, method=ss.AKM(frame=7, gap=30))
    printed = json.loads(capsys.readouterr().out)
    assert [c["pixels"] for c in printed["classes"]] == np.bincount(
        expected.labels[:].flat
    ).tolist()
    np.testing.assert_array_equal(tifffile.imread("out.tif"), expected.labels)
    assert ss.load_model("m.json") == expected.model


def test_info_gives_the_size_and_the_plan(capsys):
    assert cli.run(["info", "in.tif", "--memory", "400MB"]) == 0
    printed = capsys.readouterr().out
    assert "700 × 600" in printed
    assert "of 400 MB" in printed


@pytest.mark.parametrize(
    ("call", "status", "said"),
    [
        ("segment absent.tif out.tif", 1, "absent.tif"),
        ("segment cut.tif out.tif", 1, "cut.tif"),
        ("segment damaged.tif out.zarr", 1, "damaged.tif"),
        ("segment tiny.tif out.tif", 1, "too small"),
        ("segment in.tif out.tif --model absent.json", 1, "absent.json"),
        ("segment in.tif out.tif --model in.tif", 1, "not valid JSON"),
        ("segment in.tif tiny.tif/out.tif", 1, "cannot write"),
        ("segment in.tif out.gif", 2, ".tif, .zarr or .png"),
        ("segment in.tif out.tif --frame 4", 2, "odd"),
        ("segment in.tif out.tif --threshold nan", 2, "threshold"),
        ("segment in.tif out.tif --max-clusters 0", 2, "max_clusters"),
        ("segment in.tif out.tif --gap 3", 2, "--gap does not apply"),
        ("segment in.tif out.tif --range 9 1", 2, "range"),
        ("segment in.tif out.tif --memory lots", 2, "512MB"),
        ("segment in.tif out.tif --memory 512", 2, "such as 512MB"),
        ("segment in.tif out.zarr --save-model out.zarr/m.json", 2, "inside another output"),
        ("segment in.tif out.tif --memory 50MB", 2, "use --memory"),
        ("segment in.tif out.tif --workers 0", 2, "workers"),
        ("segment in.tif out.tif --shard 0/2", 2, "folder"),
        ("segment in.tif out.tif --no-such-option", 2, "--no-such-option"),
        ("segment in.tif tiny.tif", 2, "--overwrite"),
        ("segment in.tif out.tif --save-model tiny.tif", 2, "--overwrite"),
        ("segment in.tif out.tif --save-model out.tif", 2, "two outputs"),
        ("segment in.tif in.tif --overwrite", 2, "would change"),
        ("segment in.tif link.tif --overwrite", 2, "would change"),
        ("segment in.tif out.tif --save-model in.tif --overwrite", 2, "would change"),
        ("segment theirs.zarr theirs.zarr/out.zarr", 2, "would change"),
        ("segment in.tif theirs.zarr --overwrite", 2, "did not write"),
        ("fit in.tif tiny.tif --overwrite", 2, ".json"),
    ],
)
def test_a_refusal_is_one_line_and_changes_nothing(call, status, said, capsys):
    content = Path("in.tif").read_bytes()
    Path("cut.tif").write_bytes(content[:-5000])
    Path("damaged.tif").write_bytes(content[:-5000] + bytes(5000))
    save("tiny.tif", PIXELS[:2])
    save("theirs.zarr", PIXELS[:9, :9])
    os.link("in.tif", "link.tif")
    before = files()
    assert cli.run([*call.split(), "--quiet"]) == status
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert said in err
    assert files() == before


@pytest.mark.parametrize("verb", [ss.segment, ss.fit])
def test_a_method_in_the_place_of_the_output_is_pointed_out(verb):
    with pytest.raises(ss.UsageError, match="give a method as method="):
        verb(PIXELS, ss.AKM())


def test_a_parameter_in_the_place_of_an_option_is_pointed_out():
    with pytest.raises(ss.UsageError, match=r"no option max_clusters, only memory.*method=IC"):
        ss.segment(PIXELS, max_clusters=3)


def test_a_full_disk_behind_standard_output_is_one_line(monkeypatch, capsys):
    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(sys.stdout, "write", fail)
    assert cli.run(["info", "in.tif"]) == 1
    assert capsys.readouterr().err == "streamseg: No space left on device\n"


def test_the_summary_states_a_range_that_was_found(capsys):
    save("depth.tif", np.linspace(-9000, 40, 400, dtype=np.float32).reshape(20, 20, 1))
    assert cli.run(["segment", "depth.tif", "out.tif"]) == 0
    assert "-9000 for black and 40 for white" in capsys.readouterr().out


def test_the_summary_accounts_for_every_pixel(capsys):
    pixels = np.ones((20, 20, 1), np.float32)
    pixels[:5] = np.nan
    save("holes.tif", pixels)
    assert cli.run(["segment", "holes.tif", "out.tif"]) == 0
    assert "255 25.00% no class" in " ".join(capsys.readouterr().out.split())


def test_the_budget_that_a_refusal_names_does():
    with pytest.raises(ss.BudgetError) as refusal:
        ss.segment("in.tif", memory="1MB")
    enough = str(refusal.value).split('memory="')[1].split('"')[0]
    np.testing.assert_array_equal(
        ss.segment("in.tif", memory=enough).labels, ss.segment(PIXELS).labels
    )


@pytest.mark.parametrize(
    "name", ["out.tif", pytest.param("o[u]t*.zarr", marks=pytest.mark.posix), "new/out.png"]
)
def test_overwrite_replaces_our_own_output(name):
    ss.segment("in.tif", name)
    result = ss.segment("in.tif", name, ss.IC(max_clusters=1), overwrite=True)
    assert not np.asarray(result.labels).any()
    assert sorted(os.listdir()) == sorted(["in.tif", name.split("/")[0]])


@pytest.mark.posix
def test_names_cannot_steer_the_terminal(capsys):
    assert cli.run(["segment", "in.tif", "[red]\x1b[2J\udcff.tif"]) == 0
    assert cli.run(["segment", "\x1b]0;x\n.tif", "out.tif"]) == 1
    out, err = capsys.readouterr()
    assert r"[red]\x1b[2J\udcff.tif" in out
    assert r"\x1b]0;x\n.tif" in err


@pytest.mark.parametrize(
    "key", [5, -1, (3, 4), np.s_[::-7, 650:], np.s_[500:530, ::513], np.s_[9:9], np.s_[..., 3]]
)
def test_labels_slice_like_an_array(key):
    labels = ss.segment("in.tif", "out.tif").labels
    np.testing.assert_array_equal(labels[key], tifffile.imread("out.tif")[key], strict=True)


def test_labels_go_to_dask_and_outlive_their_result():
    labels = dask.array.from_array(ss.segment(PIXELS).labels)
    np.testing.assert_array_equal(labels.compute(), ss.segment(PIXELS).labels)


def test_a_file_url_does_not_hide_that_the_output_is_the_input(folder):
    before = files()
    with pytest.raises(ss.UsageError, match="would change"):
        ss.segment(f"file://{folder}/in.tif", "in.tif", overwrite=True)
    assert files() == before


@pytest.mark.parametrize("name", ["box::1.tif", "./box::1.tif"])
@pytest.mark.posix
def test_two_colons_do_not_make_a_name_a_url(name):
    ss.segment("in.tif", name)
    assert Path(ss.report("in.tif", name, "page.html")).exists()


def test_help_loads_nothing_heavy():
    script = (
        "import sys; from streamseg import cli; cli.run(['--version']); "
        "[cli.run([verb, '--help']) for verb in cli.streamseg.commands]; "
        "heavy = 'numba dask zarr rasterio scipy tifffile imagecodecs fsspec'.split(); "
        "assert not set(heavy) & set(sys.modules)"
    )
    assert (
        ss.__version__ in subprocess.check_output([sys.executable, "-Xutf8", "-c", script]).decode()
    )


@pytest.mark.slow
def test_it_runs_where_no_cache_can_be_written(folder):
    # Root may write anywhere, so files stand where numba would make its folders.
    site = folder / "site"
    package = Path(ss.__file__).parent
    shutil.copytree(package, site / "streamseg", ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(site.rglob("__init__.py")):
        (module.parent / "__pycache__").touch()
    environment = {"PYTHONPATH": str(site), "HOME": os.devnull, "TMPDIR": str(folder)}
    result = run_process("segment", "in.tif", "out.tif", "--method", "akm", env=environment)
    assert result["classes"] == ss.segment(PIXELS, method=ss.AKM()).as_json()["classes"]
    assert result["peak_memory"] <= result["planned_memory"]  # even while compiling
