"""What this process has been granted, and what it has used."""

from __future__ import annotations

import ctypes
import functools
import os
import platform
import sys
import time
from collections.abc import Iterator
from pathlib import Path

DEFAULT_BUDGET = 1_000_000_000


def granted_cpus() -> int:
    from dask.system import CPU_COUNT  # Follows the affinity mask and the cgroup's quota.

    slurm = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return max(1, min(CPU_COUNT, int(slurm))) if slurm.isdigit() else CPU_COUNT


def parse_size(size: str | int) -> int:
    """The bytes in a size such as "512MB" or "2 GiB"."""
    from dask.utils import parse_bytes

    return parse_bytes(size)


def default_budget() -> int:
    return min([DEFAULT_BUDGET, *cgroup_limits(), *slurm_limits()])


def cgroup_limits(
    membership: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")
) -> Iterator[int]:
    """The limits of our cgroup and of every one above it: Slurm and systemd nest them."""
    for line in _text(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            mount, names = root, ["memory.max", "memory.high"]
        elif "memory" in controllers.split(","):
            mount, names = root / "memory", ["memory.limit_in_bytes"]
        else:
            continue
        inner = Path(group.lstrip("/"))
        for folder in (inner, *inner.parents):
            limits = (_text(mount / folder / name) for name in names)
            yield from (int(limit) for limit in limits if limit.isdigit())


def slurm_limits() -> Iterator[int]:
    def number(name: str) -> int:
        value = os.environ.get(f"SLURM_{name}", "")
        return int(value) if value.isdigit() else 0

    cpus = number("CPUS_PER_TASK") or number("CPUS_ON_NODE") or 1
    mebibytes = (number("MEM_PER_NODE"), number("MEM_PER_CPU") * cpus)
    return (limit << 20 for limit in mebibytes if limit)


def peak_memory() -> int | None:
    """The most bytes that this process has had resident, where the system tells."""
    for line in _text(Path("/proc/self/status")).splitlines():
        if line.startswith("VmHWM:"):  # Unlike ru_maxrss, this is not inherited.
            return int(line.split()[1]) * 1024
    if sys.platform == "win32":
        import psutil

        return int(psutil.Process().memory_info().peak_wset)
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return None


@functools.cache
def tame_allocator() -> None:
    """Make resident memory follow live memory.

    glibc otherwise keeps an arena of freed blocks for each thread, and moves ever larger arrays
    into them. Tiles are reused from one heap; anything larger goes straight back to the system.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(arena_max, 1)
        mallopt(mmap_threshold, 4 << 20)
        mallopt(trim_threshold, 16 << 20)


def release_freed_memory() -> None:
    """Hand freed tiles back to the system, so that the next pass starts from its own plan."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def release_freed_memory_at_times() -> None:
    """For a long pass whose arrays differ in size from tile to tile, and so leave holes."""
    _release_in_second(int(time.monotonic()))


@functools.lru_cache(maxsize=1)
def _release_in_second(second: int) -> None:
    release_freed_memory()


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
