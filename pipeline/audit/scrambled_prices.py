"""A copy of a study's prices in which everything after a cut is different."""

from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from panelgrove.study import Study


def scramble_prices(
    study: Study, cut: date, folder: Path, rng: np.random.Generator
) -> dict[str, Any]:
    """Write the copy into `folder`, and return the study's sections that read it."""
    raise NotImplementedError
