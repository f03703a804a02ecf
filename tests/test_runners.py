"""Dask runs the tasks, in a bounded window, and their results are taken in order."""

import random
import threading
import time
from functools import partial

import numpy as np
import pytest
from dask.cache import Cache
from dask.callbacks import Callback
from distributed import Client, LocalCluster, get_worker
from pictures import force_plan, picture

import streamseg as ss
from streamseg.engine import runners
from streamseg.engine.cluster import Cluster


@pytest.mark.parametrize(("workers", "ahead"), [(1, 2), (2, 1), (3, 2), (4, 8)])
def test_results_come_in_order_and_few_wait(workers, ahead, monkeypatch):
    monkeypatch.setattr(runners, "GRAPH_TASKS", 70)
    taken, leads, threads, scheduled = [], [], set(), []

    def task(number):
        leads.append(number - len(taken))
        threads.add(threading.current_thread())
        time.sleep(random.Random(number).random() ** 8 / 200)
        return number

    with Callback(pretask=lambda key, *_: scheduled.append(key)):
        runners.Threads(workers).run((partial(task, n) for n in range(150)), taken.append, ahead)
    assert taken == list(range(150))
    assert max(leads) < workers * ahead
    assert len(threads) <= workers
    assert len(set(scheduled)) == 150


def test_tasks_start_in_their_order():
    """IC's ordered step is the first task of each graph, and must not wait behind the others."""
    started, both = [], threading.Barrier(2)

    def task(number):
        started.append(number)
        both.wait(10)

    runners.Threads(2).run((partial(task, n) for n in range(40)), lambda _: None, ahead=40)
    assert [sorted(started[n : n + 2]) for n in range(0, 40, 2)] == [
        [n, n + 1] for n in range(0, 40, 2)
    ]


def test_a_registered_cache_swaps_no_results(monkeypatch):
    force_plan(monkeypatch, tile=(32, 48), band=32, run=1, workers=2)
    images = [picture(seed, (100, 150)) for seed in (1, 2)]
    expected = [np.asarray(ss.segment(image, method=ss.AKM()).labels) for image in images]
    with Cache(1e9):
        for image, labels in zip(images, expected, strict=True):
            assert np.array_equal(ss.segment(image, method=ss.AKM()).labels, labels)


def test_workers_that_join_late_are_kept_busy():
    def task():
        started = time.time()
        time.sleep(0.1)
        return get_worker().address, started

    def take(result):
        results.append(result)
        if len(results) == 1:
            cluster.scale(5)
            client.wait_for_workers(5)

    results, settings = [], {"threads_per_worker": 1, "dashboard_address": None}
    with (
        LocalCluster(
            n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", **settings
        ) as cluster,
        Client(cluster) as client,
    ):
        runner = Cluster(client)
        assert runner.workers == 1
        runner.run([task] * 60, take)
        assert len({address for address, _ in results}) == runner.workers == 5
