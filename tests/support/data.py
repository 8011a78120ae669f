"""Small panels and studies for the tests of inputs and of time."""

from datetime import date

import numpy as np
import polars as pl

from panelgrove.inputs import open_panel, read_label
from panelgrove.panel import build_timeline
from panelgrove.study import Study

KEYS = ["timestamp", "symbol"]


def make_study(path="panel.parquet", **sections):
    """A monthly study of `date`, `firm` and a forward `ret`, with `sections` merged in."""
    settings = {
        "panel": {"path": path, "date": "date", "entity": "firm", "frequency": "monthly"},
        "label": {"column": "ret", "timing": "forward"},
        "folds": {"count": 1, "train": 3, "validation": 2},
    }
    for name, section in sections.items():
        settings[name] = settings.get(name, {}) | section
    return Study.model_validate({"holdout": {"start": date(2021, 1, 1)}} | settings)


def month(number):
    """The last day of a month, counted from January 2020 as 0."""
    year, index = divmod(number + 1, 12)
    return date.fromordinal(date(2020 + year, index + 1, 1).toordinal() - 1)


def label_of(values):
    """A label frame from {firm: {month number or date: value}}."""
    rows = [
        (month(when) if isinstance(when, int) else when, firm, value)
        for firm, series in values.items()
        for when, value in series.items()
    ]
    schema = {"timestamp": pl.Date, "symbol": pl.String, "value": pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row")


def keys_of(label):
    return label.select(*KEYS, stated="timestamp")


def random_panel(firms=8, months=30, seed=0):
    """date, firm, two features with holes, me, sector and ret. Firms come and go."""
    rng = np.random.default_rng(seed)
    spans = [(0, months)] + [sorted(rng.choice(months + 1, 2, False)) for _ in range(firms - 1)]
    keys = [(month(m), f"F{firm}") for firm, span in enumerate(spans) for m in range(*span)]
    rows = len(keys)

    def with_holes(values):
        return pl.Series(np.where(rng.random(rows) < 0.1, np.nan, values), nan_to_null=True)

    return pl.DataFrame(keys, schema=["date", "firm"], orient="row").with_columns(
        value=with_holes(rng.normal(size=rows)),
        mom=with_holes(rng.normal(size=rows)),
        me=rng.lognormal(size=rows),
        sector=rng.choice(["energy", "banks"], rows),
        ret=with_holes(rng.normal(0, 0.1, rows)),
    )


def read_panel(study, max_cells=10**6):
    return pl.concat(open_panel(study).blocks(max_cells, study.panel.path.parent))


def timeline_of(study):
    return build_timeline(open_panel(study).keys, read_label(study), study)
