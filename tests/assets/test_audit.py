"""The audit passes honest studies, and catches planted leaks that get past every check."""

from dataclasses import replace
from datetime import date
from functools import wraps

import numpy as np
import polars as pl
import pytest
from support.prices import price_project
from support.studies import Project

from panelgrove import models, panel, regimes, simulate_market
from panelgrove.assets import audit, audit_runs, stage
from panelgrove.assets.graph import study_graph
from panelgrove.audit.comparison import first_difference
from panelgrove.errors import InputError
from panelgrove.fund import backtesting
from panelgrove.inputs import universe
from panelgrove.live import refitting, window
from panelgrove.panel import as_of, building, calendar
from panelgrove.portfolio import costs, risk, simulator
from panelgrove.regimes import RegimeModel, fitting
from panelgrove.report.findings import findings
from panelgrove.signals import panel as price_panel
from panelgrove.study.join import Span

DAY, FIRM, LABEL = pl.col("timestamp"), pl.col("symbol"), pl.col("label")
FUND = {"capacity": []}


def small(root, **sections):
    """Three folds of four months, with annual accounts. One feature stops in the first fold."""
    market = simulate_market(firms=50, months=77, noise=1)
    project = Project(market.write(root), root / "results")
    early = pl.when(DAY.dt.year() < 2021).then("noise_01")
    # The market goes on for a month after the newest decision.
    project.edit_panel(lambda rows: rows.with_columns(early).filter(DAY.lt(DAY.max())))
    accounts = market.panel.filter(DAY.dt.month() == 12).select(DAY, FIRM, book="momentum")
    accounts.write_parquet(root / "accounts.parquet")
    project.configure(
        panel={"join": [{"path": "accounts.parquet", "lag": "4 months"}]},
        folds={"count": 3, "train": "expanding", "validation": 4},
        holdout={"last": 6},
        models=["ridge"],
        trees={"regressors": "all"},
    )
    project.configure(**sections)
    return project


@pytest.fixture(scope="module")
def panels(tmp_path_factory):
    sections = {"liquidity": {"volume": "market_cap"}, "fund": FUND, "live": {}}
    sections |= {"universe": {"min_size_rank": 0.05}, "portfolio": {"cost_bps": 10}}
    with small(tmp_path_factory.mktemp("panels"), **sections).runner() as runner:
        yield runner


@pytest.fixture(scope="module")
def prices(tmp_path_factory):
    """With a delay and a fund. Halts and bad ticks span the cuts, and a split was missed."""
    root = tmp_path_factory.mktemp("prices")
    project = price_project(root, market=None, fund=FUND, liquidity={"per_dollar": 1}, live={})
    project.configure(panel={"features": ["vol_1m", "st_rev"]}, folds={"count": 2, "validation": 3})
    bars = pl.read_parquet(root / "bars.parquet")
    for firm, ratio, *days in [
        ("T00", 0.4, date(2019, 10, 31), date(2019, 10, 31)),
        ("T01", 0.1, date(2019, 12, 2), date(2019, 12, 3)),
        ("T02", 0.5, date(2018, 3, 7), date.max),
        ("T03", None, date(2019, 10, 20), date(2020, 1, 10)),
        ("T04", None, date(2020, 2, 26), date(2020, 6, 10)),
        ("T05", None, date(2019, 11, 15), date.max),
    ]:
        wrong = pl.when(FIRM.eq(firm) & DAY.is_between(*days)).then(ratio).otherwise(1)
        bars = bars.with_columns(pl.col("open", "high", "low", "close") * wrong)
    bars.drop_nulls().write_parquet(root / "bars.parquet")
    with project.runner() as runner:
        yield runner


def planted_in(honest, leaky, *stages, extra=(), graph=None):
    """A run of these stages. What does not follow from the `leaky` one is the honest run's."""
    real = honest.aside(honest.study, graph or study_graph(honest.study, extra))
    changed = real.graph.downstream(leaky)
    shared = [name for name in real.graph.upstream("folds", *stages) if name not in changed]
    real.entries = {k: v for k, v in honest.entries.items() if k.split(".")[0] in shared}
    real.build_all("folds", *stages)
    return real


@pytest.fixture
def first_failure(request, monkeypatch):
    """Plants a leak, and audits as far as it takes to catch it."""

    def audited(study, plant, leaky, shown, cuts):
        honest = request.getfixturevalue(study)
        honest.build_all(*honest.graph.needs.get(leaky, ()))
        plant(monkeypatch)
        real = planted_in(honest, leaky, shown)
        if cuts == "calendar":
            findings = audit.findings_of(real, [shown], [])
        elif cuts == "seal":
            findings = audit.cuts_at_seal(real, [shown])
        else:
            findings = audit.cuts_in_folds(real, [shown], cuts)
        return next((str(finding) for finding in findings if not finding.passed), "none")

    return audited


def wrapping(owner, name):
    """Makes a leak of a function that takes the honest one, and then its arguments."""

    def leak(function):
        @wraps(function)
        def plant(monkeypatch):
            honest = getattr(owner, name)
            monkeypatch.setattr(owner, name, lambda *a, **k: function(honest, *a, **k))

        return plant

    return leak


@wrapping(models, "fit_fold")
def one_fold_trains_on_a_validation_month(honest, unfitted, rows, fold):
    return honest(
        unfitted, rows, replace(fold, train_end=fold.val_start) if fold.fold == 1 else fold
    )


@wrapping(models, "fit_fold")
def one_fold_scales_by_later_features(honest, unfitted, rows, fold):
    fit = honest(unfitted, rows, fold)
    later = rows.between(fold.val_end).ranks[0, 0] * (fold.fold == 1)
    return replace(fit, unlabelled=fit.unlabelled.replace(ranks=fit.unlabelled.ranks + later))


@wrapping(models, "fit_fold")
def one_fold_predicts_only_labelled_rows(honest, unfitted, rows, fold):
    if fold.fold == 1:
        ranks = rows.ranks * rows.rows["label"].is_not_null().to_numpy()
        rows = rows.replace(ranks=ranks)
    return honest(unfitted, rows, fold)


@wrapping(building, "rank_block")
def an_unused_feature_is_next_months(honest, block, *rest):
    return honest(block.with_columns(pl.col("size").shift(-1).over(FIRM)), *rest)


@wrapping(panel, "build_timeline")
def a_label_crosses_the_seal(honest, *arguments):
    timeline = honest(*arguments)
    longer = LABEL + LABEL.shift(-1).over(FIRM) / 100
    return replace(timeline, rows=timeline.rows.with_columns(longer))


@wrapping(panel, "build_timeline")
def a_label_was_earned_before_its_decision(honest, *arguments):
    timeline = honest(*arguments)
    return replace(timeline, rows=timeline.rows.with_columns(LABEL.shift(6).over(FIRM)))


@wrapping(universe, "left_out")
def a_universe_keeps_survivors(honest, rows, *rest):
    fails = DAY.max().over(FIRM) < DAY.dt.offset_by("2mo").clip(upper_bound=DAY.max())
    return pl.select(pl.when(rows.select(fails).to_series()).then(pl.lit("fails"))).to_series()


@wrapping(price_panel, "price_panel")
def a_signal_knows_who_survives(honest, bars, *rest):
    made = honest(bars, *rest)
    survives = (DAY.max().over(FIRM) == DAY.max()).cast(pl.Float64)
    return replace(made, signals=made.signals.with_columns(planted=survives))


@wrapping(Span, "of")
def every_lag_is_a_month_short(honest, typed):
    span = honest(typed)
    return span._replace(length=span.length - 1)


@wrapping(as_of, "_later")
def a_lag_in_months_counts_days(honest, dates, span):
    return honest(dates, span._replace(unit="days"))


@wrapping(calendar, "execution_days")
def a_label_is_known_before_its_delay(honest, periods, period, days, delay):
    return honest(periods, period, days, 0)


@wrapping(calendar, "_decision_times")
def decisions_see_a_further_day_of_the_market(honest, *arguments):
    return honest(*arguments) + np.timedelta64(1, "D")


def in_the_book(change):
    """`change` takes the book and the date's rows, and gives the scores."""

    @wrapping(simulator._Book, "step")
    @wraps(change)
    def plant(honest, book, date, scores, policy):
        return honest(book, date, change(book, pl.Series(scores)).to_numpy(), policy)

    return plant


@in_the_book
def weights_are_the_labels_rank(book, scores):
    return book.panel.rows["label"]


@in_the_book
def weights_skip_firms_without_a_label(book, scores):
    return scores + 0 * book.panel.rows["label"]


@wrapping(costs.ProportionalCosts, "rates")
def costs_rise_with_the_label(honest, model, rows):
    rates = honest(model, rows)
    return rates._replace(spread=rates.spread * (1 + rows["label"].fill_null(0).to_numpy()))


@wrapping(costs, "liquidity")
def costs_use_later_volumes(honest, rows):
    return honest(rows.with_columns(pl.col("volume").mean().over(FIRM)))


@wrapping(risk._History, "__init__")
def risk_uses_a_return_a_month_early(honest, history, *arguments):
    honest(history, *arguments)
    history.known = history.known - np.timedelta64(32, "D")


@wrapping(backtesting, "_model_volatility")
def a_risk_forecast_counts_missing_labels(honest, rows, run, *rest):
    labelled = rows.rows.group_by(DAY, maintain_order=True).agg(LABEL.count())["label"]
    return honest(rows, run, *rest) + 1 / labelled.to_numpy()


@wrapping(simulator, "skill")
def skill_is_known_in_advance(honest, record, day, horizon):
    return honest(record, day.max, horizon) + record["ic"].mean() ** 2


@wrapping(RegimeModel, "filter")
def regimes_are_smoothed(honest, model, days):
    return model.to_hmmlearn().predict_proba(days)


def regimes_are_fitted_on_all_days(monkeypatch):
    fit, training_days, everything = fitting._fit, fitting.training_days, []

    def remember(features, fold):
        everything.append(features)
        return training_days(features, fold)

    monkeypatch.setattr(fitting, "training_days", remember)
    monkeypatch.setattr(fitting, "_fit", lambda _, *rest: fit(everything[-1], *rest))


@wrapping(regimes, "compare_fold_designs")
def a_market_forecast_is_its_own_target(honest, *arguments):
    tables = honest(*arguments)
    return tables | {"regime_forecasts": tables["regime_forecasts"].with_columns(forecast="target")}


@wrapping(window, "readable")
def live_scores_are_fitted_on_sealed_labels(honest, calendar, study):
    return calendar.head(-1)


@wrapping(refitting, "refit_regime")
def live_scores_see_later_market_days(honest, market, *rest):
    return honest(market.with_columns(pl.col("close").shift(-3).forward_fill()), *rest)


@wrapping(audit_runs, "write_scrambled")
def nothing_is_replaced(honest, study, *_):
    return study


TREES, BOOK, FUNDS, ROWS = "panel_trees", "portfolio_scores", "fund_scores", "labeled_panel"
REGIMES = "regime_probabilities"
LEAKS = [
    # The study, the leak, the stage that has it, the stage that is audited, the cuts, the finding.
    ("panels", one_fold_trains_on_a_validation_month, TREES, TREES, [0, 1], "fold 1, column"),
    ("panels", one_fold_scales_by_later_features, TREES, TREES, [0, 1], "predictions of fold 1"),
    ("panels", one_fold_predicts_only_labelled_rows, TREES, TREES, [0, 1], "predictions of fold 1"),
    ("panels", an_unused_feature_is_next_months, ROWS, "folds", [0], "labeled_panel, column size"),
    ("panels", a_label_crosses_the_seal, ROWS, ROWS, "seal", "labeled_panel, column label"),
    ("panels", a_label_was_earned_before_its_decision, ROWS, "folds", [0], "were earned before"),
    ("panels", a_universe_keeps_survivors, "universe", "folds", [0], "column timestamp went"),
    ("prices", a_signal_knows_who_survives, "prices", "signals", [0], "signals, column planted"),
    ("panels", every_lag_is_a_month_short, "joined_features", ROWS, "calendar", "before its lag"),
    ("panels", a_lag_in_months_counts_days, "joined_features", ROWS, "calendar", "before its lag"),
    ("prices", a_label_is_known_before_its_delay, ROWS, ROWS, "calendar", "the known_time of"),
    ("panels", decisions_see_a_further_day_of_the_market, ROWS, ROWS, "calendar", "decision_time"),
    ("panels", weights_are_the_labels_rank, BOOK, BOOK, [0], "portfolio_weights"),
    ("prices", weights_skip_firms_without_a_label, BOOK, BOOK, [0], "portfolio_weights"),
    ("panels", costs_rise_with_the_label, BOOK, BOOK, [0], "portfolio_returns, column cost"),
    ("panels", costs_use_later_volumes, FUNDS, FUNDS, [0], "table fund_"),
    ("panels", risk_uses_a_return_a_month_early, FUNDS, FUNDS, [0], "table fund_"),
    ("panels", a_risk_forecast_counts_missing_labels, FUNDS, FUNDS, [0], "forecast_volatility"),
    ("panels", skill_is_known_in_advance, FUNDS, FUNDS, [0], "table fund_"),
    ("panels", regimes_are_smoothed, REGIMES, REGIMES, [0], "fold 0, column p_volatile"),
    ("panels", regimes_are_fitted_on_all_days, REGIMES, REGIMES, [0], "regime_models"),
    ("panels", a_market_forecast_is_its_own_target, *["regime_designs"] * 2, [0], "n forecast"),
    ("panels", live_scores_are_fitted_on_sealed_labels, "live_panel", ROWS, "seal", "sealed rows"),
    (
        "panels",
        live_scores_see_later_market_days,
        "scores",
        ROWS,
        "seal",
        "Cut of live",
    ),
    ("panels", nothing_is_replaced, "folds", "folds", [0], "shows nothing"),
]


@pytest.mark.parametrize("study", ["panels", "prices"])
def test_honest_studies_pass(request, study):
    real = request.getfixturevalue(study)
    findings = list(audit.findings_of(real, audit._audited(real.graph), real.folds))
    assert [finding.problem for finding in findings] == [None] * (len(real.folds) + 4)
    assert all(finding.tables for finding in findings)


@pytest.mark.parametrize("leak", LEAKS, ids=lambda leak: leak[1].__name__)
def test_a_planted_leak_is_caught(first_failure, leak):
    assert leak[-1] in first_failure(*leak[:-1])


def test_features_chosen_from_the_whole_period_ledger(panels):
    trees = panels.graph[TREES]

    @wraps(trees.function)
    def leaky(**inputs):
        ledger = inputs["build"].inputs["triage_ledger"].read("triage_ledger")
        return trees(**inputs | {"fold_triage": ledger})

    graph = panels.graph.replacing(replace(trees, function=leaky, needs=("triage_ledger",)))
    real = planted_in(panels, TREES, TREES, graph=graph)
    assert "fitted_models" in next(audit.cuts_in_folds(real, [TREES], [0])).problem


def test_new_stages_are_covered_without_being_listed(panels):
    @stage
    def mean_ic(ic_timeseries, fold):
        return ic_timeseries.filter(DAY.le(fold.val_start)).select("ic").mean()

    @stage
    def smoothed(model_ic):
        return model_ic.with_columns(pl.col("ic").rolling_mean(3, center=True, min_samples=1))

    @stage
    def hits(predictions, fold):
        return predictions.select(hits=(pl.col("prediction") * LABEL > 0).mean())

    names = ["hits", "mean_ic", "smoothed"]
    real = planted_in(panels, "hits", *names, extra=[hits, mean_ic, smoothed])
    assert set(names) < set(audit._audited(real.graph))
    first, middle = (finding.problem for finding in audit.cuts_in_folds(real, names, [0]))
    assert "table mean_ic of fold 0, column ic" in first and "hits" not in first + middle
    assert "table smoothed, column ic" in middle


def test_overlapping_labels_ensembles_and_indicators_pass_and_nothing_is_kept(tmp_path):
    few = {"n_estimators": 4}
    trees = {"indicators": ["garch_forecast"], "predictor": "vol_weighted_ridge"}
    project = small(
        tmp_path,
        label={"timing": "same_period", "horizon": 3},
        folds={"count": 2},
        models=["tree", "forest", "boost"],
        trees=trees | {"forest": few, "boost": few},
        live={"fit_on": "all"},
        panel={"known_at": "start"},
    )
    result = project.invoke("audit")
    assert result.exit_code == 0, result.output
    assert result.output.count("tables are the same") == 6
    assert "cannot see a leak that is already inside your features" in result.output
    assert not list(tmp_path.rglob("*.jsonl"))
    assert [p.name for p in project.folder.rglob("*") if p.is_file()] == [".run.lock"]


def test_a_file_with_an_impossible_ic_is_stopped_with_its_blend(tmp_path):
    seen = {"name": "seen", "predictions": "seen.parquet"}
    mixed = {"name": "mixed", "blend": {"ridge": 50, "seen": 1}}
    sections = {"market": None, "liquidity": {"volume": "market_cap"}, "fund": FUND}
    project = small(tmp_path, models=["ridge", seen, mixed], folds={"count": 1}, **sections)
    rows = pl.read_parquet(project.panel_file).select(DAY, FIRM, prediction="next_return")
    rows.write_parquet(tmp_path / "seen.parquet")
    project.build("model_scores", BOOK, FUNDS)
    scores = project.table("model_scores")
    assert scores.filter("stopped")["model", "ic_mean"].rows() == [("seen", None), ("mixed", None)]
    for table in ("model_ic", "portfolio_scores", "portfolio_weights", "fund_scores"):
        assert set(project.table(table)["model"]) == {"ridge"}
    assert "was stopped as a suspected leak" in " ".join(findings(project.tables()))
    with project.runner() as runner:
        found = next(audit.findings_of(runner, ["model_scores"], []))
    assert "seen: stopped as a suspected leak, since its IC of 1.00" in str(found)
    assert project.invoke("holdout", "--reason", "a test").exit_code == 0
    for table in ("holdout_portfolio_scores", "holdout_fund_scores"):
        assert set(project.table(table)["model"]) == {"ridge"}


@pytest.mark.parametrize(("step", "same"), [(1e-13, True), (1e-11, False)])
def test_floats_agree_to_1e_12_also_inside_a_stored_model(step, same):
    def table(x):
        return pl.DataFrame({"ic": [x, None], "definition": [f'{{"beta": [{x}]}}', "{}"]})

    for column in ("ic", "definition"):
        found = first_difference(table(0.5).select(column), table(0.5 + step).select(column))
        assert found is None if same else f"column {column} moved in 1 rows" in found


def test_a_column_called_definition_need_not_hold_a_model():
    before, after = (pl.DataFrame({"definition": ["value", text]}) for text in ("size", None))
    assert "column definition moved in 1 rows" in first_difference(before, after)


def test_a_stopped_model_gets_no_live_weights_or_orders(tmp_path):
    own = {"name": "peeks", "class": "support.leaks.Peeks"}
    own["params"] = {"path": str(tmp_path / "panel.parquet")}
    project = small(tmp_path, models=[own], folds={"count": 1}, market=None, live={})
    project.edit_panel(lambda rows: rows.drop("noise_01"))
    project.build("orders")
    assert project.table("live_book")["model"].item() == "ridge"
    scores = pl.read_csv(project.folder / "scores.csv")
    assert set(scores.drop_nulls("score")["model"]) == {"ridge", "peeks"}
    assert set(scores.filter(pl.col("weight") != 0)["model"]) == {"ridge"}
    assert set(project.table("score_trades")["model"]) == {"ridge"}
    assert "suspected leak" in project.table("live_models").filter(model="peeks")["note"].item()
    project.configure(live={"model": "peeks"})
    with pytest.raises(InputError, match="Validation stopped peeks"):
        project.build("orders")
