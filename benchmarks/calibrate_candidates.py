"""How often known signals "add", and how often the tests beside the ledger err, on any study.

python benchmarks/calibrate_candidates.py STUDY [--draws 100] [--placebos 400] [--horizons 1 12]

The study needs one Parquet file with a forward label of one period.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from calibrate_placebos import PERSISTENCE, PLACEBOS, compounded, with_placebos
from harness import heading, row

from panelgrove.evaluation import triage
from panelgrove.evaluation.candidates.sorts import Sample
from panelgrove.evaluation.candidates.verdicts import candidate_verdicts
from panelgrove.inputs import open_panel
from panelgrove.panel.keys import feature_column
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import rank_dates
from panelgrove.study import Study, load_study
from panelgrove.study.triage import TriageSettings

PLANTED_IC = 0.04
AT_ONCE = 5
"""Sets of `PLACEBOS` in one evaluation."""


def standard(column: str, scale: str) -> pl.Expr:
    """A column's values or ranks, at unit variance within each date."""
    value = pl.col(column).fill_nan(None)
    value = value.rank() if scale == "ranks" else value
    return ((value - value.mean()) / value.std()).over("period")


def signals(rows: pl.DataFrame, features: list[str], draw: int) -> Iterator[tuple[str, pl.Series]]:
    """Features are taken in turn, and draws alternate between their values and their ranks."""
    rng, scale = np.random.default_rng(draw), ("values", "ranks")[draw // len(features) % 2]
    first = features[draw % len(features)]
    second = rng.choice([name for name in features if name != first])
    a, b = (standard(feature_column(name), scale) for name in (first, second))
    noise = pl.Series(rng.normal(size=rows.height))
    made = {
        "a noisy copy": a + rng.choice([0.25, 0.5, 1]) * noise,
        "a sum of two": a + b,
        "planted": PLANTED_IC * standard("label", "ranks").fill_null(0) + noise,
    }
    yield from ((kind, rows.select(value).to_series()) for kind, value in made.items())


def closest(known: np.ndarray, own: np.ndarray, count: int) -> np.ndarray:
    """By the pooled correlation of scaled ranks, which is quicker than the mean over dates."""
    return np.argsort(-np.abs(known @ own) / np.linalg.norm(known, axis=1))[:count]


def scaled(ranks: np.ndarray, starts: np.ndarray) -> np.ndarray:
    counts = np.add.reduceat(ranks > 0, starts[:-1], axis=-1).repeat(np.diff(starts), axis=-1)
    return np.nan_to_num((ranks - 0.5) / counts.clip(1) - 0.5).astype(np.float32)


def adding(rows: pl.DataFrame, panel: Panel, settings: TriageSettings, draws: int) -> None:
    known, no_leaks = scaled(panel.ranks, panel.starts), pl.DataFrame({"feature": [""], "note": ""})
    adds: dict[str, list[bool]] = {}
    for draw in range(draws):
        for kind, values in signals(rows, list(panel.features), draw):
            own = rank_dates([values], panel.starts)
            near = closest(known, scaled(own[0], panel.starts), settings.closest)
            controls = [panel.features[at] for at in near]
            ranks, levels = np.vstack([own, panel.ranks[near]]), panel.levels[[0, *near]]
            narrow = panel.replace(features=(kind, *controls), ranks=ranks, levels=levels)
            verdict = candidate_verdicts(Sample(narrow, settings), {kind: controls}, no_leaks)
            adds.setdefault(kind, []).append(verdict["adds"].item())
    heading("candidate", "draws", "adds")
    for kind, found in adds.items():
        row(kind, len(found), f"{np.mean(found):.0%}")


def errors(rows: pl.DataFrame, horizon: int, persistence: float, seed: int) -> dict[str, pl.Series]:
    """The p-values of each test of `AT_ONCE` sets of placebos."""
    panel = rows.hstack(
        [
            column.alias(f"{column.name}_{part}")
            for part in range(AT_ONCE)
            for column in with_placebos(rows, persistence, seed * AT_ONCE + part)[PLACEBOS]
        ]
    )
    market = rows.group_by(date=pl.col("timestamp").dt.offset_by("1mo")).agg(
        market=pl.col("single").mean()
    )
    found = triage(
        panel,
        features="placebo_*",
        label="label",
        date="timestamp",
        entity="symbol",
        size="size" if "size" in rows else None,
        horizon=horizon,
        factors=market,
        settings={"bootstrap_draws": 100, "decay_lags": 1},
    )
    tested = ("spread", "spread_vw", "fama_macbeth", "ic_neutral", "ic_ex_small")
    p = {name: found.tradability[f"{name}_p"] for name in tested}
    return p | {
        name: getattr(found, name)["p_value"]
        for name in ("factor_alphas", "ic_by_group", "ic_decay")
    }


def placebos(rows: pl.DataFrame, count: int, horizons: list[int]) -> None:
    rows = rows.select(pl.exclude("^feature:.*$")).with_columns(
        period=pl.col("period") - pl.col("period").min(),
        firm=pl.col("symbol").rank("dense") - 1,
        single="label",
    )
    for horizon in horizons:
        for name, persistence in PERSISTENCE.items():
            seeds = range(-(-count // (AT_ONCE * len(PLACEBOS))))
            found = [errors(compounded(rows, horizon, 120), horizon, persistence, s) for s in seeds]
            rates = {test: (pl.concat(f[test] for f in found) < 0.05).mean() for test in found[0]}
            cells = (f"{test} {rate:.1%}" for test, rate in rates.items() if rate is not None)
            print(f"Horizon {horizon}, {name}: {', '.join(cells)}", flush=True)


def development_panel(study: Study) -> Panel:
    return Panel(
        pl.read_parquet(study.panel.path),
        date=study.panel.date,
        entity=study.panel.entity,
        size=study.panel.size,
        frequency=study.panel.frequency,
        label=study.label.column,
        features=open_panel(study).features,
        holdout_start=study.holdout.start,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--placebos", type=int, default=400)
    parser.add_argument("--horizons", type=int, nargs="+", default=[1, 12])
    arguments = parser.parse_args()
    study = load_study(arguments.study)
    panel = development_panel(study)
    values = {feature_column(name): panel.values(name) for name in panel.features}
    rows = panel.rows.with_columns(**values)
    if arguments.draws:
        adding(rows, panel, study.triage, arguments.draws)
    if arguments.placebos:
        placebos(rows, arguments.placebos, arguments.horizons)


if __name__ == "__main__":
    main()
