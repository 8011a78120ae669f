"""Whether each feature could be traded: the per-date statistics, reduced and tested."""

import numpy as np
import polars as pl

from panelgrove.evaluation.arrays import FeatureGrid, typed_frame
from panelgrove.evaluation.inference import mean_test
from panelgrove.evaluation.tradability.by_date import LEGS, WEIGHTINGS, decay_columns
from panelgrove.numerics.arithmetic import mean_over_first_axis, ratio
from panelgrove.portfolio.measures import sharpe_ratio
from panelgrove.study import Study

_DECAY_SCHEMA = {
    "feature": pl.String,
    "lag": pl.Int64,
    "ic_mean": pl.Float64,
    "t": pl.Float64,
    "p_value": pl.Float64,
    "n_periods": pl.Int64,
}


def tradability(statistics: pl.DataFrame, study: Study) -> dict[str, pl.DataFrame]:
    """`tradability`, `ic_decay` and `spread_timeseries`, from all `trading_statistics`.

    Args:
        statistics: The `trading_statistics` of every block, stacked.
        study: The study whose `panel`, `label` and `triage` sections apply.
    """
    statistics = statistics.with_columns(
        (pl.col(f"top{weighting}") - pl.col(f"bottom{weighting}")).alias(f"spread{weighting}")
        for weighting in WEIGHTINGS
    )
    series = FeatureGrid.of(statistics)
    decay = _decay(series, study)
    returns = [name + weighting for weighting in WEIGHTINGS for name in ("top", "bottom", "spread")]
    return {
        "tradability": _summary(series, study).with_columns(
            unavailable=pl.lit(_unavailable(study, has_decay=decay.height > 0), pl.String)
        ),
        "ic_decay": decay,
        "spread_timeseries": statistics.select("feature", "timestamp", "earned", *returns).sort(
            "feature", "timestamp"
        ),
    }


def _summary(series: FeatureGrid, study: Study) -> pl.DataFrame:
    horizon = study.label.horizon
    per_year = study.panel.periods_per_year / horizon
    direction = mean_over_first_axis(series["direction"])
    columns: dict[str, np.ndarray] = {}

    def add_tested(name: str, values: np.ndarray) -> None:
        tests = [mean_test(feature, horizon=horizon) for feature in values.T]
        for suffix, field in (("", "mean"), ("_t", "t"), ("_p", "p_value")):
            columns[name + suffix] = np.array([getattr(test, field) for test in tests])

    for weighting in WEIGHTINGS:
        spread = series[f"spread{weighting}"]
        add_tested(f"spread{weighting}", spread)
        mean = columns[f"spread{weighting}"]
        columns[f"annual_spread{weighting}"] = mean * per_year
        columns[f"sharpe{weighting}"] = np.array([sharpe_ratio(one, per_year) for one in spread.T])
        for leg in LEGS:
            add_tested(leg + weighting, np.where(np.isnan(spread), np.nan, series[leg + weighting]))
            name = f"turnover_{leg}{weighting}"
            columns[name] = mean_over_first_axis(series[name])
        traded = 2 * (columns[f"turnover_top{weighting}"] + columns[f"turnover_bottom{weighting}"])
        columns[f"break_even_cost{weighting}"] = ratio(direction * mean, traded.round(12))
    columns["rank_autocorrelation"] = mean_over_first_axis(series["rank_autocorrelation"])
    for name in ("ic_neutral", "ic_ex_small", "fama_macbeth"):
        add_tested(name, series[name])
    periods = np.count_nonzero(~np.isnan(series["spread"]), axis=0)
    schema = {"feature": pl.String, "n_periods": pl.Int64, **dict.fromkeys(columns, pl.Float64)}
    return typed_frame({"feature": series.features, "n_periods": periods, **columns}, schema)


def _decay(series: FeatureGrid, study: Study) -> pl.DataFrame:
    """Single-period returns do not overlap, whatever the label's horizon."""
    rows = [
        (feature, lag, test.mean, test.t, test.p_value, test.n)
        for lag, name in enumerate(decay_columns(study), start=1)
        for feature, test in zip(series.features, map(mean_test, series[name].T), strict=True)
        if test.n
    ]
    return (
        pl.DataFrame(rows, schema=_DECAY_SCHEMA, orient="row").fill_nan(None).sort("feature", "lag")
    )


def _unavailable(study: Study, *, has_decay: bool) -> str | None:
    """Why some columns are null for every feature."""
    panel = study.panel
    reasons = {
        "Turnover, break-even cost, rank autocorrelation and decay follow firms through time, "
        "which needs `panel.entity`.": panel.entity is None,
        "Decay needs single-period returns, which this label does not give.": (
            panel.entity is not None and not has_decay
        ),
        "Value weights and the IC without small firms need `panel.size`.": panel.size is None,
        "The neutral IC needs `panel.size` or `panel.group`.": (
            panel.size is None and panel.group is None
        ),
    }
    return " ".join(reason for reason, applies in reasons.items() if applies) or None
