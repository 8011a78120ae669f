"""This process's cores and memory, within a container's or Slurm's limits, and its children."""

import atexit
import ctypes
import gc
import math
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

_GROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
_MEGABYTE = 1 << 20


@cache
def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    shares = [limit for limit in _limits("", "cpu.max") if len(limit) == 2]
    quotas, periods = (_limits("cpu", f"cpu.cfs_{name}_us") for name in ("quota", "period"))
    shares += [quota + period for quota, period in zip(quotas, periods, strict=False) if quota]
    granted = [math.ceil(time / period) for time, period in shares]
    return max(1, min([allowed or 1, *granted, *_slurm("CPUS_PER_TASK")]))


def memory() -> int:
    """In bytes."""
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    by_core = [size * count for size in _slurm("MEM_PER_CPU") for count in _slurm("CPUS_ON_NODE")]
    granted = [size * _MEGABYTE for size in (*_slurm("MEM_PER_NODE"), *by_core)]
    return min([psutil.virtual_memory().total, *(n for limit in limits for n in limit), *granted])


def collect_seldom() -> None:
    """Set the garbage collector for a process that exists to run a study.

    Scanning the libraries' objects for cycles, on loading and at exit, would cost seconds.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def release_memory() -> None:
    """Give freed memory back to the system, since glibc keeps it for the thread that freed it."""
    gc.collect()
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def kill(processes: Collection[psutil.Process]) -> None:
    """End them at once, and wait until they are gone."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=2)


def _slurm(name: str) -> list[int]:
    """Zero asks Slurm for all that the node has."""
    value = os.environ.get(f"SLURM_{name}", "")
    return [int(value)] if value.isdigit() and int(value) else []


def _limits(controller: str, name: str) -> Iterator[list[int]]:
    """The numbers in a control group's file, for this process's group and each above it.

    Version 1 of control groups has a tree for each controller, and version 2 one without a name.
    """
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(group.lstrip("/"))
                files = (_GROUPS / controller / folder / name for folder in (own, *own.parents))
                for file in filter(Path.exists, files):
                    yield [int(word) for word in file.read_text().split() if word.isdigit()]
