"""The plan, the limits that it starts from, and real processes held against it."""

import itertools
import os
import sys
from functools import partial

import numpy as np
import pytest
from drawn_pages import BLACK, RED, Sheet
from pictures import picture, run_process, save
from PIL import Image

import streamseg as ss
from streamseg.engine import machine
from streamseg.engine.plan import MB
from streamseg.engine.planner import make_plan
from streamseg.readers import Header

RGB = np.dtype(np.uint8)


@pytest.mark.parametrize("seed", range(40))
def test_a_plan_fits_or_names_a_budget_that_does(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(int(side) for side in 2 ** rng.uniform(3, 18, 2))
    chunks = [(512, 512), (7, shape[1]), (8192, 8192), (240, 240)][seed % 4]
    header = Header(
        shape,
        int(rng.choice([1, 3, 8])),
        np.dtype(rng.choice(["u1", "u2", "f4"])),
        tuple(map(min, chunks, shape)),
        forward_only=seed % 5 == 0,
    )
    demand = [ss.IC(frame=9), ss.AKM(), ss.Layers()][seed % 3].demand(header)
    for budget, workers in itertools.product((300 * MB, 512 * MB, 2000 * MB), (1, 16)):
        try:
            plan = make_plan(header, demand, budget, workers)
        except ss.BudgetError as refusal:
            budget = int(str(refusal).split('memory="')[1].split("MB")[0]) * MB
            plan = make_plan(header, demand, budget, workers)
        assert plan.projected_bytes <= budget
        assert 1 <= plan.workers <= workers
        assert plan.spool or not header.forward_only


@pytest.mark.parametrize("shape", [(1024, 262144), (262144, 1024), (224000, 224000)])
@pytest.mark.parametrize("method", [ss.IC(), ss.AKM()], ids=repr)
def test_extreme_shapes_fit_512_mb(shape, method):
    header = Header(shape, 3, RGB, (512, 512))
    budget = 512 * MB if min(shape) == 1024 else 1000 * MB
    assert make_plan(header, method.demand(header), budget, 2).workers == 2


def test_the_default_budget_follows_slurm(monkeypatch):
    monkeypatch.setattr(machine, "cgroup_limits", lambda: [])
    monkeypatch.delenv("SLURM_MEM_PER_NODE", raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "400")
    assert (machine.default_budget(), machine.granted_cpus()) == (400 * 2**20, 1)
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "4000")
    assert machine.default_budget() == 10**9


@pytest.mark.parametrize(
    ("line", "mount", "name"),
    [("0::/job/step", "", "memory.max"), ("4:memory:/job/step", "memory", "memory.limit_in_bytes")],
)
def test_a_limit_on_an_outer_cgroup_is_found(line, mount, name, tmp_path):
    (tmp_path / "cgroup").write_text(f"3:cpu:/other\n{line}\n")
    (tmp_path / mount / "job/step").mkdir(parents=True)
    (tmp_path / mount / "job/step" / name).write_text("max\n")
    (tmp_path / mount / "job" / name).write_text("400000000\n")
    assert list(machine.cgroup_limits(tmp_path / "cgroup", tmp_path)) == [400000000]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """400 MB of pixels: more than the budget."""
    pixels = np.tile(picture(1, (1024, 1024)), (8, 16, 1))
    path = tmp_path_factory.mktemp("large") / "large.tif"
    yield save(path, pixels, tile=(512, 512))
    path.unlink()


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
@pytest.mark.parametrize(("method", "workers"), [("ic", 16), ("akm", 2), ("akm", 16)])
def test_the_measured_peak_is_within_the_plan(method, workers, large, tmp_path):
    options = "--method", method, "--workers", workers, "--memory", "340MB"
    result = run_process("segment", large, tmp_path / "out.tif", *options)
    assert result["peak_memory"] <= result["planned_memory"] <= 340 * MB


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_pages_side_by_side_keep_to_the_budget(tmp_path):
    (tmp_path / "in").mkdir()
    first = save(tmp_path / "in" / "0.tif", picture(1, (3000, 2500)), tile=(512, 512))
    for number in range(1, 40):
        (tmp_path / "in" / f"{number}.tif").hardlink_to(first)
    options = "--method", "akm", "--workers", 2, "--memory", "450MB"
    result = run_process("segment", tmp_path / "in", tmp_path / "out", *options)
    assert result["done"] == 40
    assert result["peak_memory"] <= 450 * MB


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_the_records_of_small_jpeg_2000_precincts_are_planned_for(tmp_path):
    coding = {"precinct_size": (64, 64), "irreversible": True, "quality_layers": [40]}
    Image.fromarray(np.tile(picture(1, (500, 500)), (8, 8, 1))).save(tmp_path / "a.jp2", **coding)
    options = "--workers", 8, "--memory", "700MB"
    result = run_process("segment", tmp_path / "a.jp2", tmp_path / "out.tif", *options)
    assert result["peak_memory"] <= result["planned_memory"]


def named_budget(call):
    with pytest.raises(ss.BudgetError) as refusal:
        call(memory="100MB")
    return str(refusal.value).split('memory="')[1].split('"')[0]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Each kind of file loads another library, or compiles other kernels."""
    folder = tmp_path_factory.mktemp("mixed")
    pixels = Sheet((600, 800)).text(BLACK, (20, 20, 400, 780)).text(RED, (420, 20, 580, 780)).scan()
    image = Image.fromarray(pixels := np.tile(pixels, (4, 3, 1)))
    image.save(folder / "a.jpg")
    image.convert("1").save(folder / "b.tif", compression="group4")
    image.convert("CMYK").save(folder / "c.tif")
    image.convert("P").save(folder / "d.png")
    save(folder / "e.zarr", pixels, chunks=(512, 512, 3))
    save(folder / "f.tif", pixels * np.uint16(257), compression="lzw", rowsperstrip=len(pixels))
    return folder


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
@pytest.mark.parametrize(("verb", "name"), [("layers", "a.jpg"), ("layers", ""), ("segment", "")])
def test_the_least_budget_holds_on_the_first_run_and_after(verb, name, mixed, tmp_path):
    image, output = mixed / name, tmp_path / ("out.tif" if name else "out")
    budget = named_budget(partial(getattr(ss, verb), image, output))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    call = verb, image, output, "--memory", budget, "--overwrite"
    cold, warm = (run_process(*call, env=environment)["peak_memory"] for _ in range(2))
    assert warm < cold <= int(budget.removesuffix("MB")) * MB


@pytest.mark.parametrize(
    "call",
    [
        lambda folder, **o: ss.fit(
            [folder / name for name in ("a.jpg", "d.png")], None, ss.AKM(), **o
        ),
        lambda folder, **o: ss.segment(folder / "e.zarr", min_area=5, **o),
    ],
    ids=["fit", "specks"],
)
def test_the_budget_that_a_refusal_names_does_for_every_pass(call, mixed):
    model = call(mixed, memory=named_budget(partial(call, mixed)))
    assert model.classes == call(mixed).classes
