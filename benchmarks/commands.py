"""Timing a whole command in a process of its own, with its peak memory."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from panelgrove.study import load_study


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float


def cost(module: str, *arguments: object, variables: dict[str, str] | None = None) -> Cost:
    """Run `python -m module` to its end."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        env=os.environ | (variables or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(output)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - start, peak / 1e9)


def cold_run(study_file: Path, out: Path) -> Cost:
    shutil.rmtree(out, ignore_errors=True)
    return cost("panelgrove", "run", study_file, "--out", out)


def variant(study_file: Path, folder: Path, **sections: object) -> Path:
    """A copy of a study in `folder` that reads the same data, with these sections replaced."""
    settings = load_study(study_file).model_dump(mode="json", exclude_defaults=True)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.yaml").write_text(yaml.safe_dump(settings | sections))
    return folder / "study.yaml"
