"""The fund's speed and what it earns, on a study with volume.

python benchmarks/bench_fund.py speed STUDY [--skfolio PYTHON] [--cvxportfolio PYTHON]
python benchmarks/bench_fund.py earnings STUDY...

The two peers install clashing builds of cvxpy, so each is named by its own environment's Python.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from cvxpy import SolverError
from harness import heading, report, row, seconds, timed
from yardstick import YARDSTICK, YARDSTICK_LABEL, scratch_runner

import panelgrove as pg
from panelgrove.assets.fund import panel_and_risk
from panelgrove.cache.ranked import StoredPanel
from panelgrove.cache.runner import Runner
from panelgrove.fund.backtesting import fund_tables
from panelgrove.fund.solver import Problem, solve
from panelgrove.live.orders import fund_of
from panelgrove.numerics.parallel import as_worker
from panelgrove.panel.histories import firm_codes
from panelgrove.panel.liquidity import liquidity
from panelgrove.portfolio import Snapshot, simulate
from panelgrove.portfolio.risk import Forecasts, RiskModel
from panelgrove.portfolio.tables import scores_by_model

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.convex import general_solution, objective

PLACEBOS, LIQUID_SHARE = 10, 0.4


@dataclass
class Built:
    """A study's validation rows, with their scores and their risk."""

    runner: Runner
    stored: StoredPanel
    panel: pg.Panel
    scores: dict[str, np.ndarray]
    risk: Forecasts
    costs: pg.MarketCosts

    def table(self, name: str, stage: str = "fund_scores") -> pl.DataFrame:
        return self.runner.require(stage).read(name)


@contextmanager
def built(study_file: Path, **sections: object) -> Iterator[Built]:
    with scratch_runner(study_file, **sections) as runner:
        runner.build_all("fund_scores")
        study, predictions = runner.study, runner.require("panel_trees").read("predictions")
        stored = StoredPanel.of(runner.require("labeled_panel"), study)
        daily = runner.require("daily_returns") if study.prices else None
        panel, risk = panel_and_risk(stored, daily, predictions["timestamp"])
        _, costs = fund_of(study)
        yield Built(runner, stored, panel, scores_by_model(panel, predictions), risk, costs)


@dataclass
class Keeping:
    """A fund that keeps the problems that it solves."""

    fund: pg.Fund
    problems: list[Problem] = field(default_factory=list)

    def weights(self, snapshot: Snapshot) -> np.ndarray:
        self.problems.append(self.fund.within_reach(self.fund.problem(snapshot)[0], snapshot))
        return solve(self.problems[-1]).weights


def speed(study_file: Path, skfolio: str | None, cvxportfolio: str | None) -> None:
    with built(study_file) as b:
        fund, record = pg.Fund(b.costs.capital), b.table("fund_record").filter(model="blend")
        kept = Keeping(fund)

        def backtest(policy: pg.Fund | Keeping = fund) -> None:
            simulate(b.panel, b.scores["blend"], policy, b.costs, risk=b.risk, record=record)

        heading("work, on one thread", "peer, s", "ours, s", "ratio", "target")
        with as_worker():
            backtest(kept)
            ours, solved = seconds(backtest), [timed(_general, p) for p in kept.problems]
            report(
                "A whole backtest; cvxpy, the same problems", ours, sum(s.wall for s in solved), 100
            )
            history = b.stored.load()
            risk = seconds(lambda: [*map(RiskModel().forecasts(history), b.panel.dates)])
        if cvxportfolio:
            report(
                "The same; cvxportfolio", ours, _peer(cvxportfolio, "cvxportfolio", b, kept), 100
            )
        if skfolio:
            report("Risk from the panel; skfolio", risk, _peer(skfolio, "skfolio", b, kept), 10)
        gaps = [
            objective(p, s.result) - objective(p, solve(p).weights)
            for p, s in zip(kept.problems, solved, strict=True)
            if s.result is not None
        ]
        print(f"\ncvxpy solved {len(gaps)} of {len(solved)}, at most {max(gaps):.1g} better.")
    heading("firms", "fund with its risk model, s")
    for firms in (1_000, 10_000):
        frame = pg.simulate_market(firms=firms, months=60).panel
        frame = frame.with_columns(dollar_volume=pl.col("market_cap") * 1e4)
        panel = pg.Panel(
            frame, date="timestamp", entity="symbol", label="next_return", group="sector"
        )
        row(
            firms,
            f"{seconds(lambda p=panel: pg.backtest(p, score='momentum', policy=pg.Fund())):.2f}",
        )


def _general(problem: Problem) -> np.ndarray | None:
    with suppress(SolverError):
        return general_solution(problem)
    return None


def _peer(python: str, name: str, b: Built, kept: Keeping) -> float:
    """The peer's own seconds, on (dates, firms) arrays of the same data."""
    panel = b.stored.load() if name == "skfolio" else b.panel
    symbols, (firm,) = firm_codes(panel.rows["symbol"])
    date = np.repeat(np.arange(len(panel.dates)), np.diff(panel.starts))

    def grid(values: np.ndarray) -> np.ndarray:
        full = np.full((len(panel.dates), len(symbols), *values.shape[1:]), np.nan, np.float32)
        full[date, firm] = values
        return full

    volume, sigma = liquidity(panel.rows)
    columns = {"label": panel.rows["label"].to_numpy(), "volume": volume, "sigma": sigma}
    if name == "skfolio":
        columns["features"] = panel.matrix()
    else:
        sizes = list(zip(kept.problems, np.diff(panel.starts), strict=True))
        for part in ("alpha", "loadings", "specific", "spread"):
            columns[part] = np.concatenate([getattr(p, part)[:size] for p, size in sizes])
    with TemporaryDirectory() as folder:
        file, arrays = Path(folder, "data.npz"), {key: grid(v) for key, v in columns.items()}
        np.savez(file, dates=panel.dates.to_numpy(), scored=len(b.panel.dates), **arrays)
        script = Path(__file__).with_name("fund_peers.py")
        return float(subprocess.check_output([python, script, name, file], text=True).split()[-1])


def earnings(study_file: Path) -> None:
    heading(study_file.stem, "net a year", "net Sharpe", "risk ratio", "costs a year")

    def show(scores: pl.DataFrame, suffix: str = "") -> None:
        for r in scores.fill_null(np.nan).iter_rows(named=True):
            paid, risk = r["annual_gross"] - r["annual_net"], r.get("risk_ratio", np.nan)
            figures = (
                f"{r['annual_net']:.1%}",
                f"{r['sharpe_net']:.2f}",
                f"{risk:.2f}",
                f"{paid:.2%}",
            )
            row(r["model"] + suffix, *figures)

    with built(study_file) as b:
        show(b.table("fund_scores"))
        fund, placebos = (
            pg.Fund(capacity=[]),
            {str(s): _placebo(b.panel, s) for s in range(PLACEBOS)},
        )
        scores = fund_tables(b.panel, placebos, fund, b.costs, b.risk, 0.95)["fund_scores"]
        paid = scores["annual_gross"] - scores["annual_net"]
        row(f"{PLACEBOS} placebos", "", "", "", f"{paid.mean():.2%}, at most {paid.max():.2%}")
    with built(study_file, models=[YARDSTICK], fit_label=YARDSTICK_LABEL) as b:
        name = YARDSTICK["name"]
        show(b.table("fund_scores").filter(model=name), ", in the fund")
        volume = pl.col("volume")
        liquid = b.panel.rows.select(volume >= volume.quantile(1 - LIQUID_SHARE).over("period"))
        score = np.where(liquid.to_series().fill_null(False), b.scores[name], np.nan)
        usual = pg.backtest(b.panel, score=score, speed=0.5, costs=b.costs).scores
        show(usual.with_columns(model=pl.lit(name)), ", the usual way")


def _placebo(panel: pg.Panel, seed: int) -> np.ndarray:
    """Noise that persists within a firm."""
    symbols, (firm,) = firm_codes(panel.rows["symbol"])
    values = np.random.default_rng(seed).normal(size=(len(panel.dates), len(symbols)))
    for date in range(1, len(values)):
        values[date] = 0.9 * values[date - 1] + 0.19**0.5 * values[date]
    return values[np.repeat(np.arange(len(values)), np.diff(panel.starts)), firm]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["speed", "earnings"])
    parser.add_argument("studies", type=Path, nargs="+")
    parser.add_argument("--skfolio")
    parser.add_argument("--cvxportfolio")
    arguments = parser.parse_args()
    for file in arguments.studies:
        if arguments.measure == "speed":
            speed(file, arguments.skfolio, arguments.cvxportfolio)
        else:
            earnings(file)
