"""Seeded test images, and ways to run the product on them."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import tifffile
import zarr

from streamseg.engine.resources import Resources

KINDS = ("blobs", "noise", "flat", "steps", "few levels")


def picture(seed, shape, channels=3, kind="blobs"):
    """8-bit pixels. The last three kinds are full of exact ties."""
    rng = np.random.default_rng(seed)
    size = (*shape, channels)
    if kind == "noise":
        return rng.integers(0, 256, size, np.uint8)
    if kind == "flat":
        return np.full(size, rng.integers(0, 256), np.uint8)
    if kind == "few levels":
        return rng.choice(np.array([0, 40, 80, 255], np.uint8), size)
    cell = int(rng.integers(3, 40))
    cells = rng.integers(0, 6, (shape[0] // cell + 1, shape[1] // cell + 1))
    classes = cells.repeat(cell, 0).repeat(cell, 1)[: shape[0], : shape[1]]
    if kind == "steps":
        return np.repeat(20 * classes[..., None], channels, 2).astype(np.uint8)
    colours = rng.integers(10, 240, (6, channels), np.uint8)
    return colours[classes] + rng.integers(0, 16, size, np.uint8)


def save(path, pixels, **layout):
    """As TIFF or Zarr, by the suffix."""
    if str(path).endswith(".zarr"):
        zarr.create_array(path, data=pixels, **layout)
    else:
        colour = pixels.ndim == 3 and pixels.shape[2] == 3
        planar = "contig" if pixels.ndim == 3 and pixels.shape[2] > 1 else None
        pixels = pixels if planar else pixels.reshape(pixels.shape[:2])
        photometric = "rgb" if colour else "minisblack"
        tifffile.imwrite(path, pixels, photometric=photometric, planarconfig=planar, **layout)
    return path


def force_plan(monkeypatch, **fields):
    """Make every plan take these values, as a huge image or a tight budget would."""
    planned = Resources.plan

    def plan(*arguments):
        fixed = any(getattr(argument, "whole_tiles", False) for argument in arguments)
        if fixed and "tile" in fields:  # No plan has other tiles then, but their order may differ.
            return dataclasses.replace(
                planned(*arguments), **fields | {"tile": (512, 512), "panel": 512}
            )
        return dataclasses.replace(planned(*arguments), **fields)

    monkeypatch.setattr(Resources, "plan", plan)


def command(*arguments):
    return [sys.executable, "-m", "streamseg", *map(str, arguments)]


def run_process(*arguments, **settings):
    """The JSON result of a run in a process of its own."""
    done = subprocess.run(command(*arguments, "--json"), capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def files():
    """Everything below the current folder, to show that a call changed nothing."""
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
