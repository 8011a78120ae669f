"""Live scoring: the time for one more month, replays through the sensor, and false alarms.

python benchmarks/bench_live.py month STUDY
python benchmarks/bench_live.py replay STUDY
python benchmarks/bench_live.py fund STUDY [--delay 1]
python benchmarks/bench_live.py alarms [STUDY]
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import dagster as dg
import numpy as np
import polars as pl
import yaml
from commands import cost
from polars.testing import assert_frame_equal
from scipy.signal import lfilter

from panelgrove.assets import study_definitions
from panelgrove.assets.fund import panel_and_risk
from panelgrove.assets.graph import study_graph
from panelgrove.cache.entry import Entry
from panelgrove.cache.location import Location
from panelgrove.cache.pool import Pool
from panelgrove.cache.ranked import StoredPanel
from panelgrove.cli.launch import QUIET
from panelgrove.evaluation.ic import rank_ic
from panelgrove.live import input_monitors, performance, window
from panelgrove.live.judging import dispersions
from panelgrove.live.orders import fund_of
from panelgrove.panel.building import rank_block
from panelgrove.panel.histories import firm_codes
from panelgrove.panel.keys import feature_column
from panelgrove.panel.panel import Panel
from panelgrove.panel.spec import PanelSpec
from panelgrove.portfolio.costs import ProportionalCosts
from panelgrove.portfolio.policies import RankWeights
from panelgrove.portfolio.simulator import simulate
from panelgrove.portfolio.skill import score_record
from panelgrove.portfolio.tables import model_portfolios, scores_by_model
from panelgrove.regimes import market_features
from panelgrove.resources.study import REASON, open_run
from panelgrove.signals.faults import faults_before
from panelgrove.simulation import simulate_market
from panelgrove.study import Study, load_study

TRAINING, VALIDATION, LIVE = 60, 60, 48
QUICKLY = {"schedule": {"settle_seconds": 1}}


class Deliveries:
    """A copy of a study of Parquet files, with prices or forward labels, cut at any month."""

    def __init__(self, study_file: Path, folder: Path, **sections: object) -> None:
        self.source = source = load_study(study_file)
        given = yaml.safe_load(study_file.read_text())
        names = [
            n for n in ("prices", "panel", "label", "market") if "path" in (given.get(n) or {})
        ]
        self.files = {name: folder / f"{name}.parquet" for name in names}
        moved = {name: given[name] | {"path": str(path)} for name, path in self.files.items()}
        self.study_file = folder / "study.yaml"
        self.study_file.write_text(yaml.safe_dump(given | moved | sections))
        dates = pl.read_parquet(source.panel.path, columns=[source.panel.date]).to_series().unique()
        # Daily prices end inside their last month.
        self.months = dates.dt.month_end().unique().sort()[:-1] if source.prices else dates.sort()

    def deliver(self, month: date, revised: bool = False) -> None:
        """`revised` halves the old labels of every other row."""
        label = self.source.label.column
        for name, path in self.files.items():
            section = getattr(self.source, name)
            day = pl.col(section.date or self.source.panel.date)
            rows = pl.read_parquet(section.path).filter(day <= month)
            if label in rows.columns and name != "prices":
                factor = 1 - pl.int_range(pl.len()) % 2 * 0.5 * int(revised)
                rows = rows.with_columns(pl.when(day < month).then(pl.col(label) * factor))
            rows.write_parquet(path)

    def through_the_sensor(
        self, months: pl.Series, revised_from: date = date.max
    ) -> Iterator[date]:
        """Run the first month by hand and each later one when the sensor asks, and yield each."""
        self.deliver(months[0])
        definitions, cursor = study_definitions(self.study_file), None
        job, sensor = definitions.resolve_job_def("study"), definitions.sensors[0]
        job.execute_in_process(run_config=QUIET, tags={REASON: "a replay"})
        yield months[0]
        for day in months[1:]:
            self.deliver(day, revised=day >= revised_from)
            answer = None
            while not isinstance(answer, dg.RunRequest):
                context = dg.build_sensor_context(cursor=cursor)
                answer, cursor = sensor(context), context.cursor
                time.sleep(0.4)
            result = job.execute_in_process(
                run_config=QUIET, tags={"dagster/sensor_name": sensor.name}
            )
            warned = [c.check_name for c in result.get_asset_check_evaluations() if not c.passed]
            print(f"{day}: warnings {warned}", flush=True)
            yield day


def month(study_file: Path, folder: Path) -> None:
    feed = Deliveries(study_file, folder)
    for name, day in zip(("first", "next"), feed.months[-2:], strict=True):
        feed.deliver(day)
        spent = cost("panelgrove", "score", feed.study_file)
        seconds, used = spent.seconds, spent.cpu_seconds
        print(f"{name} month: {seconds:.1f} s, and {used:.1f} s of processor time")


def replay(study_file: Path, folder: Path, months: int = 24) -> None:
    folds = load_study(study_file).folds.model_dump() | {"count": 1}
    feed = Deliveries(study_file, folder, folds=folds, holdout={"last": 3}, live={}, **QUICKLY)
    tables, seen = folder / "results" / "tables", []
    for day in feed.through_the_sensor(feed.months[-months - 1 :], feed.months[-months // 2]):
        seen.append(scores := pl.read_parquet(tables / "scores.parquet"))
        fresh = _fresh_scores(Location(feed.study_file, folder / f"fresh-{day}"))
        same = ("timestamp", "symbol", "model", "score", "weight")
        assert_frame_equal(scores.select(same), fresh.select(same), check_exact=True)
        history = pl.read_parquet(tables / "score_history.parquet", columns=scores.columns)
        assert_frame_equal(history, pl.concat(seen), check_exact=True)
    print("Each month equals a fresh run, and the history is intact.")


def fund(study_file: Path, folder: Path, delay: int, months: int = 24) -> None:
    """The live orders, each filled as given, against one backtest of the stored scores."""
    days = Deliveries(study_file, folder).months[-months - 1 :]
    sections = {"label": {"delay": delay}, "live": {"fit_on": "all"}}
    feed = Deliveries(
        study_file,
        folder,
        holdout={"start": days[0].replace(day=1) - timedelta(90)},
        **sections,
        **QUICKLY,
    )
    tables = folder / "results" / "tables"
    books = [pl.read_parquet(tables / "orders.parquet") for _ in feed.through_the_sensor(days)]
    live, location = pl.concat(books[:-1]), Location.of(feed.study_file, None)
    if live.is_empty():
        raise SystemExit("The fund held nothing, so there is nothing to compare. Try other models.")
    model = live["model"][0]
    history = pl.read_parquet(tables / "score_history.parquet").filter(
        pl.col("timestamp") < days[-1]
    )
    earned = pl.read_parquet(
        tables / "live_record.parquet", columns=["timestamp", "fund_net"]
    ).drop_nulls()
    study = location.load()
    with closing(Pool(study.compute)) as pool, open_run(location, study_graph, pool) as run:
        entries = [run.runner.require(name) for name in ("labeled_panel", "live_panel", "prices")]
        stored, faults = StoredPanel.of(Entry.joined(entries[:2]), study), entries[2].read("faults")
        panel, risk = panel_and_risk(stored, entries[2], history["timestamp"])
        scores = scores_by_model(panel, history.rename({"score": "prediction"}))[model]
        validated = (
            run.runner.require("fund_scores").read("fund_record").filter(model=model).drop("model")
        )
    record, (policy, costs) = (
        pl.concat([validated, score_record(panel, scores, risk)]),
        fund_of(study),
    )
    ends = faults_before(faults).unpivot(["timestamp", "back_on"], index="symbol")
    faulty = ends.select("symbol", timestamp=pl.col("value").dt.month_end()).join(
        panel.calendar, "timestamp"
    )
    halts = faulty.select("symbol", "period", can_buy=False, can_sell=False).unique()
    halted = panel.executions.update(halts, on=["symbol", "period"])
    for name, executions in {
        "as it is": panel.executions,
        "with no order after a fault": halted,
    }.items():
        run = simulate(
            panel.replace(executions=executions), scores, policy, costs, None, risk, record
        )
        both = live.join(run.positions, ["timestamp", "symbol"], "full", coalesce=True)
        gap = (pl.col("target_weight").fill_null(0) - pl.col("weight").fill_null(0)).abs()
        shares = (gap * policy.capital / pl.col("price")).filter(pl.col("weight").abs() > 1e-9)
        returns = run.returns.join(earned, on="timestamp")
        figures = both.select(
            positions=shares.count(),
            gap_over_book=gap.sum() / pl.col("weight").abs().sum(),
            within_a_share=(shares <= 1).mean(),
            median_shares=shares.median(),
            largest_gap=gap.max(),
        ).hstack(
            returns.select(
                months=pl.len(),
                backtest_net=pl.sum("net"),
                live_net=pl.sum("fund_net"),
                largest_monthly_gap=(pl.col("net") - pl.col("fund_net")).abs().max(),
            )
        )
        print(f"Against the backtest {name}: {figures.row(0, named=True)}")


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
        ranges = performance.live_ranges(record.filter(model="all"), validation, study)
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
            ranges = performance.live_ranges(
                record.filter(model="all").with_columns(-pl.col("ic")), validation, study
            )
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
    series = ics.join(returns, on=["model", "timestamp"]).join(dispersions(panel.rows), "timestamp")
    return series.sort("model", "timestamp")


def real_alarms(study_file: Path, signals: int = 30) -> None:
    """Warnings beside a panel's real returns: false ones, and those of a model that has died.

    A healthy model is a placebo that persists within a firm, or one of the panel's features. One
    that dies has the same series, raised in validation alone.
    """
    study, rng = load_study(study_file), np.random.default_rng(0)
    keys = {"date": study.panel.date, "entity": study.panel.entity, "label": study.label.column}
    panel = Panel(pl.read_parquet(study.panel.path), **keys)
    symbols, (firm,) = firm_codes(panel.rows["symbol"])
    period, spreads = panel.rows["period"].to_numpy(), dispersions(panel.rows)

    def placebo() -> np.ndarray:
        shocks = rng.normal(size=(period[-1] + 25, len(symbols)))
        return lfilter([1], [1, -0.95], shocks, axis=0)[period + 24, firm]

    def series(score: np.ndarray) -> pl.DataFrame:
        ics = rank_ic(
            panel.rows.with_columns(score=score), features="score", label="label", date="timestamp"
        )
        returns = simulate(panel, score, RankWeights(), ProportionalCosts()).returns
        rows = ics.join(returns, "timestamp").join(spreads, "timestamp").sort("timestamp")
        return rows.select("timestamp", "ic", "net", "dispersion", model=pl.lit("")).drop_nulls()[
            1:
        ]

    def warnings(rows: pl.DataFrame, lift: float = 0, scaled: bool = True) -> np.ndarray:
        """(months, measures). `lift` is validation's yearly mean over its deviation."""
        rows, both = rows if scaled else rows.with_columns(dispersion=1.0), pl.col("ic", "net")
        validation = rows[:VALIDATION].with_columns(both + lift * both.std() / 12**0.5)
        looks = (
            performance.live_ranges(rows[VALIDATION : now + 1], validation, study)
            for now in range(VALIDATION, len(rows))
        )
        return np.array(
            [[bool(performance.weak_models(r, m)) for m in ("ic", "net")] for r in looks]
        )

    kinds = {"placebos": (placebo() for _ in range(signals)), "features": panel.ranks.astype(float)}
    for kind, scores in kinds.items():
        # Backwards too, so that calm years are followed by wild ones as well as the reverse.
        every = [
            each
            for rows in map(series, scores)
            for each in (rows, rows.reverse().with_columns(rows["timestamp"]))
        ]
        for scaled in (False, True):
            found = [warnings(rows, scaled=scaled) for rows in every]
            years = np.concatenate(
                [w[: len(w) // 12 * 12].reshape(-1, 12, 2).any(axis=1) for w in found]
            )
            print(
                f"{kind}, {scaled=}: of {len(years)} years, "
                f"IC and net warn in {years.mean(axis=0).round(3)}, "
                f"either in {years.any(axis=1).mean():.1%}",
                flush=True,
            )
    for lift in (1, 2, 4):
        warned = [warnings(rows[: VALIDATION + LIVE], lift).any(axis=1) for rows in every]
        within = {n: f"{np.mean([w[:n].any() for w in warned]):.0%}" for n in (12, 24, 48)}
        print(f"A dead model that had a ratio of {lift} is noticed within these months: {within}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["month", "replay", "fund", "alarms"])
    parser.add_argument("study", type=Path, nargs="?")
    parser.add_argument("--delay", type=int, default=0)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if arguments.measure == "alarms":
            real_alarms(arguments.study) if arguments.study else alarms(Path(scratch))
        else:
            measures = {
                "month": month,
                "replay": replay,
                "fund": partial(fund, delay=arguments.delay),
            }
            measures[arguments.measure](arguments.study, Path(scratch))
