"""The parts of a proposed study file that are the same for a panel and for prices."""

import os
from pathlib import Path

import numpy as np
import yaml

MOST_FOLDS = 10
HOLDOUT_SHARE = 0.1
FOLDS_COMMENT = "# In periods. Validation windows step back from the holdout."


def name_line(path: Path) -> str:
    """The study is named after its data."""
    return f"name: {yaml_text(path.name.split('.')[0] or 'study')}"


def folds_and_holdout(
    count: int, train: int | str, validation: int, start: np.datetime64
) -> list[str]:
    return [
        FOLDS_COMMENT,
        f"folds: {{count: {count}, train: {train}, validation: {validation}}}",
        "",
        "# Nothing from this day on is used until `panelgrove holdout`.",
        f"holdout: {{start: {start}}}",
    ]


def relative_path(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:
        # On Windows no relative path leads from one drive to another.
        return path.resolve().as_posix()


def yaml_text(value: str | list[str] | None) -> str:
    """`value` on one line, quoted where YAML would read it as something else."""
    style = None if "".join(value or ()).isprintable() else '"'
    line = yaml.safe_dump(
        [value], default_flow_style=True, default_style=style, allow_unicode=True, width=10**9
    )
    return line.strip()[1:-1]
