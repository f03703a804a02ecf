"""Real processes are killed, and a rerun ends with the labels of an unbroken run."""

import errno
import itertools
import os
import random
import signal
import subprocess
import time

import numpy as np
import pytest
from pictures import command, force_plan, picture, run_process, save

import streamseg as ss
from streamseg.engine.runners import Threads
from streamseg.jobs import collection
from streamseg.readers.tiff.cells import CellSource
from streamseg.store import checkpoints
from streamseg.store.paths import StorePath

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

JOBS = {
    "ic": lambda image, folder: ss.segment(image, folder / "out.tif", save_model=folder / "m.json"),
    "relabel": lambda image, folder: ss.segment(image, folder / "out.zarr", ss.IC(relabel=True)),
    "akm": lambda image, folder: ss.segment(image, folder / "out.tif", ss.AKM()),
    "layers": lambda image, folder: ss.layers(image, folder / "out.tif", mask=folder / "mask.tif"),
    "clean": lambda image, folder: ss.clean(image, folder / "out.png", crop=True, deskew=True),
    "fit ic": lambda image, folder: ss.fit([image, image], folder / "out.json"),
    "fit akm": lambda image, folder: ss.fit([image, image], folder / "out.json", ss.AKM()),
}


@pytest.fixture
def image(tmp_path, monkeypatch):
    force_plan(monkeypatch, tile=(64, 128), band=64, run=2, cache_bytes=0)
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    monkeypatch.setattr(checkpoints, "PATIENCE", 0)
    return save(tmp_path / "in.tif", picture(1, (500, 380)), tile=(64, 128))


@pytest.fixture
def compiled(name, image, tmp_path_factory):
    """Storing a kernel would count as steps of the first run alone."""
    JOBS[name](image, tmp_path_factory.mktemp("first"))


def outcome(result):
    if isinstance(result, ss.Model):
        return result
    return np.asarray(getattr(result, "labels", result)).tobytes()


def at_step(monkeypatch, step, act):
    """Call `act` in place of the `step`th change to the disk. Returns the counter of changes."""
    steps = itertools.count()

    def watch(owner, name):
        original = getattr(owner, name)

        def watched(*arguments, **settings):
            if next(steps) == step:
                if name == "write":  # Half of it reaches the disk.
                    original(*arguments[:2], arguments[2][: len(arguments[2]) // 2])
                act()
            return original(*arguments, **settings)

        monkeypatch.setattr(owner, name, watched)

    for owner, name in (
        (StorePath, "write"),
        (StorePath, "remove"),
        (os, "replace"),
        (os, "fsync"),
    ):
        watch(owner, name)
    return steps


def count_steps(job):
    with pytest.MonkeyPatch.context() as patch:
        steps = at_step(patch, None, None)
        return outcome(job()), next(steps)


def killed_at(step, job):
    if (child := os.fork()) == 0:
        try:
            at_step(pytest.MonkeyPatch(), step, lambda: os.kill(os.getpid(), signal.SIGKILL))
            job()
        finally:
            os._exit(1)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


@pytest.mark.parametrize("name", JOBS)
def test_a_kill_at_any_step_loses_nothing(name, image, compiled, tmp_path):
    expected, steps = count_steps(lambda: JOBS[name](image, tmp_path / "whole"))
    # The last steps publish and clear up. The very last leaves a whole output.
    points = {*random.Random(name).sample(range(steps - 2), 5), *range(steps - 12, steps - 2, 2)}
    for step in sorted(points):
        folder = tmp_path / str(step)
        assert killed_at(step, lambda: JOBS[name](image, folder))  # noqa: B023
        assert outcome(JOBS[name](image, folder)) == expected
        assert sorted(os.listdir(folder)) == sorted(os.listdir(tmp_path / "whole"))


@pytest.mark.parametrize("name", JOBS)
def test_kills_that_span_the_run_leave_little_to_do(name, image, compiled, tmp_path, monkeypatch):
    force_plan(monkeypatch, workers=1)  # Threads would race for the step at which they die.
    monkeypatch.setattr(collection, "Threads", lambda _: Threads(1))  # So would a fit's pages.
    reads, read = [], CellSource.read
    monkeypatch.setattr(CellSource, "read", lambda *both: reads.append(1) or read(*both))
    expected, steps = count_steps(lambda: JOBS[name](image, tmp_path / "whole"))
    whole = len(reads)
    for _ in range(3):
        assert killed_at(steps * 2 // 7, lambda: JOBS[name](image, tmp_path))
    reads.clear()
    assert outcome(JOBS[name](image, tmp_path)) == expected
    assert len(reads) < whole / 3


@pytest.mark.parametrize("name", ["ic", "akm"])
def test_a_full_disk_is_one_error_and_the_run_goes_on_later(name, image, compiled, tmp_path):
    def no_space():
        raise OSError(errno.ENOSPC, "No space left on device")

    expected, steps = count_steps(lambda: JOBS[name](image, tmp_path / "whole"))
    with pytest.MonkeyPatch.context() as patch:
        at_step(patch, steps // 2, no_space)
        with pytest.raises(ss.OutputError, match=r"out\.tif: cannot write: No space left"):
            JOBS[name](image, tmp_path)
    assert not (tmp_path / "out.tif").exists()
    assert outcome(JOBS[name](image, tmp_path)) == expected


@pytest.mark.parametrize("name", ["ic", "akm"])
@pytest.mark.parametrize("seed", range(3))
def test_damaged_scratch_is_done_again(name, seed, image, tmp_path):
    expected, steps = count_steps(lambda: JOBS[name](image, tmp_path / "whole"))
    killed_at(steps * 2 // 3, lambda: JOBS[name](image, tmp_path))
    rng = random.Random(seed)
    files = sorted(path for path in tmp_path.glob("*-work/job-*/**/*") if path.is_file())
    for path in rng.sample([path for path in files if path.stat().st_size], 4):
        content = bytearray(path.read_bytes())
        content[rng.randrange(len(content))] ^= 1
        path.write_bytes(rng.choice([content, content[:-9], b""]))
    assert outcome(JOBS[name](image, tmp_path)) == expected


def test_work_of_another_input_or_other_settings_is_not_used(image, tmp_path):
    output, other = tmp_path / "out.tif", ss.IC(threshold=10)
    killed_at(20, lambda: ss.segment(image, output))
    assert outcome(ss.segment(image, output, other)) == outcome(ss.segment(image, method=other))

    output.unlink()
    killed_at(20, lambda: ss.segment(image, output))
    save(image, picture(2, (500, 380)), tile=(64, 128))
    assert outcome(ss.segment(image, output)) == outcome(ss.segment(image))


def test_a_second_run_on_one_output_is_told(image, tmp_path):
    told = []

    def start_another(*_):
        if not told:
            with pytest.raises(ss.OutputError, match="another run") as error:
                ss.segment(image, tmp_path / "out.tif", ss.AKM(), overwrite=True)
            told.append(error)

    result = ss.segment(image, tmp_path / "out.tif", progress=start_another)
    assert told
    assert outcome(result) == outcome(ss.segment(image))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_command_and_says_how_to_go_on(number, tmp_path):
    pixels = np.tile(picture(3, (1024, 1024), 1, "noise"), (12, 2, 1))
    image, output = save(tmp_path / "in.tif", pixels, tile=(512, 512)), tmp_path / "out.tif"
    arguments = "segment", image, output, "--frame", 5, "--threshold", 5, "--max-clusters", 8
    with subprocess.Popen(command(*arguments), stderr=subprocess.PIPE, text=True) as process:
        while not any(tmp_path.glob("*-work/job-*/image/bands-*/0")):
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(number)
        assert "run the same command again" in process.stderr.read().splitlines()[-1]
    assert process.returncode == 128 + number
    assert not output.exists()
    resumed = run_process(*arguments)
    whole = ss.segment(pixels, method=ss.IC(frame=5, threshold=5, max_clusters=8))
    assert resumed["classes"] == whole.as_json()["classes"]
    assert sorted(os.listdir(tmp_path)) == ["in.tif", "out.tif"]
