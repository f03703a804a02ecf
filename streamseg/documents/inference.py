"""The networks' weights, and onnxruntime, which runs them."""

from __future__ import annotations

import hashlib
import os
import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from streamseg.errors import InputError

SHIPPED = Path(__file__).parent / "weights"
INK_WEIGHTS = Path(__file__).parent / "inks" / "weights.npz"  # A version covers these too.
STROKES, LAYOUT = NETWORKS = "strokes", "layout"
_loading = threading.Lock()


@dataclass(frozen=True)
class Weights:
    """Names a pair of networks. It is small to pickle: each process loads the files for itself."""

    folder: str | None  # None for those in the package
    version: str

    @classmethod
    def find(cls) -> Weights:
        """Those in the folder that STREAMSEG_WEIGHTS names, or else the shipped ones."""
        if folder := os.environ.get("STREAMSEG_WEIGHTS"):
            return cls(os.path.abspath(folder), _version(_read(folder)))
        return _shipped()

    def run(self, network: str, planes: np.ndarray) -> np.ndarray:
        """One call on one thread, so that the result depends on `planes` alone."""
        with _loading:
            session = _sessions(self)[network]
        return session.run(None, {"planes": planes[None]})[0][0]


@cache
def _shipped() -> Weights:
    return Weights(None, _version(_read(None)))


def file_of(folder: Path, network: str) -> Path:
    return folder / f"{network}.onnx"


def _read(folder: str | None) -> list[bytes]:
    try:
        return [file_of(Path(folder or SHIPPED), network).read_bytes() for network in NETWORKS]
    except OSError as error:
        raise InputError(f"cannot read the weights {error.filename}: {error.strerror}") from None


def _version(files: list[bytes]) -> str:
    return hashlib.sha256(b"".join([*files, INK_WEIGHTS.read_bytes()])).hexdigest()[:12]


@lru_cache(maxsize=2)
def _sessions(weights: Weights) -> dict[str, Any]:
    import onnxruntime

    files, place = _read(weights.folder), weights.folder or SHIPPED
    if _version(files) != weights.version:
        raise InputError(f"the weights in {place} are not those that this run began with")
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # An arena would keep, for good, the most that all threads ever held at once.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 3
    try:
        return {
            network: onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
            for network, file in zip(NETWORKS, files, strict=True)
        }
    except Exception as error:  # onnxruntime's own have no common base.
        raise InputError(f"cannot load the weights in {place}: {error}") from None
