"""The tables on trading: every block's per-date statistics, reduced and tested."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from panelgrove.evaluation.arrays import FeatureGrid, typed_frame
from panelgrove.evaluation.trading.conditional_ic import decay_columns, ic_by_group, ic_firm_se
from panelgrove.evaluation.trading.legs import EX_SMALL, LEGS, WEIGHTINGS
from panelgrove.evaluation.trading.sorts import FirmShares
from panelgrove.numerics.arithmetic import mean_over_first_axis, ratio
from panelgrove.numerics.inference import firm_mean_test
from panelgrove.panel.spec import PanelSpec
from panelgrove.portfolio.performance import sharpe_ratio
from panelgrove.study.triage import TriageSettings

_DECAY_SCHEMA = {
    "feature": pl.String,
    "lag": pl.Int64,
    "ic_mean": pl.Float64,
    "t": pl.Float64,
    "p_value": pl.Float64,
    "n_periods": pl.Int64,
}


class TradingStatistics(NamedTuple):
    """What one block of dates gives to the tables."""

    by_date: pl.DataFrame
    """A row per date and feature."""
    shares: dict[str, FirmShares]
    """For the firm terms of the spreads and slopes."""
    group_ics: list[pl.DataFrame]


def trading_tables(
    blocks: Iterable[TradingStatistics],
    ledger: pl.DataFrame,
    controls: Mapping[str, Sequence[str]],
    spread_rates: pl.Series,
    spec: PanelSpec,
    settings: TriageSettings,
    carried: Sequence[Mapping[str, np.ndarray]],
) -> dict[str, pl.DataFrame]:
    """`tradability`, `ic_decay`, `spread_timeseries` and `ic_by_group`.

    Args:
        blocks: The statistics of each block of dates. They are merged one by one.
        ledger: The sign of its `ic_mean` is the direction in which a feature is traded.
        controls: Each feature's Fama-MacBeth controls.
        spread_rates: The one-way cost of every row.
        spec: That of the panel from which the statistics came.
        settings: A study's `triage` section.
        carried: What `carried_legs` gives, which replaces the blocks' figures of the legs.
    """
    parts, groups, shares = [], [], dict[str, FirmShares]()
    for block in blocks:
        parts.append(block.by_date)
        groups += block.group_ics
        for name, own in block.shares.items():
            shares[name] = shares[name].merged(own) if name in shares else own
    statistics, directed = (_with_spreads(pl.concat(parts), legs) for legs in carried)
    series = FeatureGrid.of(directed)
    decay = _decay(series, ledger, spec.horizon, settings)
    returns = [name + weighting for weighting in WEIGHTINGS for name in ("top", "bottom", "spread")]
    flat_cost = spread_rates[0] if spread_rates.n_unique() == 1 else None
    named = [", ".join(controls[feature]) for feature in series.features]
    return {
        "tradability": _summary(series, ledger, shares, flat_cost, spec, settings).with_columns(
            fama_macbeth_controls=pl.Series(named, dtype=pl.String),
            horizon=pl.lit(spec.horizon, pl.Int64),
            unavailable=pl.lit(_unavailable(spec, has_decay=decay.height > 0), pl.String),
        ),
        "ic_decay": decay,
        "spread_timeseries": statistics.select("feature", "timestamp", "earned", *returns).sort(
            "feature", "timestamp"
        ),
        "ic_by_group": ic_by_group(groups, ledger, spec.horizon),
    }


def _with_spreads(by_date: pl.DataFrame, carried: Mapping[str, np.ndarray]) -> pl.DataFrame:
    """The figures with those that were `carried`, and their spreads. A missing one stays so."""
    return by_date.with_columns(
        pl.when(pl.col(name).is_not_nan()).then(pl.Series(values.ravel())).alias(name)
        for name, values in carried.items()
    ).with_columns(
        (pl.col(f"top{weighting}") - pl.col(f"bottom{weighting}")).alias(f"spread{weighting}")
        for weighting in (*WEIGHTINGS, EX_SMALL)
    )


def _summary(
    series: FeatureGrid,
    ledger: pl.DataFrame,
    shares: Mapping[str, FirmShares],
    flat_cost: float | None,
    spec: PanelSpec,
    settings: TriageSettings,
) -> pl.DataFrame:
    horizon, per_year = spec.horizon, spec.periods_per_year / spec.horizon
    ic = dict(ledger.select("feature", "ic_mean").iter_rows())
    direction = np.sign([ic.get(feature) or np.nan for feature in series.features])
    columns: dict[str, np.ndarray] = {}
    nothing = np.zeros(len(series.features))
    firm_se = {name: own.firm_se() for name, own in shares.items()}
    firm_se["ic_neutral"] = firm_se["ic_no_delay"] = ic_firm_se(series.features, ledger)
    fewer_firms = (1 - settings.small_firms) ** 0.5
    firm_se["ic_ex_small"] = firm_se["ic_neutral"] / fewer_firms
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
    for firms in ("", EX_SMALL):
        turnover = mean_over_first_axis(
            (series[f"turnover_top{firms}"] + series[f"turnover_bottom{firms}"]) / 2
        )
        # Replacing a share of each of two legs takes a sale and a purchase.
        traded, paid = 4 * turnover, mean_over_first_axis(series[f"cost{firms}"])
        cost = ratio(paid, traded)
        if flat_cost is not None:
            # A flat cost is known without a trade, and without the rounding of a sum over firms.
            cost, paid = nothing + flat_cost, traded * flat_cost
        fees = (series[f"borrow_{leg}{firms}"] for leg in LEGS)
        borrow = np.select([direction > 0, direction < 0], list(fees), np.nan)
        if not firms:
            columns["cost"], columns["borrow"] = cost, mean_over_first_axis(borrow)
        columns[f"turnover{firms}"] = turnover
        net = direction * series[f"spread{firms}"] - paid - borrow
        add_tested(f"net_spread{firms}", net)
        columns[f"annual_net_spread{firms}"] = columns[f"net_spread{firms}"] * per_year
    columns["rank_autocorrelation"] = mean_over_first_axis(series["rank_autocorrelation"])
    for name in ("ic_neutral", "ic_ex_small", "ic_no_delay", "fama_macbeth"):
        add_tested(name, series[name])
    periods = np.count_nonzero(~np.isnan(series["spread"]), axis=0)
    schema = {"feature": pl.String, "n_periods": pl.Int64, **dict.fromkeys(columns, pl.Float64)}
    return typed_frame({"feature": series.features, "n_periods": periods, **columns}, schema)


def _decay(
    series: FeatureGrid, ledger: pl.DataFrame, horizon: int, settings: TriageSettings
) -> pl.DataFrame:
    """The table `ic_decay`. Single-period returns do not overlap, whatever the horizon."""
    # Lasting differences weigh more in a long label, by about the root of its horizon.
    firm_se = ic_firm_se(series.features, ledger) / horizon**0.5
    rows = [
        (feature, lag, test.mean, test.t, test.p_value, test.n)
        for lag, name in enumerate(decay_columns(settings), start=1)
        for feature, values, own in zip(series.features, series[name].T, firm_se, strict=True)
        if (test := firm_mean_test(values, 1, own)).n
    ]
    return (
        pl.DataFrame(rows, schema=_DECAY_SCHEMA, orient="row").fill_nan(None).sort("feature", "lag")
    )


def _unavailable(spec: PanelSpec, *, has_decay: bool) -> str | None:
    """Why some columns are null for every feature."""
    reasons = {
        "Turnover, costs, rank autocorrelation and decay follow firms through time, "
        "which needs `panel.entity`.": not spec.has_firms,
        "Decay needs single-period returns, which this label does not give.": (
            spec.has_firms and not has_decay
        ),
        "Value weights and the results without small firms need `panel.size`.": not spec.has_size,
        "The neutral IC needs `panel.size` or `panel.group`.": (
            not (spec.has_size or spec.has_group)
        ),
    }
    return " ".join(reason for reason, applies in reasons.items() if applies) or None
