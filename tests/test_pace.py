"""How work is cut into tasks, and how a worker on a cluster reads its halos."""

import random
import threading

import numpy as np
import pytest

from streamseg.engine import pace
from streamseg.engine.cache import Cached
from streamseg.engine.pace import Pace, Work
from streamseg.engine.plan import MB, PROCESS_BYTES, Demand
from streamseg.engine.planner import cluster_plan
from streamseg.geometry import Box
from streamseg.readers import Header, Patch, Source


def rounds_of(work, count, workers, monkeypatch, item_seconds, client_seconds):
    clock = [0.0]
    monkeypatch.setattr(pace.time, "process_time", lambda: clock[0])
    own, items = Pace(work), iter(range(count))
    while runs := list(own.next_round(items, workers)):
        yield runs
        for run in runs:
            clock[0] += client_seconds
            own.note(len(run), len(run) * item_seconds)


@pytest.mark.parametrize("seed", range(40))
def test_every_item_is_in_one_run_in_order(seed, monkeypatch):
    rng = random.Random(seed)
    count, workers = rng.randrange(3000), rng.choice([1, 2, 7, 64])
    work = Work(round(count * rng.uniform(0.5, 2)), rng.randint(1, 256), rng.random() < 0.5)
    seconds = 10 ** rng.uniform(-4, 1), 10 ** rng.uniform(-4, -1)
    runs = [run for own in rounds_of(work, count, workers, monkeypatch, *seconds) for run in own]
    assert [item for run in runs for item in run] == list(range(count))
    assert work.may_grow or all(len(run) <= work.run for run in runs)


def test_slow_tiles_end_in_short_runs(monkeypatch):
    rounds = rounds_of(Work(4096, 64, True), 4096, 64, monkeypatch, 1, 0.002)
    assert [len(runs[0]) for runs in rounds] == [32, 16, 8, 4, 2, 1, 1]


def test_runs_grow_until_the_client_keeps_up(monkeypatch):
    first, second, *_ = rounds_of(Work(10**6, 256, True), 10**6, 64, monkeypatch, 0.002, 0.02)
    assert len(first[0]) == 256
    assert 64 * 0.02 / (len(second[0]) * 0.002) == pytest.approx(pace.CLIENT_SHARE)


@pytest.mark.parametrize("megabytes", [330, 360, 512, 2000])
def test_a_task_with_a_halo_takes_a_block_of_tiles_within_the_budget(megabytes):
    header = Header(
        (1 << 17, 1 << 17), 3, np.dtype("u1"), (512, 512), libraries=frozenset({"HTTP"})
    )
    plan = cluster_plan(header, Demand(32, whole_tiles=True), megabytes * MB, PROCESS_BYTES, 1)
    wide = plan.panel // 512
    assert (wide + 2) * (plan.run / wide + 2) / plan.run < 1.35
    assert plan.fetches > 1
    assert plan.projected_bytes <= megabytes * MB


def test_the_chunks_under_a_halo_are_fetched_at_once_and_only_once():
    pixels = np.random.default_rng(0).integers(0, 256, (30, 30, 1), np.uint8)
    together, boxes = threading.Barrier(9), []

    class Remote(Source):
        name, header = "remote", Header((30, 30), 1, pixels.dtype, (10, 10))

        def read(self, box):
            boxes.append(box)
            together.wait(60)
            return Patch(pixels[box.slices])

    cached = Cached(Remote(), pixels.nbytes, fetches=9)
    for box in (Box(8, 8, 22, 22), Box(0, 5, 30, 25)):
        np.testing.assert_array_equal(cached.read(box).pixels, pixels[box.slices])
    assert len(boxes) == 9
