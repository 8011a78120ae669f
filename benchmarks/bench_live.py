"""Live scoring: the time for one more month, a replay through the sensor, and false alarms.

python benchmarks/bench_live.py month STUDY
python benchmarks/bench_live.py replay STUDY
python benchmarks/bench_live.py alarms
"""

import argparse
import time
from collections import Counter
from contextlib import closing
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import dagster as dg
import numpy as np
import polars as pl
from commands import cost, variant
from polars.testing import assert_frame_equal

from panelgrove.assets import study_definitions
from panelgrove.assets.graph import study_graph
from panelgrove.cache.location import Location
from panelgrove.cache.pool import Pool
from panelgrove.cli.launch import QUIET
from panelgrove.evaluation.ic import rank_ic
from panelgrove.live import input_monitors, performance, window
from panelgrove.panel.building import rank_block
from panelgrove.panel.keys import feature_column
from panelgrove.panel.panel import Panel
from panelgrove.panel.spec import PanelSpec
from panelgrove.portfolio.tables import model_portfolios
from panelgrove.regimes import market_features
from panelgrove.resources.study import open_run
from panelgrove.simulation import simulate_market
from panelgrove.study import Study, load_study

TRAINING, VALIDATION, LIVE = 60, 60, 48


class Deliveries:
    """A copy of a study of Parquet files with forward labels, cut at any month."""

    def __init__(self, study_file: Path, folder: Path, **sections: object) -> None:
        self.source = source = load_study(study_file)
        given = source.model_dump(mode="json", exclude_defaults=True)
        self.files = {n: folder / f"{n}.parquet" for n in ("panel", "label", "market")}
        self.files = {n: path for n, path in self.files.items() if "path" in given.get(n, {})}
        moved = {name: given[name] | {"path": str(path)} for name, path in self.files.items()}
        self.study_file = variant(study_file, folder, **moved, **sections)
        dates = pl.read_parquet(source.panel.path, columns=[source.panel.date]).to_series()
        self.months = dates.unique().sort()

    def deliver(self, month: date, revised: bool = False) -> None:
        """`revised` halves the old labels of every other row."""
        label = self.source.label.column
        for name, path in self.files.items():
            section = getattr(self.source, name)
            day = pl.col(section.date or self.source.panel.date)
            rows = pl.read_parquet(section.path).filter(day <= month)
            if label in rows.columns:
                factor = 1 - pl.int_range(pl.len()) % 2 * 0.5 * int(revised)
                rows = rows.with_columns(pl.when(day < month).then(pl.col(label) * factor))
            rows.write_parquet(path)


def month(study_file: Path, folder: Path) -> None:
    feed = Deliveries(study_file, folder)
    for name, day in zip(("first", "next"), feed.months[-2:], strict=True):
        feed.deliver(day)
        print(f"{name} month: {cost('panelgrove', 'score', feed.study_file).seconds:.1f} s")


def replay(study_file: Path, folder: Path, months: int = 24) -> None:
    folds = load_study(study_file).folds.model_dump() | {"count": 1}
    changes = {"holdout": {"last": 3}, "live": {}, "schedule": {"settle_seconds": 1}}
    feed = Deliveries(study_file, folder, folds=folds, **changes)
    feed.deliver(feed.months[-months - 1])
    definitions, cursor = study_definitions(feed.study_file), None
    job, tables, seen = definitions.resolve_job_def("study"), folder / "results" / "tables", []
    job.execute_in_process(run_config=QUIET)
    seen.append(pl.read_parquet(tables / "scores.parquet"))
    for number, day in enumerate(feed.months[-months:]):
        feed.deliver(day, revised=number >= months // 2)
        answer = None
        while not isinstance(answer, dg.RunRequest):
            context = dg.build_sensor_context(cursor=cursor)
            answer, cursor = definitions.sensors[0](context), context.cursor
            time.sleep(0.4)
        tags = {"dagster/sensor_name": definitions.sensors[0].name}
        result = job.execute_in_process(run_config=QUIET, tags=tags)
        seen.append(scores := pl.read_parquet(tables / "scores.parquet"))
        fresh = _fresh_scores(Location(feed.study_file, folder / f"fresh-{day}"))
        assert_frame_equal(scores.drop("trade"), fresh.drop("trade"), check_exact=True)
        history = pl.read_parquet(tables / "score_history.parquet", columns=scores.columns)
        assert_frame_equal(history, pl.concat(seen), check_exact=True)
        warned = [c.check_name for c in result.get_asset_check_evaluations() if not c.passed]
        print(f"{day}: equal to a fresh run, history intact, warnings: {warned}", flush=True)


def _fresh_scores(location: Location) -> pl.DataFrame:
    with (
        closing(Pool(location.load().compute)) as pool,
        open_run(location, study_graph, pool) as run,
    ):
        run.runner.build_all("scores")
        return run.runner.require("scores").read("scores")


def alarms(folder: Path, markets: int = 50) -> None:
    """Three least-squares models on each simulated market, watched month by month."""
    counts, delays, years = Counter[str](), [], markets * LIVE // 12
    for seed in range(markets):
        market = simulate_market(months=TRAINING + VALIDATION + LIVE, seed=seed, noise=2)
        study = load_study(market.write(folder / str(seed), folds=1, train=TRAINING))
        raised, delay = _watch(study)
        for year in range(LIVE // 12):
            tripped = set().union(*raised[12 * year : 12 * year + 12])
            counts.update([*tripped, *["any"] * bool(tripped)])
        delays.append(delay)
    print(f"Of {years} healthy years, these raised an alarm: {dict(counts)}")
    found = np.array(delays)
    print(f"A reversal: median {np.median(found)} months, {np.mean(found <= 12):.0%} within 12")


def _watch(study: Study) -> tuple[list[set[str]], float]:
    """The checks that trip in each live month, and the months that a reversal takes to show."""
    raw = pl.read_parquet(study.panel.path).sort("timestamp", "symbol")
    others = ("timestamp", "symbol", "sector", study.panel.size, study.label.column)
    features = {name: feature_column(name) for name in raw.columns if name not in others}
    rows = raw.rename(features | {study.label.column: "label", study.panel.size: "size"}).drop(
        "sector"
    )
    rows = rows.with_columns(period=pl.col("timestamp").rank("dense").cast(pl.Int32) - 1)
    rows = rows.with_columns(
        decision_time="timestamp", known_time=pl.col("timestamp").dt.offset_by("1mo").dt.month_end()
    )
    panel, dates = rank_block(rows, PanelSpec.of(study)), rows["timestamp"].unique().sort()
    calendar = rows.select("timestamp", "period", decision_time="timestamp").unique().sort("period")
    series = _model_series(panel, study).filter(pl.col("timestamp") >= dates[TRAINING])
    start = TRAINING + VALIDATION
    validation = series.filter(pl.col("timestamp") < dates[start])
    live = series.filter(pl.col("timestamp") >= dates[start])
    days = market_features(pl.read_parquet(study.market.path).select("timestamp", "close"))
    raised, delay = [], np.inf
    for now in range(start, len(dates)):
        fold = window.live_fold(calendar[: now + 1], dates[:start], study)
        seen = panel.window(start - TRAINING, now + 1)
        record = live.filter(pl.col("timestamp") <= dates[now])
        ranges = performance.live_ranges(record, validation, study)
        recent = rows.filter(pl.col("period").is_between(now - input_monitors.DRIFT_PERIODS, now))
        trades = record.filter(timestamp=dates[now]).select("model", trade="traded", last_weight=1)
        regime = input_monitors.market_volatility(days, fold)
        problems = {
            "realised_ic": performance.weak_models(ranges, "ic"),
            "net_return": performance.weak_models(ranges, "net"),
            "turnover": performance.heavy_trading(trades, validation, study),
            "universe_size": input_monitors.few_firms(seen, study),
            "feature_coverage": input_monitors.blank_features(
                input_monitors.feature_coverage(seen, fold), study
            ),
            "feature_drift": input_monitors.drifted_features(input_monitors.feature_drift(recent)),
            "familiar_regime": input_monitors.unseen_market(regime),
        }
        raised.append({name for name, problem in problems.items() if problem})
        if delay == np.inf:
            ranges = performance.live_ranges(record.with_columns(-pl.col("ic")), validation, study)
            delay = now - start + 1 if performance.weak_models(ranges, "ic") else delay
    return raised, delay


def _model_series(panel: Panel, study: Study) -> pl.DataFrame:
    """Each date's ic, net and traded, of models on all features and on two halves of them."""
    sizes = np.diff(panel.starts)
    x = np.nan_to_num(panel.ranks.T / np.repeat(sizes, sizes)[:, None] - 0.5)
    y, trained = panel.rows["label"].fill_null(0).to_numpy(), slice(panel.starts[TRAINING])
    scored = {}
    for model, part in {"all": x, "even": x[:, ::2], "odd": x[:, 1::2]}.items():
        score = part @ np.linalg.lstsq(part[trained], y[trained])[0]
        scored[model] = panel.rows.with_columns(score=score)
    ics = pl.concat(
        rank_ic(rows, features="score", label="label", date="timestamp").with_columns(
            model=pl.lit(model)
        )
        for model, rows in scored.items()
    )
    predictions = pl.concat(
        rows.select("timestamp", "symbol", model=pl.lit(model), prediction="score")
        for model, rows in scored.items()
    )
    tables = model_portfolios(panel, predictions, study)
    returns = tables["portfolio_returns"]
    return ics.join(returns, on=["model", "timestamp"]).sort("model", "timestamp")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["month", "replay", "alarms"])
    parser.add_argument("study", type=Path, nargs="?")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if arguments.measure == "alarms":
            alarms(Path(scratch))
        else:
            {"month": month, "replay": replay}[arguments.measure](arguments.study, Path(scratch))
