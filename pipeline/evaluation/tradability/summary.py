"""Whether each feature could be traded: the per-date statistics, reduced and tested."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from panelgrove.evaluation.arrays import FeatureGrid, typed_frame
from panelgrove.evaluation.tradability.by_date import EX_SMALL, LEGS, WEIGHTINGS, decay_columns
from panelgrove.evaluation.tradability.shares import FirmShares
from panelgrove.numerics.arithmetic import mean_over_first_axis, ratio
from panelgrove.numerics.inference import firm_mean_test
from panelgrove.portfolio.costs import BASIS_POINT
from panelgrove.portfolio.performance import sharpe_ratio
from panelgrove.study import Study

_DECAY_SCHEMA = {
    "feature": pl.String,
    "lag": pl.Int64,
    "ic_mean": pl.Float64,
    "t": pl.Float64,
    "p_value": pl.Float64,
    "n_periods": pl.Int64,
}


def tradability(
    statistics: pl.DataFrame, study: Study, shares: Mapping[str, FirmShares] | None = None
) -> dict[str, pl.DataFrame]:
    """`tradability`, `ic_decay` and `spread_timeseries`, from all `trading_statistics`.

    Args:
        statistics: The `trading_statistics` of every block, stacked.
        study: The study whose `panel`, `label` and `triage` sections apply.
        shares: Those of every block, merged. Without them, the tests of spreads and slopes have
            no firm term.
    """
    statistics = statistics.with_columns(
        (pl.col(f"top{weighting}") - pl.col(f"bottom{weighting}")).alias(f"spread{weighting}")
        for weighting in (*WEIGHTINGS, EX_SMALL)
    )
    series = FeatureGrid.of(statistics)
    decay = _decay(series, study)
    returns = [name + weighting for weighting in WEIGHTINGS for name in ("top", "bottom", "spread")]
    controls = dict(statistics.select("feature", "fama_macbeth_controls").unique().iter_rows())
    return {
        "tradability": _summary(series, study, shares or {}).with_columns(
            fama_macbeth_controls=pl.Series(
                [controls[f] for f in series.features], dtype=pl.String
            ),
            horizon=pl.lit(study.label.horizon, pl.Int64),
            unavailable=pl.lit(_unavailable(study, has_decay=decay.height > 0), pl.String),
        ),
        "ic_decay": decay,
        "spread_timeseries": statistics.select("feature", "timestamp", "earned", *returns).sort(
            "feature", "timestamp"
        ),
    }


def _summary(series: FeatureGrid, study: Study, shares: Mapping[str, FirmShares]) -> pl.DataFrame:
    horizon = study.label.horizon
    per_year = study.panel.periods_per_year / horizon
    direction = mean_over_first_axis(series["direction"])
    columns: dict[str, np.ndarray] = {}
    ic_firm_se, nothing = _ic_firm_se(series), np.zeros(len(series.features))
    firm_se = {name: own.firm_se() for name, own in shares.items()}
    firm_se["ic_neutral"] = ic_firm_se
    fewer_firms = (1 - study.triage.small_firms) ** 0.5
    firm_se["ic_ex_small"] = ic_firm_se / fewer_firms
    firm_se["net_spread"] = firm_se.get("spread", nothing)
    for name in ("spread", "net_spread"):
        firm_se[name + EX_SMALL] = firm_se["net_spread"] / fewer_firms

    def add_tested(name: str, values: np.ndarray) -> None:
        pairs = zip(values.T, firm_se.get(name, nothing), strict=True)
        tests = [firm_mean_test(feature, horizon, own) for feature, own in pairs]
        for suffix, field in (("", "mean"), ("_t", "t"), ("_p", "p_value")):
            columns[name + suffix] = np.array([getattr(test, field) for test in tests])

    for weighting in WEIGHTINGS:
        spread = series[f"spread{weighting}"]
        add_tested(f"spread{weighting}", spread)
        mean = columns[f"spread{weighting}"]
        own = firm_se.get(f"spread{weighting}", nothing)
        columns[f"spread{weighting}_firm_se"] = np.where(np.isnan(mean), np.nan, own)
        columns[f"annual_spread{weighting}"] = mean * per_year
        columns[f"sharpe{weighting}"] = np.array([sharpe_ratio(one, per_year) for one in spread.T])
        for leg in LEGS:
            add_tested(leg + weighting, np.where(np.isnan(spread), np.nan, series[leg + weighting]))
            name = f"turnover_{leg}{weighting}"
            columns[name] = mean_over_first_axis(series[name])
        traded = 2 * (columns[f"turnover_top{weighting}"] + columns[f"turnover_bottom{weighting}"])
        columns[f"break_even_cost{weighting}"] = ratio(direction * mean, traded.round(12))
    add_tested(f"spread{EX_SMALL}", series[f"spread{EX_SMALL}"])
    columns[f"annual_spread{EX_SMALL}"] = columns[f"spread{EX_SMALL}"] * per_year
    columns["cost"] = np.full(len(series.features), study.portfolio.cost_bps * BASIS_POINT)
    for firms in ("", EX_SMALL):
        turnover = mean_over_first_axis(
            (series[f"turnover_top{firms}"] + series[f"turnover_bottom{firms}"]) / 2
        )
        columns[f"turnover{firms}"] = turnover
        # Replacing a share of each of two legs takes a sale and a purchase.
        net = direction * series[f"spread{firms}"] - 4 * turnover * columns["cost"]
        add_tested(f"net_spread{firms}", net)
        columns[f"annual_net_spread{firms}"] = columns[f"net_spread{firms}"] * per_year
    columns["rank_autocorrelation"] = mean_over_first_axis(series["rank_autocorrelation"])
    for name in ("ic_neutral", "ic_ex_small", "fama_macbeth"):
        add_tested(name, series[name])
    periods = np.count_nonzero(~np.isnan(series["spread"]), axis=0)
    schema = {"feature": pl.String, "n_periods": pl.Int64, **dict.fromkeys(columns, pl.Float64)}
    return typed_frame({"feature": series.features, "n_periods": periods, **columns}, schema)


def _ic_firm_se(series: FeatureGrid) -> np.ndarray:
    return np.nan_to_num(series["ic_firm_se"]).max(axis=0, initial=0)


def _decay(series: FeatureGrid, study: Study) -> pl.DataFrame:
    """Single-period returns do not overlap, whatever the label's horizon."""
    # Lasting differences weigh more in a long label, by about the root of its horizon.
    firm_se = _ic_firm_se(series) / study.label.horizon**0.5
    rows = [
        (feature, lag, test.mean, test.t, test.p_value, test.n)
        for lag, name in enumerate(decay_columns(study), start=1)
        for feature, values, own in zip(series.features, series[name].T, firm_se, strict=True)
        if (test := firm_mean_test(values, 1, own)).n
    ]
    return (
        pl.DataFrame(rows, schema=_DECAY_SCHEMA, orient="row").fill_nan(None).sort("feature", "lag")
    )


def _unavailable(study: Study, *, has_decay: bool) -> str | None:
    """Why some columns are null for every feature."""
    panel = study.panel
    reasons = {
        "Turnover, costs, rank autocorrelation and decay follow firms through time, "
        "which needs `panel.entity`.": panel.entity is None,
        "Decay needs single-period returns, which this label does not give.": (
            panel.entity is not None and not has_decay
        ),
        "Value weights and the results without small firms need `panel.size`.": panel.size is None,
        "The neutral IC needs `panel.size` or `panel.group`.": (
            panel.size is None and panel.group is None
        ),
    }
    return " ".join(reason for reason, applies in reasons.items() if applies) or None
