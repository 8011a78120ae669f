"""Timing a whole command in a process of its own, with its peak memory."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from threading import Event

import psutil
import yaml

from panelgrove.study import load_study

SAMPLE_SECONDS = 0.025
SAMPLES_PER_SEARCH = 10


@dataclass(frozen=True)
class Cost:
    """Of a command with all the processes that it started."""

    seconds: float
    gigabytes: float
    """The peak of their resident memory. What they share counts once for each."""
    cpu_seconds: float


def cost(module: str, *arguments: object, variables: dict[str, str] | None = None) -> Cost:
    """Run `python -m module` to its end."""
    start, done = time.perf_counter(), Event()
    process = psutil.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        env=os.environ | (variables or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    with ThreadPoolExecutor(1) as watcher:
        watched = watcher.submit(_watch, process, done)
        output = process.communicate()[0]
        seconds = time.perf_counter() - start
        done.set()
    if process.returncode != 0:
        raise RuntimeError(output)
    return Cost(seconds, *watched.result())


def _watch(root: psutil.Process, done: Event) -> tuple[float, float]:
    peak, cpu, family = 0, {}, [root]
    for sample in count():
        if done.wait(SAMPLE_SECONDS):
            break
        resident = 0
        with suppress(psutil.Error):
            if sample % SAMPLES_PER_SEARCH == 0:
                family = [root, *root.children(recursive=True)]
        for process in family:
            with suppress(psutil.Error):
                resident += process.memory_info().rss
                cpu[process.pid] = sum(process.cpu_times()[:2])
        peak = max(peak, resident)
    return peak / 1e9, sum(cpu.values())


def cold_run(study_file: Path, out: Path) -> Cost:
    shutil.rmtree(out, ignore_errors=True)
    return cost("panelgrove", "run", study_file, "--out", out)


def variant(study_file: Path, folder: Path, **sections: object) -> Path:
    """A copy of a study in `folder` that reads the same data, with these sections replaced."""
    settings = load_study(study_file).model_dump(mode="json", exclude_defaults=True)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.yaml").write_text(yaml.safe_dump(settings | sections))
    return folder / "study.yaml"
