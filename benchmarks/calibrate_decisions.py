"""How often the tests of models, groups and comparisons err, on the returns of any study.

python benchmarks/calibrate_decisions.py STUDY [--draws 200] [--only predicts]
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from calibrate_placebos import development_labels
from harness import heading, row
from scipy.signal import lfilter

import panelgrove as pg
from panelgrove.evaluation import ic_test, mean_test, rank_ic
from panelgrove.evaluation.firm_history import firm_history, net_of_history
from panelgrove.models.paired import ic_change
from panelgrove.models.training import transformed_label

KEYS = {"date": "timestamp", "entity": "symbol", "label": "label"}
Errors = Iterator[tuple[str, bool, bool]]
"""A test, and whether it erred without its correction and with it."""


class Placebos:
    """Features that follow an AR(1) of 0.98 within a firm. A draw deals them to other firms."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self.rng = np.random.default_rng(0)
        self.period, self.firm = rows["period"].to_numpy(), rows["firm"].to_numpy()
        shocks = self.rng.standard_normal((self.period.max() + 1, self.firm.max() + 1, 100), "f")
        shocks[1:] *= (1 - 0.98**2) ** 0.5
        self.paths = lfilter([1], [1, -0.98], shocks, axis=0).astype("f")

    def draw(self, count: int) -> np.ndarray:
        dealt = self.rng.permutation(self.paths.shape[1])
        return self.paths[self.period, dealt[self.firm], :count]


def predicts(rows: pl.DataFrame, placebos: Placebos, draws: int) -> Errors:
    """Ridge on 100 placebos, in yearly folds of up to ten years' training. One side of the test."""
    panel = pg.Panel(rows, features=(), **KEYS)
    count = min(10, len(panel.dates) // 12 - 5)
    folds = pg.WalkForward(count, min(120, len(panel.dates) - 12 * count - 2), 12).folds(panel)
    label, dates = np.nan_to_num(transformed_label(panel)).astype("f"), rows["timestamp"]
    history = firm_history(rows, folds)
    for _ in range(draws):
        x, parts = placebos.draw(100), []
        grams = np.stack([part.T @ part for part in np.split(x, panel.starts[1:-1])])
        for fold in folds:
            train = slice(*map(dates.search_sorted, (fold.train_start, fold.val_start)))
            gram = grams[panel.dates.is_between(fold.train_start, fold.train_end).to_numpy()].sum(0)
            slopes = np.linalg.solve(gram + np.diag(0.05 * np.diag(gram)), label[train] @ x[train])
            later = slice(train.stop, dates.search_sorted(fold.val_end, "right"))
            scores = pl.Series("prediction", x[later] @ slopes)
            parts.append(rows[later].with_columns(scores, fold=pl.lit(fold.fold, pl.Int64)))
        predictions = pl.concat(parts)
        alone, net = (
            (test := ic_test(each, "prediction", **KEYS)).mean > 0 and test.p_value < 0.05
            for each in (predictions, net_of_history(predictions, history))
        )
        yield "A model that is fitted on 100 placebos predicts", alone, alone and net


def groups(rows: pl.DataFrame, placebos: Placebos, draws: int) -> Errors:
    """Firms get a random size and one of ten sectors, which they keep."""
    for _ in range(-(-draws // 20)):
        size = pl.Series("size", placebos.rng.random(placebos.firm.max() + 1)[placebos.firm])
        frame = rows.hstack(pl.DataFrame(placebos.draw(20))).with_columns(size)
        frame = frame.with_columns(sector=(pl.col("firm") % 10).cast(pl.String))
        panel = pg.Panel(frame, features="column_*", size="size", group="sector", **KEYS)
        table = pg.triage(panel, settings={"bootstrap_draws": 100}).ic_by_group
        found = table.group_by("feature").agg(pl.col("p_value", "p_holm").min() < 0.05)
        for _, alone, adjusted in found.rows():
            yield "Some group of size or sector is significant", alone, adjusted


def interval(rows: pl.DataFrame, placebos: Placebos, draws: int) -> Errors:
    """A placebo's portfolio has a true return of zero before costs."""
    panel = pg.Panel(rows, features=(), **KEYS)
    for _ in range(draws):
        scores = rows.select("timestamp", "symbol").hstack(pl.DataFrame(placebos.draw(10)))
        long = scores.unpivot(index=["timestamp", "symbol"], variable_name="model")
        table = pg.backtest(panel, score=long.rename({"value": "prediction"}), cost_bps=0).scores
        best = table.sort("sharpe_net").row(-1, named=True)
        misses = not best["annual_low"] < 0 < best["annual_high"]
        yield "The interval of the best of ten portfolios misses", best["p_value"] < 0.05, misses


def compare(rows: pl.DataFrame, placebos: Placebos, draws: int) -> Errors:
    """Two placebos as predictions, of which the second lacks a twentieth of the firms."""
    for draw in range(draws):
        first, second = (rows.with_columns(prediction=each) for each in placebos.draw(2).T)
        second = second.filter(pl.col("firm").hash(draw) % 20 > 0)
        one, other = (
            rank_ic(each, features="prediction", label="label", date="timestamp")["ic"]
            for each in (first, second)
        )
        tests = mean_test(other - one), ic_change(first, second, 1)
        yield "`compare` finds a gap in IC", tests[0].p_value < 0.05, tests[1].p_value < 0.05


def main() -> None:
    tests = {test.__name__: test for test in (predicts, compare, groups, interval)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path, help="a monthly study with a horizon of 1")
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=tests, default=list(tests))
    arguments = parser.parse_args()
    rows = development_labels(arguments.study).sort("timestamp", "symbol")
    heading("error", "draws", "uncorrected", "as reported")
    for name in arguments.only:
        used = rows if name == "predicts" else rows.filter(pl.col("period") < 120)
        names, *errors = zip(*tests[name](used, Placebos(used), arguments.draws), strict=True)
        row(names[0], len(names), *(f"{np.mean(each):.1%}" for each in errors))


if __name__ == "__main__":
    main()
