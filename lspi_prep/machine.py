"""The cores and the memory that this process may use, within the limits of its container or SLURM job.

The libraries that read control groups (joblib, Dask) are slow to import, and miss the limits of a parent group, which
is where SLURM and systemd set them.
"""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

OWN_GROUPS = Path("/proc/self/cgroup")
"""The file in which Linux lists this process's control groups."""
GROUP_ROOT = Path("/sys/fs/cgroup")
"""The folder in which their limits stand."""


class _MemoryFiles(NamedTuple):
    """Where a control group states its limit and its usage, and the keys of its file cache in `memory.stat`."""

    limit: str
    usage: str
    cache: tuple[str, ...]


_MEMORY_FILES = (
    _MemoryFiles("memory.max", "memory.current", ("active_file", "inactive_file")),
    _MemoryFiles("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
)
"""For versions 2 and 1 of control groups."""


def available_cores() -> int:
    """The number of cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else (os.cpu_count() or 1)
    for group in _groups("cpu"):
        quota = _numbers(group / "cpu.max")
        if not quota:
            quota = _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        if len(quota) == 2:  # Without a limit, the first word is `max` or -1.
            cores = min(cores, math.ceil(quota[0] / quota[1]))
    return min(cores, _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE") or cores)


def available_memory() -> int:
    """The bytes of memory that this process may still take."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    rooms = [psutil.virtual_memory().available, *_room_in_groups()]
    job_megabytes = _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * (_slurm("CPUS_ON_NODE") or available_cores())
    if job_megabytes:
        rooms.append(job_megabytes * 2**20 - used.rss)
    if sys.platform == "linux":
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            rooms.append(address_space - used.vms)
    return max(min(rooms), 0)


def _room_in_groups() -> Iterator[int]:
    """The bytes left under each control group's limit. The file cache counts as free, since Linux gives it up."""
    for group in _groups("memory"):
        for files in _MEMORY_FILES:
            limit = _numbers(group / files.limit)
            if limit:
                words = _text(group / "memory.stat").split()
                cache = sum(int(size) for key, size in zip(words[::2], words[1::2], strict=True) if key in files.cache)
                yield limit[0] - sum(_numbers(group / files.usage)) + cache


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control groups for `controller`, and those of all their parents."""
    for line in _text(OWN_GROUPS).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # Version 2 has one tree for all controllers.
            group = Path(name.lstrip("/"))
            yield from (GROUP_ROOT / controllers / folder for folder in (group, *group.parents))


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _numbers(path: Path) -> list[int]:
    return [int(word) for word in _text(path).split() if word.isdecimal()]


def _slurm(name: str) -> int:
    """The number in the environment variable `SLURM_{name}`, or 0."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0
