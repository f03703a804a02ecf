"""Tracing is bounded, resumable, the same on any plan, and leaves nothing when it refuses."""

import re
from pathlib import Path

import numpy as np
import pytest
from label_maps import stop_at
from pictures import files, picture, run_process, save
from vectors import contours

import streamseg as ss
from streamseg import cli

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture(scope="module")
def labels():
    sheet = np.tile(contours(0, 400, 12, 2)[0], (3, 6))
    sheet[900:1100, 400:1300] = 2
    return sheet


@pytest.mark.parametrize("lines", [False, True])
def test_the_file_is_the_same_whatever_the_input_budget_and_workers(labels, lines):
    expected = Path(ss.trace(labels, "array.gpkg", lines=lines, workers=1)).read_bytes()
    layouts = {
        "tiles.tif": ({"tile": (48, 80)}, {"workers": 3}),
        "strip.tif": ({"rowsperstrip": 1200, "compression": "zlib"}, {"memory": "430MB"}),
        "chunks.zarr": ({"chunks": (700, 333)}, {}),
    }
    for name, (layout, options) in layouts.items():
        vectors = ss.trace(save(name, labels, **layout), f"{name}.gpkg", lines=lines, **options)
        assert Path(vectors).read_bytes() == expected


@pytest.mark.parametrize(("lines", "stage"), [(False, "tracing"), (True, "writing")])
def test_a_rerun_continues_and_redoes_what_is_damaged(labels, lines, stage):
    call = save("in.tif", np.tile(labels, (2, 1)), tile=(256, 256)), "out.geojson"
    with pytest.raises(KeyboardInterrupt):
        ss.trace(*call, lines=lines, workers=2, progress=stop_at(stage, 0.3))
    assert not Path("out.geojson").exists()
    next(Path().rglob("1-0")).write_bytes(b"torn")
    done = []
    ss.trace(
        *call,
        lines=lines,
        progress=lambda name, pixels, _: name == "tracing" and done.append(pixels),
    )
    assert 0 < done[0] < 2 * labels.size
    whole = ss.trace("in.tif", "whole.geojson", lines=lines)
    assert Path("out.geojson").read_bytes() == Path(whole).read_bytes()
    assert not list(Path().glob("*work"))


@pytest.mark.slow
def test_on_a_cluster(labels, tmp_path):
    distributed = pytest.importorskip("distributed")
    source = save(tmp_path / "in.tif", labels, tile=(256, 256))
    near = ss.trace(source, "near.gpkg", lines=True)
    with distributed.Client(
        n_workers=1, threads_per_worker=2, dashboard_address="127.0.0.1:0", host="127.0.0.1"
    ) as client:
        far = ss.trace(source, "far.gpkg", lines=True)
        loaded = client.run(lambda: set(__import__("sys").modules)).popitem()[1]
    assert "streamseg.tracing.lines.line_kernel" in loaded
    assert Path(far).read_bytes() == Path(near).read_bytes()


@pytest.mark.parametrize("options", [["--simplify", 0], ["--lines"]])
def test_memory_with_a_feature_for_every_few_pixels(options):
    y, x = np.indices((1100, 1300))
    save("in.tif", ((y + x // 3) % 2 + 1).astype(np.uint8), tile=(512, 512))
    with pytest.raises(ss.BudgetError) as refusal:
        ss.trace("in.tif", "out.gpkg", lines="--lines" in options, memory="100MB")
    least = int(re.findall(r"(\d+)MB", str(refusal.value))[-1])
    found = run_process("trace", "in.tif", "out.gpkg", *options, "--memory", f"{least}MB")
    assert found["peak_memory"] <= least * 1e6


def test_a_region_too_complex_for_the_budget_is_refused():
    sieve = np.tile(np.uint8([[1, 1], [1, 0]]), (700, 700))
    with pytest.raises(ss.BudgetError, match=r"region of class 1 at x \d+, y \d+ is too complex"):
        ss.trace(sieve, "out.gpkg", simplify=0, memory="360MB")
    assert not Path("out.gpkg").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("labels.tif out.gpkg --classes 1,blue", 2, "labels.tif has no class 'blue'"),
        ("labels.tif out.gpkg --classes 9", 2, "labels.tif has no class '9'"),
        ("labels.tif out.shp", 2, ".gpkg, .geojson or .svg"),
        ("labels.tif out.svg --simplify -1", 2, "simplify"),
        ("labels.tif out.svg --simplify nan", 2, "simplify"),
        ("labels.tif out.svg --max-width 9", 2, "only with"),
        ("labels.tif mine.svg", 2, "mine.svg"),
        ("labels.tif open.gpkg", 1, "open in another program"),
        ("colour.tif out.gpkg", 1, "colour.tif looks like a photograph"),
        ("grey.tif out.gpkg --lines", 1, "grey.tif looks like a photograph"),
        ("absent.tif out.gpkg", 1, "absent.tif"),
    ],
)
def test_refusals_leave_nothing(arguments, status, message, capsys):
    save("labels.tif", np.eye(9, dtype=np.uint8))
    save("colour.tif", picture(0, (200, 200)))
    save("grey.tif", picture(0, (200, 200), 1))
    Path("mine.svg").write_text("<svg/>")
    Path("open.gpkg-wal").touch()
    before = files()
    assert (cli.run(["trace", *arguments.split()]), files()) == (status, before)
    assert message in capsys.readouterr().err
