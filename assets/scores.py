"""The newest period: its rows, its scores, and the checks on both."""

from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from panelgrove.assets import development, models
from panelgrove.cache.build import Build, Check
from panelgrove.cache.digest import file_digest
from panelgrove.cache.entry import Entry
from panelgrove.cache.pool import Pool
from panelgrove.cache.ranked import StoredPanel
from panelgrove.cache.runner import Runner
from panelgrove.cache.sources import results_digest
from panelgrove.errors import InputError
from panelgrove.records import scores as kept
from panelgrove.records.scores import ScoreHistory, read_period
from panelgrove.records.validation import stopped_models, validate_once, validation_record
from panelgrove.study import Study
from panelgrove.study.live import live_settings

FRESH = Check("fresh_inputs", "New periods, their labels and the market's days keep arriving.")
WHOLE = Check("complete_period", "The newest period's rows reach its end.")
NEW = Check("new_values", "The newest period does not repeat the one before.")
RECENT = Check("recent_data", "The newest period ended lately.", blocking=False)
UNIVERSE = Check("universe_size", "The newest period has about as many firms as usual.")
COVERAGE = Check("feature_coverage", "No feature has gone blank or constant.")
DRIFT = Check("feature_drift", "Each feature's values resemble earlier ones.", blocking=False)
KEEPS_UP = Check("panel_keeps_up", "The panel is as recent as the market.", blocking=False)
REGIME = Check("familiar_regime", "Training saw a market about this volatile.", blocking=False)
TRADED = Check("tradable_firms", "Every order could be filled on the last day.", blocking=False)
SOUND = Check("sound_prices", "The newest prices have no false jump.", blocking=False)
CHECKS = (FRESH, WHOLE, NEW, RECENT, UNIVERSE, COVERAGE, DRIFT)
MARKET_CHECKS, PRICE_CHECKS = (KEEPS_UP, REGIME), (TRADED, SOUND)

_RAW_FEATURES = {"panel": "panel", "joined_features": "joined"}
_NEVER = date(9000, 1, 1)


def live_panel(settings: Study, build: Build, pool: Pool) -> None:
    """The rows after development, ranked as those are. Their labels are blanked, unless
    live.fit_on is all."""
    from panelgrove.live import input_monitors, trading, window

    developed, day = build.inputs["labeled_panel"], pl.col("timestamp")
    calendar, seal = developed.read("calendar"), developed.read("seal").item()
    unsealed = _without_seal(build)
    timeline = development.checked_timeline(unsealed)
    later = calendar.filter(pl.col("part") != "development")["timestamp"]
    readable, dates = window.readable(calendar, settings)["timestamp"], calendar["timestamp"]
    wanted = later.filter(
        later.is_in(readable.implode()) | (later >= dates.tail(window.RECENT + 1)[0])
    )
    rows = timeline.rows.filter(day.is_in(wanted.implode()))
    if settings.panel.sample_firms is not None:
        sample = developed.read("labeled_panel", ["symbol"]).to_series().unique()
        rows = rows.filter(pl.col("symbol").is_in(sample.implode()))
    newest = rows.filter(day == dates[-1])
    last = build.inputs["panel"].tables["panel"].parts[-1].last
    if newest.is_empty() or last != dates[-1]:
        raise InputError(
            f"No firm of the study's universe is left on {last}, the panel's last date. Check that "
            "date's values, or widen the universe."
        )
    blanked = rows.with_columns(pl.when(day.is_in(readable.implode())).then(pl.col("^label.*$")))
    development.write_ranked_blocks(unsealed, pool, blanked)
    if live_settings(settings).fit_on == "all":
        development.write_returns(build.draft, timeline, dates[-1] + timedelta(days=1), since=seal)
    if prices := build.inputs.get("prices"):
        last_bars, last_day, faults = map(prices.read, ("quotes", "last_day", "faults"))
        quotes = trading.tradable_quotes(
            last_bars, last_day, faults, dates[-2], settings.label.delay
        )
        build.draft.write(quotes=quotes)
    recent = dates.tail(input_monitors.DRIFT_PERIODS + 1)
    build.draft.write(newest=_delivery(build, newest, recent))
    drift = [
        input_monitors.feature_drift(build.inputs[name].read_dates(table, recent[0], recent[-1]))
        for name, table in _RAW_FEATURES.items()
        if name in build.inputs
    ]
    build.draft.write(drift=pl.concat(drift))


def _delivery(build: Build, newest: pl.DataFrame, recent: pl.Series) -> pl.DataFrame:
    """One row on the newest period: whether any of its label has been seen, and its faults."""
    from panelgrove.live import deliveries

    rows, label = (
        build.inputs["panel"].read_dates("panel", recent[0], recent[-1]),
        build.inputs["label"],
    )
    incomplete, labelled = deliveries.incomplete(rows), newest["label"].count() > 0
    values = rows.select("timestamp", "symbol", pl.col("^feature:.*$"))
    if prices := build.inputs.get("prices"):
        last_day = prices.read("trading_days").to_series()[-1]
        incomplete = incomplete or deliveries.half_updated(prices.read("quotes")["day"], last_day)
        values = prices.read_dates("closes", recent[0], recent[-1])
        labelled |= last_day > newest.get_column("execution_time", default=recent.tail(1))[0]
    elif build.settings.label.from_later_rows:
        labelled |= (
            label.read_dates("label", recent[-1] + timedelta(days=1), _NEVER)["value"].count() > 0
        )
    shares = deliveries.repeated_shares(values)
    return newest.head(1).select(
        "timestamp",
        "decision_time",
        labelled=labelled,
        incomplete=pl.lit(incomplete, pl.String),
        repeated=pl.lit(shares.mean() if len(shares) else None, pl.Float64),
    )


def _without_seal(build: Build) -> Build:
    """A build whose timeline keeps every row. `labeled_panel` has passed that timeline's checks."""
    study = build.settings
    holdout = study.holdout.model_copy(update={"start": _NEVER, "end": None, "last": None})
    panel = study.panel.model_copy(update={"sample_firms": None})
    settings = study.model_copy(update={"holdout": holdout, "panel": panel})
    return replace(build, settings=settings, outcomes={})


def before_scores(runner: Runner) -> None:
    """Find the study's history, and validate, since a stopped model gets no portfolio."""
    kept.follow_rename(runner)
    validate_once(runner)


def scores_state(runner: Runner) -> dict[str, Any]:
    """The last scores, the stopped models, and the clock, by which an overdue file is noticed."""
    from panelgrove.live import deliveries

    study, today = runner.study, kept.now().date()
    newest, decided = runner.require("live_panel").read("newest").row(0)[:2]
    history, live = ScoreHistory.at(runner.location, study), live_settings(study)
    age = live.max_age_days or live.wait_days(study.panel.frequency)
    return {
        "last": stored_file(history.published(before=newest)[0]),
        "overdue": history.overdue(newest, study),
        "future": deliveries.from_the_future(decided, today),
        "old": deliveries.old_data(newest, today, age),
        "settings": results_digest(study),
        "stopped": stopped_models(validation_record(runner), study),
    }


def scores(labeled_panel: Entry, settings: Study, build: Build) -> dict[str, pl.DataFrame]:
    """Each firm's score, weight and reasons in the newest period, from models refitted on the
    latest training window."""
    from panelgrove.live import deliveries, explaining, holdings, refitting, trading, window
    from panelgrove.live import input_monitors as monitors
    from panelgrove.panel.liquidity import needs_past_returns, with_volatility
    from panelgrove.report.exports import to_csv

    stored, state = stored_rows(build), build.state
    ranked, calendar = stored.entry, labeled_panel.read("calendar")
    last = read_period(state["last"][0]) if state["last"] else None
    labelled = ranked.read("labeled_panel", ["timestamp", "label"]).drop_nulls()["timestamp"]
    readable = window.readable(calendar, settings)["timestamp"]
    fold = window.live_fold(calendar, labelled.filter(labelled <= readable[-1]), settings)
    market = build.inputs["market"].read("market") if settings.market else None
    late = state["overdue"] or monitors.late_labels(readable, fold)
    late = late if market is None else late or monitors.late_market(market, fold, settings)
    build.check(FRESH, late, judged=not state["old"])
    build.check(RECENT, state["old"])
    incomplete, repeated = ranked.read("newest").select("incomplete", "repeated").row(0)
    build.check(WHOLE, incomplete or state["future"])
    build.check(NEW, deliveries.repeated(repeated), judged=repeated is not None)
    panel, before = models.fold_panel(stored, fold, settings), 0
    if last is not None and last.select("timestamp", "settings_digest").row(0) == (
        calendar["timestamp"][-2],
        state["settings"],
    ):
        before = last.drop_nulls("score")["symbol"].n_unique()
    build.check(UNIVERSE, monitors.few_firms(panel, settings, before))
    coverage, drift = monitors.feature_coverage(panel, fold), ranked.read("drift")
    build.check(COVERAGE, monitors.blank_features(coverage, settings))
    build.check(DRIFT, monitors.drifted_features(drift))
    if "prices" in build.inputs:
        faults = build.inputs["prices"].read("faults")
        build.check(SOUND, monitors.fresh_faults(faults, calendar["timestamp"][-2]))
    tables = {
        "live_features": coverage.join(drift, on="feature", how="left", maintain_order="left")
    }

    regime, states = None, None
    if market is not None:
        regime, states, summary = refitting.refit_regime(market, calendar, fold, settings)
        build.check(KEEPS_UP, monitors.late_panel(market["timestamp"][-1], fold.val_end, settings))
        build.check(REGIME, monitors.unseen_market(summary))
        tables["live_regime"] = summary
    sealed = last is not None and live_settings(settings).fit_on != "all"
    withheld = explaining.lagged_label_features(panel) if sealed and panel.spec.has_firms else []
    panel = panel.replace(market=states)
    tables |= refitting.refit_and_score(panel, fold, regime, settings, withheld, state["stopped"])
    if last is not None:
        last = holdings.drifted(last, growth_since(build, last["timestamp"][0]))
    if needs_past_returns(panel.rows.columns):
        panel = panel.replace(rows=with_volatility(panel.rows))
    newest = panel.between(fold.val_start)
    if "quotes" in ranked.tables:
        newest = trading.with_halts(newest, ranked.read("quotes"))
    tables |= trading.with_trades(tables["scores"], newest, last, settings, state["stopped"])
    if newest.executions is not None:
        build.check(TRADED, trading.halted_firms(ranked.read("quotes"), tables["scores"]))
    for file, table in {"scores.csv": "scores", "trades.csv": "score_trades"}.items():
        # Without the byte-order mark, Excel reads the file in the machine's own encoding.
        build.draft.write_file(file, to_csv(tables[table]).encode("utf-8-sig"))
    build.show({"period": str(fold.val_end), "fitted to": str(fold.train_end)})
    return tables | {"checks": check_table(build)}


def stored_file(path: Path | None) -> tuple[Path, str] | None:
    """A file of the history, as a stage's state holds it."""
    return None if path is None else (path, file_digest(path))


def newest_period(runner: Runner) -> date:
    return runner.require("live_panel").read("newest")["timestamp"].item()


def check_table(build: Build) -> pl.DataFrame:
    """The outcomes of a stage's checks. One with nothing to judge neither passed nor failed."""
    rows = [
        (name, None if Check(name, "").idle_key in build.draft.metrics else not problem, problem)
        for name, problem in build.outcomes.items()
    ]
    schema = {"check": pl.String, "passed": pl.Boolean, "warning": pl.String}
    return pl.DataFrame(rows, schema, orient="row")


def growth_since(build: Build, since: date) -> pl.DataFrame | None:
    """What a unit of money in each firm has become since a period, where the seal allows."""
    if live_settings(build.settings).fit_on != "all":
        return None
    if "prices" in build.inputs:
        then = build.inputs["prices"].read("closes").filter(pl.col("timestamp") <= since)
        then = then.unique("symbol", keep="last")
        both = build.inputs["live_panel"].read("quotes").join(then, on="symbol")
        return both.select("symbol", growth=pl.col("level") / pl.col("value"))
    stored = stored_rows(build)
    if (returns := stored.returns(since)) is None:
        return None
    periods = stored.calendar.filter(pl.col("timestamp") > since)["period"]
    earned = returns.filter(pl.col("period").is_in(periods.implode()))
    return earned.group_by("symbol").agg(growth=(1 + pl.col("value")).product())


def stored_rows(build: Build) -> StoredPanel:
    """The development rows, and the later ones that live scores may read."""
    entries = [build.inputs["labeled_panel"], build.inputs["live_panel"]]
    return StoredPanel.of(Entry.joined(entries), build.settings)
