"""An awkward panel, and slow, plain versions of the evaluation's statistics."""

from datetime import date

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal
from scipy.stats import rankdata, spearmanr

from panelgrove.evaluation import triage
from panelgrove.evaluation.trading.blocks import trading_statistics, with_rates
from panelgrove.evaluation.trading.legs import cost_rates
from panelgrove.panel.fold import Fold
from panelgrove.panel.panel import Panel
from panelgrove.portfolio import ProportionalCosts
from panelgrove.study.triage import TriageSettings

FEATURES = ["copy", "dummy", "flat", "gappy", "macro", "negative", "signal", "sparse", "tied"]
KEYS = {"label": "label", "date": "timestamp", "entity": "symbol"}


def month_ends(count):
    first = pl.date_range(date(2000, 1, 1), date(2099, 1, 1), "1mo", eager=True)
    return first.head(count).dt.month_end()


def grid(months, firms, **columns):
    """A full panel from (months, firms) arrays."""
    month, firm = np.indices((months, firms)).reshape(2, -1)
    keys = {
        "timestamp": month_ends(months).gather(month),
        "symbol": [f"F{number:03d}" for number in firm],
        "period": month,
    }
    values = {name: np.broadcast_to(v, (months, firms)).ravel() for name, v in columns.items()}
    return pl.DataFrame(keys | values, nan_to_null=True)


def awkward_panel(months=40, firms=90, seed=0):
    """Ties, gaps, constant and thin dates, a skipped month, and firms that come and go."""
    rng = np.random.default_rng(seed)

    def noise():
        return rng.normal(size=(months, firms))

    def holes(values, share):
        return np.where(rng.random(values.shape) < share, np.nan, values)

    signal, negative = noise() + rng.normal(size=firms), noise()
    label = (0.01 * signal - 0.015 * negative + 0.1 * noise()).round(2)
    label[7] = 0.01
    label[9] = np.nan
    flat = noise()
    flat[::4] = 3.0
    panel = grid(
        months,
        firms,
        signal=signal,
        copy=holes(signal + 0.4 * noise(), 0.05),
        negative=negative,
        tied=noise().round(),
        dummy=(noise() > 0.8).astype(float),
        gappy=holes(noise().round(1), 0.2),
        sparse=holes(noise(), 0.45),
        flat=flat,
        macro=rng.normal(size=(months, 1)),
        size=holes(np.exp(noise() + rng.normal(size=firms)), 0.03),
        group=holes(rng.integers(4, size=(1, firms)) * 1.0, 0.1),
        label=holes(label, 0.04),
    )
    month, firm = np.indices((months, firms))
    listed = (month >= firm - 75) & (month < 25 + 3 * firm) & (rng.random(month.shape) > 0.03)
    listed &= (month != 20) & ((month != 12) | (firm < 20))
    return panel.filter(listed.ravel()).with_columns(pl.col("group").cast(pl.String))


def as_panel(frame, features=FEATURES, **arguments):
    return Panel(frame, features=features, frequency="monthly", **(KEYS | arguments))


def make_fold(train, validation):
    """From (first, last) month numbers."""
    days = month_ends(validation[1] + 1).gather([*train, *validation]).to_list()
    return Fold(0, *days, *days)


def trading_block(panel, costs=None, controls=None, **settings):
    """The per-date statistics on trading of a whole panel."""
    rated = with_rates(panel, cost_rates(panel, costs or ProportionalCosts()))
    controls = controls or dict.fromkeys(panel.features, ())
    return trading_statistics(rated, None, controls, panel.dates, TriageSettings(**settings))


def evaluate(panel, features=FEATURES, **options):
    return triage(panel, features=features, **(KEYS | options))


def by_feature(frame):
    return frame.rows_by_key("feature", named=True, unique=True)


def assert_same_tables(found, expected, **tolerance):
    assert found.keys() == expected.keys()
    for name, table in expected.items():
        assert_frame_equal(found[name], table, **(tolerance or {"check_exact": True}))


def close(found, expected, tolerance=1e-12):
    found, expected = np.array(found, dtype=float), np.array(expected, dtype=float)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def dates_of(panel):
    return panel.partition_by("timestamp", maintain_order=True)


def ranks(column):
    return rankdata(np.asarray(column, dtype=float), nan_policy="omit")


def complete(*columns):
    values = np.array([np.asarray(column, dtype=float) for column in columns])
    return values[:, ~np.isnan(values).any(axis=0)]


def plain_ic(feature, label):
    x, y = complete(feature, label)
    return spearmanr(x, y)[0] if len(x) >= 30 and np.ptp(x) and np.ptp(y) else np.nan


def plain_correlation(a, b):
    x, y = complete(a, b)
    return np.corrcoef(x, y)[0, 1] if len(x) >= 30 and np.ptp(x) and np.ptp(y) else np.nan


def plain_groups(column):
    rank = ranks(column)
    return (rank - 1) * 5 // np.count_nonzero(~np.isnan(rank))
