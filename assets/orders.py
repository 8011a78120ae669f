"""The traded model's orders, and which model that is."""

from datetime import date
from typing import TYPE_CHECKING, Any

import polars as pl

from panelgrove.assets.fund import panel_and_risk
from panelgrove.assets.inputs import show_notes
from panelgrove.assets.scores import (
    check_table,
    growth_since,
    newest_period,
    stored_file,
    stored_rows,
)
from panelgrove.best import annual_return, best_model, earns, sharpe_ratio, wins
from panelgrove.cache.build import Build, Check
from panelgrove.cache.ranked import StoredPanel
from panelgrove.cache.runner import Runner
from panelgrove.errors import InputError
from panelgrove.records.history import read_kept
from panelgrove.records.scores import ScoreHistory, read_period
from panelgrove.records.trials import Search, keep_trial, recorded_search
from panelgrove.records.validation import (
    fund_record,
    stopped_models,
    validate_once,
    validation_record,
)
from panelgrove.study import Study
from panelgrove.study.live import live_settings

if TYPE_CHECKING:
    from panelgrove.panel.panel import Panel
    from panelgrove.portfolio.risk import Forecasts

Tables = dict[str, pl.DataFrame]

HOLDINGS = Check("known_holdings", "What is held is known, and has a price.", blocking=False)
LIMITS = Check("fund_limits", "The orders bring the fund within its limits.", blocking=False)
CHECKS = (HOLDINGS, LIMITS)

_VERDICT = ("annual", "annual_low", "annual_high", "confidence", "sharpe", "p_holm")
_BOOK: dict[str, Any] = {
    **dict.fromkeys(("model", "chosen", "basis"), pl.String),
    **dict.fromkeys(_VERDICT, pl.Float64),
    "beyond_chance": pl.Boolean,
    "start": pl.String,
    **dict.fromkeys(("capital", "assumed_ic"), pl.Float64),
}


def before_orders(runner: Runner) -> None:
    """The choice of a model and the fund's trust in it need validation, and the verdict a trial."""
    validate_once(runner)
    keep_trial(runner)


def orders_state(runner: Runner) -> dict[str, Any]:
    history, newest = ScoreHistory.at(runner.location, runner.study), newest_period(runner)
    validation, (last, orders) = validation_record(runner) or {}, history.published(newest)
    earlier = [path for day, path in history.files().items() if day < newest]
    return {
        "book": _traded_model(runner, history, validation),
        "search": recorded_search(runner),
        "fund_record": validation.get("fund_record", []),
        "last": last and date.fromisoformat(last.stem),
        "orders": stored_file(orders),
        "earlier": [*map(stored_file, earlier)],
    }


def _traded_model(runner: Runner, history: ScoreHistory, validation: dict[str, Any]) -> Any:
    """The row of `live_book` for the model that is named, or was traded last, or else is best."""
    scored = runner.require("scores").read("scores", ["model"])["model"].unique().to_list()
    funds, papers = (
        [row for row in validation.get(table, ()) if row["model"] in scored]
        for table in ("fund_scores", "portfolio_scores")
    )
    stopped = set(stopped_models(validation, runner.study)) & set(scored)
    scored = [model for model in scored if model not in stopped]
    if not scored or live_settings(runner.study).model in stopped:
        raise InputError(
            f"Validation stopped {', '.join(sorted(stopped))} as a suspected leak, so no orders "
            "are made. The table model_scores says why. Remove the leak, or trade another model."
        )
    fallback = {"model": "ridge" if "ridge" in scored else min(scored)}
    best = (best_model(funds, papers) or fallback)["model"]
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
    if about.get("beyond_chance") and (search := build.state["search"]):
        about["beyond_chance"] = wins(about["annual"], _p_search(search, about["model"]))
    about["start"], growth = _start(build)
    if settings.has_fund and stored.has("volume"):
        book, exposures = _fund_orders(build, stored, scores, growth, about)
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
        exposures = pl.DataFrame(schema=EXPOSURES)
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


def _p_search(search: Search, model: str) -> float | None:
    """The p-value of the model's return, allowing for every trial, as the report gives it."""
    from panelgrove.records.search import search_tables

    rows = search_tables(search.trials, search.current)["trials"].filter("current", model=model)
    return next(iter(rows["p_search"]), None)


def _start(build: Build) -> tuple[str, pl.DataFrame | None]:
    """What the orders start from, and the growth of the last book if that is it and is known."""
    if live_settings(build.settings).holdings:
        return "holdings", None
    if not build.state["last"]:
        return "nothing", None
    growth = growth_since(build, build.state["last"])
    return "undrifted" if growth is None else "drifted", growth


def _fund_orders(
    build: Build,
    stored: StoredPanel,
    scores: pl.DataFrame,
    growth: pl.DataFrame | None,
    about: dict[str, Any],
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The fund's book and its exposures. What `live_book` says of a fund is added to `about`."""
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
    record = _skill_record(fund_record(state["fund_record"], about["model"]), earlier, panel, risk)
    book = step.trade(newest, own, start, risk, record)
    if quotes is not None:
        book = in_shares(book, quotes, capital, rules.lot)

    about |= {"capital": capital, "assumed_ic": step.snapshot.skill()}
    if not (rules.holdings or state["orders"]):
        about["start"] = "nothing"
    problem = holdings.uncertain_start(start, about["start"], scored_before=bool(state["last"]))
    build.check(HOLDINGS, problem, judged=len(start) > 0)
    slow = f"What is held cannot be traded fast enough to meet these limits: {step.broken}."
    build.check(LIMITS, slow if step.broken else None)
    return step.with_costs(book, panel), step.exposures(book, newest)


def _skill_record(
    validated: pl.DataFrame, earlier: list[pl.DataFrame], panel: "Panel", risk: "Forecasts"
) -> pl.DataFrame:
    """Validation's record, then that of the stored scores. A sealed label is blank in `panel`."""
    from panelgrove.portfolio.skill import score_record
    from panelgrove.portfolio.tables import scores_by_model

    forecasts = [
        e.filter("before_label").select("model", "timestamp", "symbol", prediction="score")
        for e in earlier
    ]
    after = pl.col("known_time") > (validated["known_time"].max() or date.min)
    scores = scores_by_model(panel, pl.concat(forecasts)).values() if forecasts else ()
    return pl.concat([validated, *(score_record(panel, own, risk).filter(after) for own in scores)])
