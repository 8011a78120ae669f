"""Reading, joining, labelling and sealing a study's files, beside the same steps in pandas."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import Market, compare

from panelgrove.inputs import open_panel, read_label
from panelgrove.inputs.capacity import BLOCK_CELLS
from panelgrove.panel import build_timeline, checks
from panelgrove.study import Study, load_study

KEYS = ["timestamp", "symbol"]


def _ours(study: Study) -> np.ndarray:
    source = open_panel(study)
    label = read_label(study, source=source)
    problems = [
        checks.unique_keys(source.keys, "panel"),
        checks.unique_keys(label, "label"),
        checks.matched_keys(source.keys, label, study),
    ]
    with TemporaryDirectory() as scratch:
        blocks = source.blocks(BLOCK_CELLS, Path(scratch))
        problems += [checks.finite_values(block, "panel") for block in blocks]
    assert not any(problems), problems
    return (
        build_timeline(source.keys, label, study)
        .rows.filter(part="development")["label"]
        .to_numpy()
    )


def _pandas(study: Study) -> np.ndarray:
    panel = pd.read_parquet(study.panel.path)
    if study.label.path is not None:
        panel = panel.merge(pd.read_parquet(study.label.path), on=KEYS, validate="1:1")
    assert not np.isinf(panel.select_dtypes("number")).any(axis=None)
    known = pd.to_datetime(panel["timestamp"]) + pd.offsets.MonthEnd(1)
    development = panel[known < pd.Timestamp(study.holdout.start)].sort_values(KEYS)
    return development[study.label.column].to_numpy(dtype=float)


def run(market: Market) -> None:
    study = load_study(market.study_file)
    np.testing.assert_array_equal(_ours(study), _pandas(study))
    compare("Read, check, label and seal (pandas)", lambda: _ours(study), lambda: _pandas(study), 1)
