"""The newest period's scores, and the watch on them.

The audit leaves these stages out: they describe the present, which is all that it scrambles.
"""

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
from panelgrove.cache.sources import RESULT_KEYS
from panelgrove.cache.stage import Stage, stage
from panelgrove.errors import InputError
from panelgrove.records.scores import ScoreHistory, read_period
from panelgrove.records.validation import as_frame, validation_record
from panelgrove.study import Study
from panelgrove.study.live import live_settings, without_live
from panelgrove.tables.live import SCORE_HISTORY, SCORES

FRESH = Check("fresh_inputs", "New periods, their labels and the market's days keep arriving.")
UNIVERSE = Check("universe_size", "The newest period has about as many firms as usual.")
COVERAGE = Check("feature_coverage", "No feature has gone blank or constant.")
DRIFT = Check("feature_drift", "Each feature's values resemble earlier ones.", blocking=False)
KEEPS_UP = Check("panel_keeps_up", "The panel is as recent as the market.", blocking=False)
REGIME = Check("familiar_regime", "Training saw a market about this volatile.", blocking=False)
TRADED = Check("tradable_firms", "Every order could be filled on the last day.", blocking=False)
SOUND = Check("sound_prices", "The newest prices have no false jump.", blocking=False)
TURNOVER = Check("turnover", "No model trades far more than in validation.", blocking=False)
IC = Check("realised_ic", "The stored scores' IC is within the validation range.", blocking=False)
NET = Check("net_return", "Their net return is within the validation range.", blocking=False)
AS_STORED = Check("as_stored", "The scores are those stored for this period.", blocking=False)

_RAW_FEATURES = {"panel": "panel", "joined_features": "joined"}
_NEVER = date(9000, 1, 1)


def stages_for(study: Study) -> list[Stage]:
    return [] if study.live is None else live_stages(study)


def live_stages(study: Study) -> list[Stage]:
    """The live stages, which `panelgrove score` also adds to a study without the section."""
    from panelgrove.assets.graph import study_graph

    graph = study_graph(without_live(study))
    source, market = graph["labeled_panel"], ["market"] if study.market else []
    prices = ["prices"] if study.prices else []
    opens = live_settings(study).fit_on == "all"
    shared: dict[str, Any] = {"group": "live", "audited": False, "keep_published": True}
    rows = stage(
        needs=["labeled_panel", *graph.needs["labeled_panel"], *prices],
        settings=[*source.settings, "live.fit_on"],
        files=source.files,
        sealed=True,
        opens_holdout="live.fit_on: all reads sealed labels." if opens else None,
        **shared,
    )
    scoring = stage(
        needs=["live_panel", *market, *prices],
        settings=RESULT_KEYS,
        state=_scores_state,
        checks=(
            FRESH,
            UNIVERSE,
            COVERAGE,
            DRIFT,
            *(KEEPS_UP, REGIME) * len(market),
            *(TRADED, SOUND) * len(prices),
        ),
        exports=SCORES,
        pages=("scores.csv", "trades.csv"),
        **shared,
    )
    watching = stage(
        needs=("scores", "live_panel"),
        after=("model_scores", "portfolio_scores"),
        settings=[*RESULT_KEYS, "name"],
        before=_store_scores,
        state=_history_state,
        checks=(IC, NET, TURNOVER, AS_STORED),
        exports=SCORE_HISTORY,
        **shared,
    )
    return [rows(live_panel), scoring(scores), watching(score_history)]


def live_panel(settings: Study, build: Build, pool: Pool) -> None:
    """The rows after development, ranked as those are. Their labels are blanked, unless
    live.fit_on is all."""
    from panelgrove.live import input_monitors, window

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
    build.draft.write(
        newest=pl.DataFrame({"timestamp": dates[-1], "labelled": newest["label"].count() > 0})
    )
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
    if "prices" in build.inputs:
        build.draft.write(last_day=build.inputs["prices"].read("last_day").drop("value", "earned"))
    recent = dates.tail(input_monitors.DRIFT_PERIODS + 1)
    drift = [
        input_monitors.feature_drift(build.inputs[name].read_dates(table, recent[0], recent[-1]))
        for name, table in _RAW_FEATURES.items()
        if name in build.inputs
    ]
    build.draft.write(drift=pl.concat(drift))


def _without_seal(build: Build) -> Build:
    """A build whose timeline keeps every row. `labeled_panel` has passed that timeline's checks."""
    study = build.settings
    holdout = study.holdout.model_copy(update={"start": _NEVER, "end": None, "last": None})
    panel = study.panel.model_copy(update={"sample_firms": None})
    settings = study.model_copy(update={"holdout": holdout, "panel": panel})
    return replace(build, settings=settings, outcomes={})


def _stored(path: Path) -> tuple[Path, str]:
    return path, file_digest(path)


def _scores_state(runner: Runner) -> dict[str, Any]:
    """The clock is part of the state, so that an overdue file is noticed though nothing changed."""
    newest = runner.require("live_panel").read("newest")["timestamp"].item()
    history = ScoreHistory.at(runner.location)
    earlier = [path for period, path in history.files().items() if period < newest]
    return {
        "last": _stored(earlier[-1]) if earlier else None,
        "overdue": history.overdue(newest, runner.study),
    }


def scores(labeled_panel: Entry, settings: Study, build: Build) -> dict[str, pl.DataFrame]:
    """Each firm's score, weight and reasons in the newest period, from models refitted on the
    latest training window."""
    from panelgrove.live import input_monitors as monitors
    from panelgrove.live import refitting, trading, window
    from panelgrove.panel.liquidity import needs_past_returns, with_volatility
    from panelgrove.report.exports import to_csv

    ranked = Entry.joined([labeled_panel, build.inputs["live_panel"]])
    calendar = labeled_panel.read("calendar")
    labelled = ranked.read("labeled_panel", ["timestamp", "label"]).drop_nulls()["timestamp"]
    readable = window.readable(calendar, settings)["timestamp"]
    fold = window.live_fold(calendar, labelled.filter(labelled <= readable[-1]), settings)
    market = build.inputs["market"].read("market") if settings.market else None
    late = build.state["overdue"] or monitors.late_labels(readable, fold)
    build.check(
        FRESH, late if market is None else late or monitors.late_market(market, fold, settings)
    )
    panel = models.fold_panel(StoredPanel.of(ranked, settings), fold, settings)
    build.check(UNIVERSE, monitors.few_firms(panel, settings))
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
    tables |= refitting.refit_and_score(panel.replace(market=states), fold, regime, settings)
    last = read_period(build.state["last"][0]) if build.state["last"] else None
    if needs_past_returns(panel.rows.columns):
        panel = panel.replace(rows=with_volatility(panel.rows))
    newest = panel.between(fold.val_start)
    if "last_day" in ranked.tables:
        newest = trading.with_halts(newest, ranked.read("last_day"))
    tables |= trading.with_trades(tables["scores"], newest, last, settings)
    if newest.executions is not None:
        build.check(TRADED, trading.halted_firms(newest.executions, tables["scores"]))
    for file, table in {"scores.csv": "scores", "trades.csv": "score_trades"}.items():
        # Without the byte-order mark, Excel reads the file in the machine's own encoding.
        build.draft.write_file(file, to_csv(tables[table]).encode("utf-8-sig"))
    build.show({"period": str(fold.val_end), "fitted to": str(fold.train_end)})
    return tables | {"checks": _outcomes(build)}


def _outcomes(build: Build) -> pl.DataFrame:
    rows = [(name, problem is None, problem) for name, problem in build.outcomes.items()]
    schema = {"check": pl.String, "passed": pl.Boolean, "warning": pl.String}
    return pl.DataFrame(rows, schema, orient="row")


def _store_scores(runner: Runner) -> None:
    ScoreHistory.at(runner.location).add(
        runner.require("scores").read("scores"),
        labelled=runner.require("live_panel").read("newest")["labelled"].item(),
        fit_on=live_settings(runner.study).fit_on,
        **runner.identity(),
    )
    runner.forget()


def _history_state(runner: Runner) -> dict[str, Any]:
    files = ScoreHistory.at(runner.location).files().values()
    return {"files": [*map(_stored, files)], "validation": validation_record(runner)}


def score_history(labeled_panel: Entry, settings: Study, build: Build) -> dict[str, pl.DataFrame]:
    """Every period that was ever scored, and how those scores have done."""
    from panelgrove.live import performance, window

    scored, calendar = build.inputs["scores"], labeled_panel.read("calendar")
    history = pl.concat(read_period(path) for path, _ in build.state["files"])
    ranked = Entry.joined([labeled_panel, build.inputs["live_panel"]])
    readable = window.readable(calendar, settings)["timestamp"]
    record = performance.live_record(history, StoredPanel.of(ranked, settings), readable, settings)
    validation = as_frame(build.state["validation"])
    ranges = performance.live_ranges(record, validation, settings)
    build.check(IC, performance.weak_models(ranges, "ic"))
    build.check(NET, performance.weak_models(ranges, "net"))
    # Trades that make up for a period that was never scored are larger than one period's.
    steady = calendar["timestamp"][-2] in history["timestamp"]
    heavy = performance.heavy_trading(scored.read("score_trades"), validation, settings)
    build.check(TURNOVER, heavy if steady else None)
    build.check(AS_STORED, performance.rescored(scored.read("scores"), history))
    tables = {
        "score_history": history.drop("format"),
        "live_record": record,
        "live_ranges": ranges,
        "live_checks": pl.concat([scored.read("checks"), _outcomes(build)]),
        "validation": validation,
    }
    build.show({"periods": len(build.state["files"]), "judged": record["timestamp"].n_unique()})
    return tables
