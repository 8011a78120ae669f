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


def priced_panel(firms=100, periods=90, step="1mo", seed=0, signal=0.0, reversal=0.0, lasting=0.0):
    """date, firm, ret (the period's own), price and me, and features that are known by then.

    `signal` is the weight of a fresh predictor in the next return, `reversal` that of the last
    return, and `lasting` that of a firm's own mean, all in units of the noise.
    """
    rng = np.random.default_rng(seed)
    fresh, earned = rng.normal(size=(periods, firms)), rng.standard_t(4, (periods, firms)) / 1.4
    quality = rng.normal(size=firms)
    for t in range(1, periods):
        earned[t] += signal * fresh[t - 1] - reversal * earned[t - 1] + lasting * quality
    price = np.exp(np.cumsum(0.05 * earned, axis=0))
    dates = pl.date_range(date(2000, 1, 31), date(2030, 1, 1), step, eager=True).head(periods)
    columns = {"fresh": fresh, "price": price, "me": price * rng.lognormal(5, 1.5, firms)}
    return pl.DataFrame(
        {
            "date": dates.gather(np.repeat(np.arange(periods), firms)),
            "firm": np.tile(np.arange(firms), periods),
            "ret": np.expm1(0.05 * earned).ravel(),
            **{name: values.ravel() for name, values in columns.items()},
        }
    ).with_columns(st_rev="ret", mom=earned_over(-6, 0))


def earned_over(start, end):
    """The return of a `priced_panel` from `start` to `end` periods after the row."""
    return (pl.col("price").shift(-end) / pl.col("price").shift(-start) - 1).over("firm")
