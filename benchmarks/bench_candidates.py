"""Sorts, alphas and Fama-MacBeth for every feature, against pandas and against tidyfinance.

python benchmarks/bench_candidates.py STUDY

Every side starts from the same frame, ranks it, and is given the same controls and factors.
"""

import argparse
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
import statsmodels.api as sm
from harness import heading, load_market, report, timed

from panelgrove.evaluation import triage
from panelgrove.evaluation.alphas import regress
from panelgrove.evaluation.trading.fama_macbeth import fama_macbeth_slopes
from panelgrove.evaluation.trading.sorts import FirmShares, sort_spreads
from panelgrove.numerics.inference import firm_mean_test
from panelgrove.panel.panel import Panel

Controls = dict[str, list[str]]
GROUPS, MIN_OBS, TARGET = 5, 30, 20
KEYS = {"label": "label", "date": "timestamp", "entity": "symbol"}


def ours(frame: pl.DataFrame, controls: Controls, factors: np.ndarray) -> np.ndarray:
    """Each feature's two alphas and mean slope. Like a study, it computes their firm terms too."""
    panel = Panel(frame, features=list(controls), **KEYS).select(names := list(controls))
    ranks, blank = panel.ranks, FirmShares.of(panel, panel.dates)
    sorted_, regressed = blank.blank(len(names)), blank.blank(len(names))
    spreads = sort_spreads(panel, ranks, np.ones(frame.height), GROUPS, MIN_OBS, sorted_)
    alphas = [regress(spreads, x, 1, sorted_.firm_se()).estimate for x in (factors[:, :1], factors)]
    regressions = [[names.index(n) for n in (name, *controls[name])] for name in names]
    slopes = fama_macbeth_slopes(panel, regressions, MIN_OBS, regressed)
    tests = map(firm_mean_test, slopes.T, [1] * len(names), regressed.firm_se())
    return np.column_stack([*(fit[:, 0] for fit in alphas), [test.mean for test in tests]])


def alphas_of(spread: np.ndarray, factors: np.ndarray) -> list[float]:
    fits = (sm.OLS(spread, sm.add_constant(x), missing="drop") for x in (factors[:, :1], factors))
    return [fit.fit(cov_type="HAC", cov_kwds={"maxlags": 6}).params[0] for fit in fits]


def with_pandas(frame: pl.DataFrame, controls: Controls, factors: np.ndarray) -> np.ndarray:
    data, rows = frame.to_pandas(), []
    by_date = data.groupby("timestamp")
    ranks = by_date[list(controls)].rank()
    counts = by_date[list(controls)].transform("count")
    scaled = ((ranks - 0.5) / counts - 0.5).fillna(0).assign(constant=1.0, label=data["label"])
    dates = [date.dropna(subset="label") for _, date in scaled.groupby(data["timestamp"])]
    for name, against in controls.items():
        group = (ranks[name] - 1) * GROUPS // counts[name]
        means = data["label"].fillna(0).groupby([data["timestamp"], group]).mean().unstack()
        spread = (means.iloc[:, -1] - means.iloc[:, 0]).reindex(list(by_date.groups))
        terms = [name, *against, "constant"]
        slopes = [sm.OLS(d["label"].to_numpy(), d[terms].to_numpy()).fit().params[0] for d in dates]
        mean = sm.OLS(slopes, np.ones(len(slopes))).fit(cov_type="HAC", cov_kwds={"maxlags": 6})
        rows.append([*alphas_of(spread.to_numpy(), factors), mean.params[0]])
    return np.array(rows)


def with_tidyfinance(frame: pl.DataFrame, controls: Controls, factors: np.ndarray) -> None:
    """Its regressions, with the sorts left to Polars, which is quicker than its own sorting."""
    import tidyfinance

    column = {name: f"x{number}" for number, name in enumerate(controls)}
    values = {as_: pl.col(name).fill_nan(None) for name, as_ in column.items()}
    shares = {as_: ((v.rank() - 0.5) / v.count()).over("timestamp") for as_, v in values.items()}
    data = frame.select("label", date="timestamp", **shares).drop_nulls("label")
    filled = data.with_columns(pl.col(list(values)).fill_null(0.5) - 0.5)
    for name, against in controls.items():
        share, label = pl.col(column[name]), pl.col("label")
        top, bottom = label.filter(share >= 1 - 1 / GROUPS), label.filter(share < 1 / GROUPS)
        spread = data.group_by("date").agg(top.mean() - bottom.mean()).sort("date")["label"]
        alphas_of(spread.to_numpy(), factors)
        terms = [column[one] for one in (name, *against)]
        model = f"label ~ {' + '.join(terms)}"
        tidyfinance.estimate_fama_macbeth(filled.select("date", "label", *terms), model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    market = load_market(parser.parse_args().study)
    frame = market.panel
    named = triage(frame, features=market.features, **KEYS).tradability
    controls = {
        name: others.split(", ") if others else []
        for name, others in named.select("feature", "fama_macbeth_controls").iter_rows()
    }
    factors = np.random.default_rng(0).normal(0.005, 0.04, (frame["timestamp"].n_unique(), 5))
    runs = [timed(ours, frame, controls, factors) for _ in range(4)]
    seconds, found = min(run.cpu for run in runs), runs[0].result
    heading("work", "peer, CPU seconds", "panelgrove", "ratio", "target")
    _, taken, expected = timed(with_pandas, frame, controls, factors)
    report("pandas with statsmodels", seconds, taken, TARGET)
    if find_spec("tidyfinance"):
        taken = timed(with_tidyfinance, frame, controls, factors).cpu
        report("tidyfinance", seconds, taken, TARGET)
    print(f"The median difference from pandas is {np.nanmedian(np.abs(found - expected)):.1e}.")


if __name__ == "__main__":
    main()
