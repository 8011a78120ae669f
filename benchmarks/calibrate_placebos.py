"""How often a ledger confirms features that cannot predict, on the returns of any study.

python benchmarks/calibrate_placebos.py STUDY [--panels 200] [--periods 120] [--horizons 1 12]
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from harness import heading, row
from yardstick import scratch_runner

from panelgrove.evaluation import false_discovery, triage
from panelgrove.study import Study, load_study

PLACEBOS = [f"placebo_{number}" for number in range(20)]
PERSISTENCE = {"AR(1) 0.98": 0.98, "fixed": 1.0}


def development_labels(study_file: Path) -> pl.DataFrame:
    """Built in a scratch folder. No sealed row is in it, and nothing is recorded."""
    with scratch_runner(study_file) as runner:
        runner.build_all("labeled_panel")
        columns = ["timestamp", "symbol", "period", "label"]
        rows = runner.require("labeled_panel").read("labeled_panel", columns)
    return rows.with_columns(
        period=pl.col("period") - pl.col("period").min(), firm=pl.col("symbol").rank("dense") - 1
    )


def compounded(rows: pl.DataFrame, span: int, periods: int) -> pl.DataFrame:
    """The first `periods` periods whose label over `span` periods lies within `rows`."""
    period, firm = rows["period"].to_numpy(), rows["firm"].to_numpy()
    growth = np.ones((period.max() + span, firm.max() + 1))
    growth[period, firm] += rows["label"].fill_null(0).to_numpy()
    label = np.prod([growth[period + ahead, firm] for ahead in range(span)], axis=0) - 1
    return rows.with_columns(label=pl.when(pl.col("label").is_not_null()).then(label)).filter(
        pl.col("period") < min(periods, period.max() + 2 - span)
    )


def with_placebos(rows: pl.DataFrame, persistence: float, seed: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    shape = (len(PLACEBOS), rows["firm"].max() + 1)
    state, columns = rng.standard_normal(shape, dtype=np.float32), []
    for firms in rows.group_by("period", maintain_order=True).agg("firm")["firm"]:
        columns.append(state[:, firms.to_numpy()])
        if persistence < 1:
            shocks = rng.standard_normal(shape, dtype=np.float32)
            state = persistence * state + (1 - persistence**2) ** 0.5 * shocks
    return rows.hstack(pl.DataFrame(dict(zip(PLACEBOS, np.hstack(columns), strict=True))))


def errors(panel: pl.DataFrame, horizon: int, study: Study) -> list[float]:
    """Whether any placebo is confirmed, whether Newey-West would have, and the share under 5%."""
    ledger = triage(
        panel,
        features=PLACEBOS,
        label="label",
        date="timestamp",
        entity="symbol",
        frequency=study.panel.frequency,
        horizon=horizon,
        settings=study.triage.model_copy(update={"bootstrap_draws": 100}),
        tradable=False,
    ).ledger
    newey_west = false_discovery(ledger["hac_p"], study.triage.fdr_method) <= study.triage.fdr_alpha
    return [
        ledger["confirmed"].any(),
        newey_west.any(),
        (ledger["p_value"] < 0.05).sum() / len(ledger),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("--panels", type=int, default=200)
    parser.add_argument("--periods", type=int, default=120)
    parser.add_argument("--horizons", type=int, nargs="+", default=[1, 12])
    arguments = parser.parse_args()
    study = load_study(arguments.study)
    labels, own = development_labels(arguments.study), study.label.horizon
    heading("periods", "horizon", "placebo", "any confirmed", "by Newey-West", "`p_value` under 5%")
    # Labels that overlap cannot be compounded, so such a study is tested at its own horizon.
    for horizon in arguments.horizons if own == 1 else [own]:
        rows = compounded(labels, horizon // own, arguments.periods)
        for name, persistence in PERSISTENCE.items():
            panels = (with_placebos(rows, persistence, seed) for seed in range(arguments.panels))
            rates = np.mean([errors(panel, horizon, study) for panel in panels], axis=0)
            row(rows["period"].n_unique(), horizon, name, *(f"{rate:.1%}" for rate in rates))


if __name__ == "__main__":
    main()
