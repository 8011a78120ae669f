"""The traded model's orders, and the record of every period that was scored."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from panelgrove.assets.fund import panel_and_risk
from panelgrove.assets.inputs import show_notes
from panelgrove.best import annual_return, best_model, earns, sharpe_ratio
from panelgrove.cache.build import Build, Check
from panelgrove.cache.digest import file_digest
from panelgrove.cache.entry import Entry
from panelgrove.cache.ranked import StoredPanel
from panelgrove.cache.runner import Runner
from panelgrove.errors import InputError
from panelgrove.records import scores as kept
from panelgrove.records.history import read_kept
from panelgrove.records.scores import ScoreHistory, read_period
from panelgrove.records.validation import STAGES, as_frame, fund_record, validation_record
from panelgrove.study import Study
from panelgrove.study.live import live_settings

if TYPE_CHECKING:
    from panelgrove.panel.panel import Panel
    from panelgrove.portfolio.risk import Forecasts

Tables = dict[str, pl.DataFrame]

HOLDINGS = Check("known_holdings", "What is held is known, and has a price.", blocking=False)
LIMITS = Check("fund_limits", "The orders bring the fund within its limits.", blocking=False)
TURNOVER = Check("turnover", "No model trades far more than in validation.", blocking=False)
IC = Check("realised_ic", "The traded model's IC is within the validation range.", blocking=False)
NET = Check("net_return", "Its net return is within the validation range.", blocking=False)
AS_STORED = Check("as_stored", "The scores are those stored for this period.", blocking=False)

_VERDICT = ("annual", "annual_low", "annual_high", "confidence", "sharpe", "p_holm")
_BOOK: dict[str, Any] = {
    **dict.fromkeys(("model", "chosen", "basis"), pl.String),
    **dict.fromkeys(_VERDICT, pl.Float64),
    "beyond_chance": pl.Boolean,
    "start": pl.String,
    **dict.fromkeys(("capital", "assumed_ic"), pl.Float64),
}


def stored_file(path: Path | None) -> tuple[Path, str] | None:
    """A file of the history, as a stage's state holds it."""
    return None if path is None else (path, file_digest(path))


def newest_period(runner: Runner) -> date:
    return runner.require("live_panel").read("newest")["timestamp"].item()


def check_table(build: Build) -> pl.DataFrame:
    """A check that had nothing to judge has neither passed nor failed."""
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


def validate_once(runner: Runner) -> None:
    """The choice of a model and the fund's trust in it need validation, so run it if none has."""
    if "portfolio_scores" not in (validation_record(runner) or {}):
        runner.build_all(*(name for name in STAGES if name in runner.graph))
        runner.forget()


def orders_state(runner: Runner) -> dict[str, Any]:
    history, newest = ScoreHistory.at(runner.location, runner.study), newest_period(runner)
    validation, (last, orders) = validation_record(runner) or {}, history.published(newest)
    earlier = [path for day, path in history.files().items() if day < newest]
    return {
        "book": _traded_model(runner, history, validation),
        "fund_record": validation.get("fund_record", []),
        "last": last and date.fromisoformat(last.stem),
        "orders": stored_file(orders),
        "earlier": [*map(stored_file, earlier)],
    }


def _traded_model(runner: Runner, history: ScoreHistory, validation: dict[str, Any]) -> Any:
    """The model that is named, or else was traded last, or else is validation's best."""
    scored = runner.require("scores").read("scores", ["model"])["model"].unique().to_list()
    funds, papers = (
        [row for row in validation.get(table, ()) if row["model"] in scored]
        for table in ("fund_scores", "portfolio_scores")
    )
    # Validation gives every model a portfolio, unless it stops the model.
    judged = "portfolio_scores" in validation
    stopped = set(scored) - {row["model"] for row in papers} if judged else set()
    scored = [model for model in scored if model not in stopped]
    if not scored or live_settings(runner.study).model in stopped:
        raise InputError(
            f"Validation stopped {', '.join(sorted(stopped))} as a suspected leak, so no orders "
            "are made. The table model_scores says why. Remove the leak, or trade another model."
        )
    best = (best_model(funds, papers) or {"model": "ridge" if "ridge" in scored else min(scored)})[
        "model"
    ]
    named, (last, _) = live_settings(runner.study).model, history.published()
    if named not in (None, *scored):
        raise InputError(
            f"live.model: '{named}' cannot be refitted. Use {', '.join(sorted(scored))}."
        )
    before = last and read_period(last)["traded_model"][0]
    model = named or (before if before in scored else best)
    book = {"model": model, "chosen": "named" if named else "best" if model == best else "kept"}
    for row in (row for row in funds or papers if row["model"] == model):
        figures = {"annual": annual_return(row), "sharpe": sharpe_ratio(row)}
        book = {k: row.get(k) for k in _BOOK} | book | figures | {"beyond_chance": earns(row)}
    return book


def orders(settings: Study, build: Build) -> Tables:
    """What to trade: the fund's next step from what is held or, without a fund, the changes of
    the traded model's portfolio."""
    from panelgrove.live.orders import EXPOSURES, orders_table
    from panelgrove.report.exports import to_csv

    about, stored = dict(build.state["book"]), stored_rows(build)
    scores = build.inputs["scores"].read("scores").filter(model=about["model"])
    if settings.has_fund and stored.has("volume"):
        book, exposures = _fund_orders(build, stored, scores, about)
    elif live_settings(settings).holdings is not None:
        raise InputError(
            "live.holdings needs a fund, but the volumes were set aside. Set liquidity.per_dollar."
        )
    else:
        trades = build.inputs["scores"].read("score_trades").filter(model=about["model"])
        closed = trades.join(scores, on="symbol", how="anti")
        book = pl.concat([scores, closed], how="diagonal").select(
            "symbol", held_weight=pl.col("weight") - pl.col("trade"), target_weight="weight"
        )
        exposures, about["start"] = pl.DataFrame(schema=EXPOSURES), _start(build)
        build.check(HOLDINGS, None, judged=False)
        build.check(LIMITS, None, judged=False)
    if "quotes" in (live := build.inputs["live_panel"]).tables:
        notes = live.read("quotes").select("symbol", "note", quoted=True)
        book = book.join(notes, on="symbol", how="left")
        book = book.with_columns(note=pl.when("quoted").then("note").otherwise(pl.lit("no price")))
    table = orders_table(book, scores)
    build.draft.write_file("orders.csv", to_csv(table).encode("utf-8-sig"))
    build.show({"model": about["model"], "expected cost": float(table["cost"].sum())})
    return {
        "orders": table,
        "order_exposures": exposures,
        "live_book": pl.DataFrame([about], _BOOK),
        "checks": check_table(build),
    }


def _start(build: Build) -> str:
    live = live_settings(build.settings)
    if live.holdings or not build.state["last"]:
        return "holdings" if live.holdings else "nothing"
    return "undrifted" if growth_since(build, build.state["last"]) is None else "drifted"


def _fund_orders(
    build: Build, stored: StoredPanel, scores: pl.DataFrame, about: dict[str, Any]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    from panelgrove.live import holdings, trading, window
    from panelgrove.live.orders import ORDERS, FundStep, fund_of, in_shares
    from panelgrove.portfolio.tables import scores_by_model

    settings, state, live = build.settings, build.state, build.inputs["live_panel"]
    step, rules = FundStep(*fund_of(settings)), live_settings(settings)
    capital, quotes = step.fund.capital or 0, live.read("quotes") if settings.prices else None
    if rules.holdings is not None and quotes is not None:
        start = holdings.read_holdings(rules.holdings, quotes["symbol"], notes := list[str]())
        show_notes(build, notes)
    else:
        last = read_kept(state["orders"][0]) if state["orders"] else pl.DataFrame(schema=ORDERS)
        growth = state["last"] and growth_since(build, state["last"])
        start = holdings.carried(last, growth, quotes, capital)
    if quotes is not None:
        start = start.join(quotes, on="symbol", how="left").sort("symbol")
        start = start.select(
            "symbol", "held", held_weight=pl.col("held") * pl.col("price") / capital
        )

    earlier = [read_period(path).filter(model=about["model"]) for path, _ in state["earlier"]]
    dates = [
        stored.calendar["timestamp"].tail(window.RECENT),
        *(e["timestamp"][:1] for e in earlier),
    ]
    panel, risk = panel_and_risk(stored, build.inputs.get("prices"), pl.concat(dates))
    newest = panel.between(scores["timestamp"][0]).replace(executions=None, returns=None)
    if quotes is not None:
        newest = trading.with_halts(newest, quotes)
    own = scores_by_model(newest, scores.rename({"score": "prediction"}))[about["model"]]
    record = _record(fund_record(state["fund_record"], about["model"]), earlier, panel, risk)
    book = step.trade(newest, own, start, risk, record)
    if quotes is not None:
        book = in_shares(book, quotes, capital, rules.lot)

    about |= {"capital": capital, "assumed_ic": step.snapshot.skill()}
    about["start"] = _start(build) if rules.holdings or state["orders"] else "nothing"
    problem = holdings.doubts(start, about["start"], scored_before=bool(state["last"]))
    build.check(HOLDINGS, problem, judged=len(start) > 0)
    slow = f"What is held cannot be traded fast enough to meet these limits: {step.broken}."
    build.check(LIMITS, slow if step.broken else None)
    return step.with_costs(book, panel), step.exposures(book, newest)


def _record(
    validated: pl.DataFrame, earlier: list[pl.DataFrame], panel: "Panel", risk: "Forecasts"
) -> pl.DataFrame:
    """Validation's record, then that of the stored scores. A sealed label is blank in `panel`."""
    from panelgrove.portfolio.skill import score_record
    from panelgrove.portfolio.tables import scores_by_model

    honest = [
        e.filter("before_label").select("model", "timestamp", "symbol", prediction="score")
        for e in earlier
    ]
    after = pl.col("known_time") > (validated["known_time"].max() or date.min)
    scores = scores_by_model(panel, pl.concat(honest)).values() if honest else ()
    return pl.concat([validated, *(score_record(panel, own, risk).filter(after) for own in scores)])


def history_state(runner: Runner) -> dict[str, Any]:
    """What this very run goes on to store is left out, so that storing it makes nothing stale."""
    history, identity = ScoreHistory.at(runner.location, runner.study), runner.identity()
    newest = newest_period(runner)

    def is_ours(path: Path) -> bool:
        return bool(read_period(path).select(*identity).row(0, named=True) == identity)

    files = [path for day, path in history.files().items() if day != newest or not is_ours(path)]
    files += [path for day, path in history.files("orders").items() if day != newest]
    files += [path for path in history.files("judged").values() if not is_ours(path)]
    source = kept.data_file(runner.location, runner.study)
    return {
        "folder": history.folder,
        "files": [*map(stored_file, files)],
        "identity": identity,
        "source": {"series": kept.series_of(runner.study), "data_file": source},
        "validation": validation_record(runner),
    }


def score_history(settings: Study, build: Build) -> Tables:
    """Every period that was ever scored, and how those scores have done."""
    from panelgrove.live import judging, performance, window

    scored, ordered, stored = build.inputs["scores"], build.inputs["orders"], stored_rows(build)
    files, model = ScoreHistory(build.state["folder"]), ordered.read("live_book")["model"].item()
    period, day = _stamped(build, files, model), pl.col("timestamp")
    periods = {day: read_period(path) for day, path in files.files().items()}
    periods = {period["timestamp"][0]: period} | periods
    history = pl.concat((periods[day] for day in sorted(periods)), how="diagonal_relaxed")

    calendar = build.inputs["labeled_panel"].read("calendar")
    readable = window.readable(calendar, settings)["timestamp"]
    labels = judging.dispersions(stored.entry.read("labeled_panel", ["timestamp", "label"]))
    done, ready = files.files("judged"), judging.ready(labels, readable)
    books = pl.concat([ordered.read("orders")[:0], *map(read_kept, files.files("orders").values())])
    judged = judging.judge(history, books, ready.filter(~ready.is_in([*done])), stored, settings)
    record = pl.concat([*(read_period(p).select(*judging.RECORD) for p in done.values()), judged])
    record = record.filter(day <= readable[-1]).sort(judging.KEYS)

    validation = as_frame(build.state["validation"])
    reference = validation.join(labels, on="timestamp", how="left", maintain_order="left")
    ranges = performance.live_ranges(record, reference, settings)
    for check, measure in ((IC, "ic"), (NET, "net")):
        own = ranges.filter(model=model, measure=measure)
        build.check(check, performance.weak_models(own, measure), judged=len(own) > 0)
    # Trades that make up for a period that was never scored are larger than one period's.
    trades = scored.read("score_trades")
    steady = calendar["timestamp"][-2] in periods and bool((trades["last_weight"] != 0).any())
    heavy = performance.heavy_trading(trades, validation, settings) if steady else None
    build.check(TURNOVER, heavy, judged=steady and len(validation) > 0)
    build.check(AS_STORED, performance.rescored(scored.read("scores"), history))
    build.show({"periods": len(periods), "judged": record["timestamp"].n_unique()})
    stamps = {"format": kept.FORMAT, **build.state["identity"]}
    return {
        "score_history": history.drop(kept.UNPUBLISHED),
        "live_record": record,
        "live_ranges": ranges,
        "live_checks": pl.concat(
            [scored.read("checks"), ordered.read("checks"), check_table(build)]
        ),
        "validation": validation,
        "period": period,
        "judged": judged.with_columns(pl.lit(value).alias(name) for name, value in stamps.items()),
    }


def _stamped(build: Build, files: ScoreHistory, model: str) -> pl.DataFrame:
    """The newest scores, as they are stored."""
    newest, labelled = (
        build.inputs["live_panel"].read("newest").select("timestamp", "labelled").row(0)
    )
    stamps = {
        "format": kept.FORMAT,
        "stored_at": kept.now(),
        # Data that were cut back held this period's label when the later one was scored.
        "before_label": not labelled and all(day <= newest for day in files.files()),
        "fit_on": live_settings(build.settings).fit_on,
        **build.state["identity"],
        "traded_model": model,
        **build.state["source"],
    }
    scores = build.inputs["scores"].read("scores")
    return scores.with_columns(pl.lit(value).alias(name) for name, value in stamps.items())
