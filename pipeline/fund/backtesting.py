"""What a fund would have earned on each model's scores, at its own size and at others."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from html import escape
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.fund.attribution import COSTS, attribution, row_weights
from panelgrove.fund.policy import Fund
from panelgrove.numerics.parallel import single_threaded_blas, thread_map
from panelgrove.panel.panel import Panel
from panelgrove.portfolio.costs import CostModel, MarketCosts
from panelgrove.portfolio.performance import overall
from panelgrove.portfolio.policies import Snapshot
from panelgrove.portfolio.risk import Forecasts, RiskModel
from panelgrove.portfolio.simulator import Simulation, simulate
from panelgrove.portfolio.skill import RECORD, score_record
from panelgrove.portfolio.tables import floats, scores_by_model, stacked

if TYPE_CHECKING:
    from panelgrove import Chart

_PRIOR_BIAS, _PRIOR_PERIODS = 1.1, 12
"""The prior of the risk forecasts' bias. An optimiser finds what a risk model leaves out."""
_FIRMS_FOR_THREADS = 3000
"""With fewer firms on a date, parallel backtests only wait on one another for the interpreter."""

_DATED = {"model": pl.String, "timestamp": pl.Date}
SCHEMAS: dict[str, dict[str, Any]] = {
    "fund_scores": {
        "model": pl.String,
        **floats("capital", "annual_gross", "annual_net", "sharpe_gross", "sharpe_net"),
        **floats("annual_active", "information_ratio", "t", "p_value", "p_holm"),
        **floats("annual_low", "annual_high", "confidence", "max_drawdown", "capacity"),
        **floats(*(f"annual_{cost}" for cost in COSTS), "traded", "leverage"),
        **floats("volatility", "risk_ratio"),
        **dict.fromkeys(("n_periods", "missing_labels", "limits_broken"), pl.Int64),
        **dict.fromkeys(("basis", "unavailable"), pl.String),
    },
    "fund_returns": {
        **_DATED,
        "earned": pl.Date,
        **floats("gross", *COSTS, "net", "benchmark", "active", "traded", "leverage"),
        **floats("forecast_volatility", "model_volatility", "assumed_ic"),
        **dict.fromkeys(("n_long", "n_short", "missing_labels"), pl.Int64),
        "limits_broken": pl.String,
    },
    "fund_weights": {**_DATED, "decision_time": pl.Date, "symbol": pl.String, "weight": pl.Float64},
    "fund_capacity": {
        "model": pl.String,
        **floats("capital", "annual_gross", "annual_net", "sharpe_net", "annual_active"),
        **floats("information_ratio", "traded", "leverage"),
    },
    "fund_attribution": {**_DATED, "source": pl.String, "contribution": pl.Float64},
    "fund_record": {"model": pl.String, **RECORD},
}


@dataclass
class _Logged:
    """A fund, with a note of each decision's assumed IC and of the limits that gave way."""

    fund: Fund
    strict: bool
    notes: list[tuple[Any, ...]] = field(default_factory=list)

    def weights(self, snapshot: Snapshot) -> np.ndarray:
        weights, broken = self.fund.decide(snapshot, self.strict)
        self.notes.append((snapshot.skill(), "; ".join(broken) or None))
        return weights


@dataclass(frozen=True)
class _Benchmark:
    fund: Fund

    def weights(self, snapshot: Snapshot) -> np.ndarray:
        return self.fund.benchmark_weights(snapshot)


def fund_tables(
    panel: Panel,
    scores: Mapping[str, np.ndarray],
    fund: Fund,
    costs: CostModel,
    risk: Forecasts,
    confidence: float,
    earlier: Mapping[str, pl.DataFrame] | None = None,
) -> dict[str, pl.DataFrame]:
    """The tables of `SCHEMAS`.

    Args:
        panel: The rows that were scored, with their volume.
        scores: For each model, a score for each row, or NaN.
        fund: The policy.
        costs: What trading costs. `MarketCosts` are given each size's capital.
        risk: The forecasts for the panel's dates.
        confidence: The level of the interval of the annual return.
        earlier: `fund_record` and `fund_returns` of the same models over earlier dates.
    """
    if not panel.spec.has_firms:
        raise InputError("A fund holds firms through time. Name their column as the `entity`.")
    capital = fund.capital_at(getattr(costs, "per_dollar", 1))
    sizes = sorted({capital, *(capital * multiple for multiple in fund.capacity)})

    def before(table: str, model: str) -> pl.DataFrame:
        rows = (earlier or {}).get(table, pl.DataFrame(schema=SCHEMAS[table]))
        return rows.filter(model=model).drop("model")

    def record(model: str) -> pl.DataFrame:
        return pl.concat([before("fund_record", model), score_record(panel, scores[model], risk)])

    def run(task: tuple[str, float]) -> Simulation:
        model, size = task
        paid = replace(costs, capital=size) if isinstance(costs, MarketCosts) else costs
        policy = _Logged(fund.model_copy(update={"capital": size}), strict=size == capital)
        result = simulate(panel, scores[model], policy, paid, risk=risk, record=records[model])
        notes = {"assumed_ic": pl.Float64, "limits_broken": pl.String}
        index = benchmarks[model].returns["gross"] if benchmarks else pl.lit(None, pl.Float64)
        returns = result.returns.hstack(pl.DataFrame(policy.notes, notes, orient="row"))
        returns = returns.with_columns(benchmark=index)
        active = pl.col("net") - pl.col("benchmark").fill_null(0)
        return replace(result, returns=returns.with_columns(active=active))

    scored = np.any([~np.isnan(own) for own in scores.values()], axis=0)
    thread_map(risk, panel.rows["timestamp"].filter(scored).unique() if scores else ())
    records = dict(zip(scores, thread_map(record, scores), strict=True))
    tracked = scores.items() if fund.style == "long_only" else ()
    benchmarks = {model: simulate(panel, own, _Benchmark(fund), costs) for model, own in tracked}
    tasks = [(model, size) for model in scores for size in sizes]
    at_once = 1 if len(panel) < _FIRMS_FOR_THREADS * len(panel.dates) else None
    runs = dict(zip(tasks, thread_map(run, tasks, at_once=at_once), strict=True))
    own = {model: runs[model, capital] for model in scores}
    with single_threaded_blas():
        sources = attribution(panel, own, risk) if own else {}
    found: dict[str, dict[str, Any]] = {}
    for model, result in own.items():
        curve = [
            _summary(runs[model, size], fund, confidence) | {"capital": size} for size in sizes
        ]
        modelled = _model_volatility(panel, result, benchmarks.get(model), risk)
        returns = _with_forecasts(result, modelled, before("fund_returns", model))
        found[model] = {
            "fund_scores": [
                curve[sizes.index(capital)]
                | _risk_test(returns, result)
                | {"capacity": _capacity(curve)}
            ],
            "fund_returns": returns,
            "fund_weights": result.positions.filter(pl.col("weight") != 0),
            "fund_capacity": curve,
            "fund_attribution": sources[model],
            "fund_record": records[model],
        }
    return stacked(found, SCHEMAS)


def earlier_record(panel: Panel, predictions: pl.DataFrame, risk: Forecasts) -> pl.DataFrame:
    """`fund_record` of predictions that were not traded."""
    with single_threaded_blas():
        records = [
            score_record(panel, scores, risk).select(pl.lit(model).alias("model"), pl.all())
            for model, scores in scores_by_model(panel, predictions).items()
        ]
    return pl.concat(records)


def _summary(run: Simulation, fund: Fund, confidence: float) -> dict[str, Any]:
    """A run's annual figures. A long-only fund is tested on its return over its benchmark."""
    rows, long_only = run.returns.drop_nulls("gross"), fund.style == "long_only"
    summary: dict[str, Any] = overall(run, "active" if long_only else "net", confidence)
    over = replace(run, returns=run.returns.with_columns(net="active"))
    relative = overall(over, "net", confidence) if long_only else summary
    means = rows.select(pl.col(*COSTS, "leverage").mean()).fill_null(np.nan).row(0, named=True)
    return summary | {
        "annual_active": relative["annual_net"],
        "information_ratio": relative["sharpe_net"],
        "leverage": means["leverage"],
        "limits_broken": run.returns["limits_broken"].count(),
        **{f"annual_{cost}": means[cost] * run.sleeves.per_year for cost in COSTS},
    }


def _capacity(curve: list[dict[str, Any]]) -> float | None:
    """The capital at which the information ratio is half that of the smallest size, if the curve
    reaches it. Between two sizes it is interpolated in the log of the capital."""
    sizes, ratios = (
        np.array([each[key] for each in curve]) for key in ("capital", "information_ratio")
    )
    if not ratios[0] > 0 or not (below := np.flatnonzero(ratios <= ratios[0] / 2)).size:
        return None
    pair = [below[0], below[0] - 1]
    return float(np.exp(np.interp(ratios[0] / 2, ratios[pair], np.log(sizes[pair]))))


_GROSS_ACTIVE = pl.col("gross") - pl.col("benchmark").fill_null(0)


def _model_volatility(
    panel: Panel, run: Simulation, benchmark: Simulation | None, risk: Forecasts
) -> np.ndarray:
    """The risk model's deviation of each row of the run's returns."""
    weights = row_weights(panel, run) - (0 if benchmark is None else row_weights(panel, benchmark))
    books = dict(zip(panel.dates, np.split(weights, panel.starts[1:-1]), strict=True))
    with single_threaded_blas():
        found = np.array([risk(day).volatility(books[day]) for day in run.returns["timestamp"]])
    return found / run.sleeves.count**0.5 if run.sleeves.marked else found


def _with_forecasts(run: Simulation, modelled: np.ndarray, earlier: pl.DataFrame) -> pl.DataFrame:
    """`forecast_volatility`: the risk model's, times its own bias in the returns known by then."""
    returns = run.returns.with_columns(model_volatility=modelled)
    error = (_GROSS_ACTIVE / pl.col("model_volatility")).alias("error")
    past = pl.concat(rows.select("earned", error) for rows in (earlier, returns))
    past, errors = past.filter(pl.col("error").is_finite()), pl.col("error").clip(-5, 5)
    count = errors.cum_count()
    squares = (errors**2).cum_sum() - errors.cum_sum() ** 2 / count
    bias = ((squares + _PRIOR_PERIODS * _PRIOR_BIAS**2) / (count - 1 + _PRIOR_PERIODS)).sqrt()
    known = past.select(decision_time="earned", bias=bias)
    times = run.dates.join_asof(known, on="decision_time", check_sortedness=False)
    return returns.with_columns(
        forecast_volatility=pl.col("model_volatility") * times["bias"].fill_null(_PRIOR_BIAS)
    )


def _risk_test(returns: pl.DataFrame, run: Simulation) -> dict[str, Any]:
    held = returns.filter(pl.col("gross").is_not_null(), pl.col("forecast_volatility") > 0)
    yearly = (run.sleeves.per_year * run.sleeves.overlap) ** 0.5
    forecast = (pl.col("forecast_volatility") ** 2).mean().sqrt()
    figures = held.select(
        volatility=_GROSS_ACTIVE.std() * yearly, risk_ratio=_GROSS_ACTIVE.std() / forecast
    )
    return figures.row(0, named=True)


@dataclass(frozen=True, repr=False)
class FundBacktest:
    """The tables of a fund's backtest, as Polars frames. They are a study's `fund_` tables."""

    scores: pl.DataFrame
    returns: pl.DataFrame
    weights: pl.DataFrame
    capacity: pl.DataFrame
    attribution: pl.DataFrame
    record: pl.DataFrame

    @classmethod
    def of(
        cls,
        fund: Fund,
        panel: Panel,
        scores: Mapping[str, np.ndarray],
        costs: CostModel | None,
        confidence: float,
    ) -> Self:
        if fund.benchmark is not None:
            panel = panel.replace(
                rows=panel.rows.with_columns(benchmark=panel.values(fund.benchmark))
            )
        with single_threaded_blas():
            risk = RiskModel().forecasts(panel)
        tables = fund_tables(panel, scores, fund, costs or MarketCosts(), risk, confidence)
        return cls(**{name.removeprefix("fund_"): table for name, table in tables.items()})

    def plot(self, name: str = "fund_value", **options: Any) -> "Chart":
        """A chart of the report, by default the fund's value after costs."""
        from panelgrove import chart

        return chart(name, {f"fund_{key}": table for key, table in vars(self).items()}, **options)

    def __repr__(self) -> str:
        rows = self.scores.fill_null(np.nan).iter_rows(named=True)
        shown = (
            f"{r['model']}: {r['annual_net']:+.1%} a year, Sharpe {r['sharpe_net']:.2f}"
            for r in rows
        )
        return f"FundBacktest({'; '.join(shown)})"

    def _repr_html_(self) -> str:
        shown = "model", "capital", "annual_net", "sharpe_net", "t", "leverage", "risk_ratio"
        table = self.scores.select(shown).to_pandas().round(3).to_html(index=False, na_rep="")
        return f"<p>{escape(repr(self))}</p>{table}"
