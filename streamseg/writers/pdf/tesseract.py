"""Runs Tesseract on a cleaned page."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from streamseg.engine.job import Job
from streamseg.engine.plan import Demand
from streamseg.engine.runners import stop_if_cancelled
from streamseg.errors import StreamsegError, UsageError, option
from streamseg.geometry import Box, Grid
from streamseg.readers import Header, Metadata, Source
from streamseg.readers.text import hocr
from streamseg.readers.text.words import Word, moved
from streamseg.store.paths import StorePath
from streamseg.writers.framing import CACHE_BYTES, Frame
from streamseg.writers.limits import tesseract_opens
from streamseg.writers.pictures import bands

# Tesseract holds many copies of its image. A sheet larger than a broadsheet is read in windows.
MOST_WHOLE_PIXELS = 80_000_000
WINDOW_SIDE, OVERLAP = 6144, 512
LEAST_DPI, MOST_DPI = 70, 2400  # that Tesseract accepts
POLL_SECONDS = 0.5


def check(languages: str) -> None:
    """`languages` are as Tesseract takes them, such as deu+lat."""
    if not shutil.which("tesseract"):
        raise UsageError(f"{option('ocr')} needs Tesseract: install it, and put it on the PATH")
    installed = [name for name in _run(["--list-langs"]).splitlines()[1:] if name != "osd"]
    for language in languages.split("+"):
        if language not in installed:
            others = ", ".join(installed) or "none"
            raise UsageError(f"Tesseract has no language {language!r}: install it; it has {others}")


def demand(header: Header) -> Demand:
    held = bands.demand(header).idle_bytes // 3  # for one channel
    return Demand(worker_bytes=held + CACHE_BYTES, passes=0)


def read(job: Job, page: Source, languages: str, dpi: float) -> list[Word]:
    shape = page.header.shape
    is_whole = tesseract_opens(shape) and page.header.area <= MOST_WHOLE_PIXELS
    grid = Grid(shape, shape if is_whole else (WINDOW_SIDE, WINDOW_SIDE))
    tasks = (partial(_read_window, job.folder, page, languages, dpi, box) for box in grid.boxes())
    windows: list[list[Word]] = []

    def take(words: list[Word]) -> None:
        windows.append(words)
        job.progress("reading", page.header.area * len(windows) // grid.size, page.header.area)

    with job.tile_pass("reading", page, demand(page.header)) as tile_pass:
        tile_pass.runner.run(tasks, take)
    return [word for words in windows for word in words]


def _read_window(
    folder: StorePath, page: Source, languages: str, dpi: float, box: Box
) -> list[Word]:
    """The words whose middles lie in `box`. A rerun finds them in `folder`."""
    from streamseg.writers.pictures.tiff import write_strips

    name, outer = f"words-{box.top}-{box.left}", box.with_halo(OVERLAP, page.header.shape)
    if (stored := folder.load(name)) is not None:
        return [Word(*word) for word in stored]
    shift = np.array([[1.0, 0, outer.left], [0, 1, outer.top], [0, 0, 1]])
    image = folder / f"{name}.tif"
    write_strips(Frame(outer.shape, shift, 0, page.header.shape).view(page), Metadata(), image.path)
    settings = ["-l", languages, "--dpi", str(round(min(max(dpi, LEAST_DPI), MOST_DPI)))]
    markup = _run([f"{name}.tif", "stdout", *settings, "-c", "tessedit_create_hocr=1"], folder.path)
    found = moved([word for text in hocr.pages([markup]) for word in text.words], shift)
    words = [w for w in found if box.left <= w.x < box.right and box.top <= w.y < box.bottom]
    folder.save(name, words)
    image.remove()
    return words


def _run(arguments: Sequence[str], folder: str | None = None) -> str:
    # Pages already run side by side, and its own threads would only contend.
    settings = os.environ | {"OMP_THREAD_LIMIT": "1"}
    if data := settings.get("TESSDATA_PREFIX"):
        settings["TESSDATA_PREFIX"] = os.path.abspath(data)
    command = [os.path.abspath(shutil.which("tesseract") or "tesseract"), *arguments]
    with subprocess.Popen(
        command,
        cwd=folder,
        env=settings,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        try:
            while process.returncode is None:
                stop_if_cancelled()
                with suppress(subprocess.TimeoutExpired):
                    output, errors = process.communicate(timeout=POLL_SECONDS)
        finally:
            process.kill()
    if process.returncode:
        cause = " ".join(errors.decode(errors="replace").split())[-300:]
        raise StreamsegError(f"Tesseract failed with status {process.returncode}: {cause}")
    return output.decode(errors="replace")
