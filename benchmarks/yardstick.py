"""LightGBM as researchers run it, untuned, and a study's stages built in a scratch folder."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from commands import variant

from panelgrove.assets.graph import study_graph
from panelgrove.cache.location import Location
from panelgrove.cache.pool import Pool
from panelgrove.cache.runner import Runner

LIGHTGBM: dict[str, Any] = {
    "n_estimators": 200,
    "learning_rate": 0.05,
    "num_leaves": 31,
    "min_child_samples": 500,
    "colsample_bytree": 0.5,
    "subsample": 0.5,
    "subsample_freq": 1,
    "reg_lambda": 100,
    "max_bin": 31,
}
YARDSTICK = {"name": "LightGBM", "class": "lightgbm.LGBMRegressor", "params": LIGHTGBM}
YARDSTICK_LABEL = "normal_scores"


@contextmanager
def scratch_runner(study_file: Path, **sections: object) -> Iterator[Runner]:
    """Builds a copy of the study with these sections replaced. The holdout stays sealed."""
    with TemporaryDirectory() as folder:
        location = Location.of(variant(study_file, Path(folder), **sections), None)
        study = location.load()
        with (
            location.locked(),
            closing(Pool(study.compute)) as pool,
            Runner(study, study_graph(study), location, pool) as runner,
        ):
            yield runner
