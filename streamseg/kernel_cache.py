"""Compiled kernels on disk.

numba's own cache notices a change only to a kernel's own file, and shares one index among all of a
kernel's signatures. Here each signature has one file, named by all that decides its code. The file
appears by a rename and carries a checksum, so it is right or it is ignored.
"""

from __future__ import annotations

import functools
import os
import pickle
import shutil
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from xxhash import xxh3_128, xxh3_128_digest

from streamseg.version import IMPORTED_AT

PACKAGE = Path(__file__).parent
CHECKSUM_BYTES = 16


class KernelCache(NullCache):
    """What numba's dispatcher asks before it compiles, and tells afterwards.

    This class and the line that installs it are all that rests on numba's internals. If either
    method fails, the kernel is compiled.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            content = self._path(signature, context.codegen()).read_bytes()
            if xxh3_128_digest(code := content[CHECKSUM_BYTES:]) == content[:CHECKSUM_BYTES]:
                # numba's own cache would import its whole compiler: half a second and 40 MB.
                rtsys.initialize(context)
                return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # A full disk must not fail the job.
            if compiled.library.has_dynamic_globals or _changed_since_import():
                return
            path, code = self._path(signature, compiled.codegen), dumps(compiled._reduce())
            draft = path.with_name(uuid.uuid4().hex)
            try:
                draft.write_bytes(xxh3_128_digest(code) + code)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, signature: Any, codegen: Any) -> Path:
        tools = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        switches = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
        switches = [(name, value) for name, value in switches if name != "NUMBA_CACHE_DIR"]
        key = repr((self._name, tuple(signature), codegen.magic_tuple(), tools, switches))
        return folder() / xxh3_128(key.encode()).hexdigest()


@functools.cache
def folder() -> Path:
    """The first place that can be written to, under a hash of the whole package's source."""
    source = xxh3_128()
    for path in _sources():
        source.update(os.fsencode(path.relative_to(PACKAGE)) + b"\0" + path.read_bytes())
    for place in _places():
        with suppress(OSError):
            (kernels := place / source.hexdigest()).mkdir(parents=True, exist_ok=True)
            if os.access(kernels, os.W_OK):
                if place.is_relative_to(PACKAGE):  # Elsewhere, other installs may need the others.
                    for older in set(place.iterdir()) - {kernels}:
                        shutil.rmtree(older, ignore_errors=True)
                return kernels
    raise OSError("no folder for compiled kernels can be written to")


def _places() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, "streamseg")
    yield PACKAGE / "__pycache__" / "kernels"
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if os.path.isabs(home):
        yield Path(home, "streamseg")
    user = os.getuid() if hasattr(os, "getuid") else 0  # On Windows the folder is the user's own.
    private = Path(tempfile.gettempdir(), f"streamseg-kernels-{user}")
    private.mkdir(mode=0o700, exist_ok=True)
    if private.lstat().st_uid == user:  # Never load code that another user wrote.
        yield private


def _sources() -> list[Path]:
    return sorted(PACKAGE.rglob("*.py"))


def _changed_since_import() -> bool:
    """After an upgrade under a running process, its modules are not the files on the disk."""
    return any(path.stat().st_ctime > IMPORTED_AT for path in _sources())
