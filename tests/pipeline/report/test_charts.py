from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from PIL import Image
from sklearn.model_selection import TimeSeriesSplit
from support.evaluation import evaluate, grid
from support.report import elements, tipped, words

from panelgrove.errors import InputError
from panelgrove.evaluation import triage
from panelgrove.regimes import compare_designs
from panelgrove.report import CHARTS, chart, svg
from panelgrove.report.wording import number
from panelgrove.simulation import simulate_market


def draw(name, tables, feature="momentum"):
    return chart(name, tables, **({"feature": feature} if name.startswith("feature_") else {}))


@pytest.mark.parametrize("name", CHARTS)
def test_every_chart_has_marks_a_text_alternative_and_a_small_png(name, with_candidate):
    drawn = draw(name, with_candidate)
    assert elements(drawn, "path")
    assert any(letter.isdigit() for letter in drawn.alt)
    assert "nan" not in drawn.svg().lower()
    assert drawn._repr_svg_().startswith("<svg")
    png = drawn.png()
    assert len(png) < 60_000
    assert np.asarray(Image.open(BytesIO(png)).convert("L")).min() < 100


def test_a_png_has_its_text(tables):
    """The title is alone in the top strip."""
    pixels = np.asarray(Image.open(BytesIO(chart("funnel", tables).png())).convert("L"))
    assert (pixels[:30] < 128).sum() > 300


def test_bars_are_as_long_as_the_ledgers_ics_and_coloured_by_its_notes(tables):
    drawn = chart("ranked_features", tables)
    bars = {tip.split(":")[0]: bar for tip, bar in tipped(drawn, "rect").items()}
    labels = {text.text: float(text.get("x")) for text in elements(drawn, "text")}
    ticks = {float(label): x for label, x in labels.items() if label.startswith("0.")}
    zero, per_ic = ticks[0], (ticks[max(ticks)] - ticks[0]) / max(ticks)
    scored = tables["triage_ledger"].drop_nulls("ic_mean")
    assert bars.keys() == set(scored["feature"])
    for feature, ic, confirmed in scored["feature", "ic_mean", "confirmed"].rows():
        left, width = (float(bars[feature].get(key)) for key in ("x", "width"))
        assert (left, left + width) == pytest.approx(sorted([zero, zero + ic * per_ic]), abs=3)
        assert (bars[feature].get("fill") == svg.BLUE) == confirmed


def test_the_ic_series_has_both_intervals_with_a_ledger_and_neither_without(tables):
    row = tables["triage_ledger"].row(0, named=True)
    drawn = chart("ic_series", tables, features=[row["feature"]])
    assert f"interval {row['ci_low']:+.3f} to {row['ci_high']:+.3f}" in drawn.alt
    assert f"bootstrap {row['bootstrap_low']:+.3f} to {row['bootstrap_high']:+.3f}" in drawn.alt

    alone = chart("ic_series", {"ic_timeseries": tables["ic_timeseries"]})
    assert f"{row['feature']}: Mean {row['ic_mean']:+.3f}" in alone.alt
    assert not any("interval" in text for text in words(alone))


def test_a_stopped_feature_leads_no_chart_and_ranks_only_is_marked():
    risk, shock, blur = np.random.default_rng(0).normal(size=(3, 36, 300))
    label = np.exp(0.4 * risk) * (np.exp(shock) - np.exp(0.5))
    panel = grid(36, 300, risk=risk, answer=label + blur, label=label)
    result = evaluate(panel, ["risk", "answer"], windows=2)
    assert result.ledger["decision"].to_list() == ["PROCEED", "STOP"]
    tables = vars(result) | {"fold_triage": result.ledger.with_columns(fold=0)}
    marked = ("ranked_features", "window_strip", "fold_selection")
    for name in (*marked, "t_statistics", "ic_series", "group_shapes", "spreads"):
        drawn = chart(name, tables)
        assert "risk" in drawn.svg()
        assert "answer" not in drawn.svg()
        assert (
            ("risk\N{DAGGER}" in words(drawn))
            == ("Ranks only" in drawn.caption)
            == (name in marked)
        )
    assert "answer" not in chart("ic_series", {"ic_timeseries": result.ic_timeseries}).svg()
    windows = chart("feature_windows", result, feature="risk")
    assert "in 2 of 2 validation windows, and in 3 of all 3" in windows.alt


def test_the_t_that_is_drawn_is_the_one_that_decides(tables):
    drawn = chart("t_statistics", tables).svg()
    for row in tables["triage_ledger"].drop_nulls("t").iter_rows(named=True):
        assert f"{row['feature']}: {row['naive_t']:+.2f} and {row['t']:+.2f}" in drawn


def test_the_shading_covers_the_volatile_validation_days(tables):
    days = tables["regime_probabilities"].filter(part="validation")
    drawn = chart("regime_probability", tables)
    assert f"on {days['state'].sum():,} of {days.height:,} days" in drawn.alt
    shaded = sum(float(r.get("width")) for r in elements(drawn, "rect") if r.get("x"))
    assert shaded / (drawn.drawing.width - 88) == pytest.approx(days["state"].mean(), abs=0.02)


def test_the_tree_shows_each_leafs_own_rule_and_validation_score(tables):
    nodes = tables["tree_nodes"].filter(fold=2)
    assert nodes.height > 1
    boxes = tipped(chart("tree", tables), "g")
    assert len(boxes) == nodes.height
    for node, (tip, box) in zip(nodes.iter_rows(named=True), boxes.items(), strict=True):
        condition, _, _, scores = (text.text for text in box[2:])
        assert tip.startswith(node["rule"])
        assert f"Validation IC {number(node['val_ic'])}, " in scores
        assert "\ufffd" not in tip
        if node["depth"]:
            assert node["rule"].endswith(condition.replace("≥", ">="))


def test_the_tree_says_what_a_threshold_is_in_and_what_a_leaf_rests_on(tables):
    nodes = pl.concat([tables["tree_nodes"].head(1)] * 5).with_columns(
        node_id=pl.int_range(5),
        parent_id=pl.Series([None, 0, 0, 2, 2]),
        is_leaf=pl.Series([False, True, False, True, True]),
        split_feature=pl.Series(["yield", None, "rate", None, None]),
        split_is_rank=pl.Series([True, None, False, None, None]),
        split_threshold=0.4,
        missing_share=pl.Series([0.0, 0.0, 0.26, 0.26, 0.26]),
        val_periods=pl.Series([12, 12, 12, 11, 1]),
        val_ic=0.327,
    )
    drawn = chart("tree", {"tree_nodes": nodes})
    assert "For rate, the threshold is the variable's own value." in drawn.caption
    assert "A missing value sits at the middle rank" in drawn.caption
    assert {"leaf 1", "leaf 4; 26% missing", "Validation IC +0.327, 1 period"} <= set(words(drawn))
    assert "Missing is the share" in drawn.caption
    unreached = nodes.with_columns(val_ic=None, val_periods=0)
    assert "Not scored in validation" in words(chart("tree", {"tree_nodes": unreached}))


def test_a_tree_stored_by_the_first_release_is_drawn(tables):
    nodes = tables["tree_nodes"].drop("split_is_rank", "missing_share", "val_periods")
    assert "in the series' own units" in chart("tree", {"tree_nodes": nodes}).caption


def test_a_candidates_chart_needs_only_its_tests(tables, with_candidate):
    tests = {"candidate_tests": with_candidate["candidate_tests"]}
    assert chart("candidate_t", tests, feature="momentum") == chart("candidate_t", tests)
    assert chart("candidate_t", tables).alt == "This study names no candidates."


def test_what_was_not_tested_is_not_said_to_be_chance(tables):
    untested = {"p_value": pl.lit(None, pl.Float64), "fdr_sig": False, "note": pl.lit("No test.")}
    without = {name: tables[name].with_columns(**untested) for name in ("ic_by_regime", "ic_decay")}
    for name in ("ic_by_regime", "feature_decay"):
        drawn = draw(name, tables | without)
        assert "not tested" in words(drawn) and "could be chance" not in words(drawn)
        assert "clearest" not in drawn.caption


def test_overlapping_spreads_are_summed_as_a_portfolio_earns_them(tables):
    total = tables["spread_timeseries"].filter(feature="momentum")["spread"].sum()
    for horizon in (1, 3):
        trading = {"tradability": tables["tradability"].with_columns(horizon=horizon)}
        assert f"{total / horizon:+.0%} equal" in draw("feature_spread", tables | trading).alt


@pytest.mark.parametrize("middles", [("12m", "36m", "60m"), ("x" * 99, "x" * 98, "x" * 97)])
def test_long_names_that_differ_only_in_the_middle_get_different_labels(tables, middles):
    names = [f"{'operating_income_' * 3}{middle}{'_over_total_assets' * 3}" for middle in middles]
    ledger = tables["triage_ledger"].head(3).with_columns(feature=pl.Series(names))
    labels = [
        text for text in words(chart("ranked_features", {"triage_ledger": ledger})) if "…" in text
    ]
    assert len(set(labels)) == 3
    assert len(middles[0]) > 3 or all(any(m in label for label in labels) for m in middles)


def test_the_mosaics_rows_give_their_rules(tables):
    leaves = tables["tree_nodes"].filter("is_leaf", fold=0)["node_id", "rule"].rows()
    rules = {f"leaf {n}: {rule.split(' & ', 1)[1]}" for n, rule in leaves}
    assert rules <= {*words(chart("mosaic", tables, fold=0))}


def test_the_mosaic_has_a_cell_for_each_scored_leaf_and_date_in_its_own_colour(tables):
    cells = tables["tree_mosaic"].filter(fold=0).drop_nulls("rank_ic")
    drawn = chart("mosaic", tables, fold=0)
    bounds = [float(text[5:]) for text in words(drawn) if text.startswith("from ")]
    shades = [
        path.get("d").count("M")
        for path in elements(drawn, "path")
        if path.get("fill", "none") != "none"
    ]
    assert shades == np.histogram(cells["rank_ic"], [-1, *bounds, 1])[0].tolist()


def test_the_cumulative_ic_ends_at_each_models_sum(tables):
    alt = chart("cumulative_ic", tables).alt
    for model, mean, periods in tables["model_scores"]["model", "ic_mean", "n_periods"].rows():
        assert f"{model} {mean * periods:+.2f}" in alt


def test_the_timeline_shows_the_seal_when_it_is_known(tables):
    assert f"seal, {tables['holdout_status']['seal'][0]}" in words(chart("fold_timeline", tables))
    assert "holdout" not in chart("fold_timeline", {"folds": tables["folds"]}).alt


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("fold_selection", "fold_triage"),
        ("spreads", "tradability"),
        ("regime_probability", "regime_probabilities"),
        ("design_errors", "regime_designs"),
        ("ic_by_regime", "ic_by_regime"),
        ("tree", "tree_nodes"),
        ("cumulative_ic", "model_ic"),
    ],
)
def test_an_assets_chart_needs_only_its_own_table_for_one_fold(name, table, tables):
    own = tables[table].filter(fold=1) if "fold" in tables[table].columns else tables[table]
    assert elements(chart(name, {table: own}), "path")
    assert chart(name, {table: own.clear()}).alt


def one_fold(tables, fold=1):
    return {n: t.filter(fold=fold) if "fold" in t.columns else t for n, t in tables.items()}


@pytest.mark.parametrize("name", ["tree", "regime_probability", "fold_selection", "design_errors"])
@pytest.mark.parametrize("fold", [0, 1])
def test_one_folds_picture_names_its_fold(name, fold, tables):
    assert chart(name, one_fold(tables, fold)).title.startswith(f"Fold {fold}")
    assert name == "tree" or "Fold" not in chart(name, tables).title


def test_one_folds_regimes_include_its_training_days(tables):
    drawn, days = (
        chart("regime_probability", one_fold(tables)),
        one_fold(tables)["regime_probabilities"],
    )
    assert drawn == chart("regime_probability", tables, fold=1)
    assert f"From {days['timestamp'][0]} to {days['timestamp'][-1]}" in drawn.alt
    assert "training ends" in words(drawn)


def test_one_folds_selection_leads_with_what_proceeds_however_weak(tables):
    triage = one_fold(tables)["fold_triage"].drop_nulls("ic_mean").sort(pl.col("ic_mean").abs())
    decisions = ["PROCEED", *["REVISE"] * (triage.height - 1)]
    drawn = chart(
        "fold_selection", {"fold_triage": triage.with_columns(decision=pl.Series(decisions))}, top=2
    )
    assert f"selected 1 of {triage.height} features" in drawn.title
    assert [tip.split(":")[0] for tip in tipped(drawn, "rect")] == list(triage["feature"][[0, -1]])


def test_one_folds_design_errors_are_written_beside_their_bars(tables):
    rmse = one_fold(tables)["regime_designs"]["rmse"].to_numpy().reshape(2, 3)
    expected = [number(change, "+.1%") for change in (rmse[:, 1:] / rmse[:, :1] - 1).ravel()]
    assert words(chart("design_errors", one_fold(tables)))[-4:] == expected


def test_a_full_tree_of_depth_3_fits_1000_pixels_with_its_text_whole_and_unshrunk(tables):
    parents = [None, 0, 1, 2, 2, 1, 5, 5, 0, 8, 9, 9, 8, 12, 12]
    nodes = pl.concat([tables["tree_nodes"].head(1)] * 15).with_columns(
        node_id=pl.int_range(15),
        parent_id=pl.Series(parents),
        is_leaf=pl.Series([node not in parents for node in range(15)]),
        split_feature=pl.lit("earnings_to_price"),
        split_threshold=0.333,
        n_samples=1_234_567,
        p_value=0.002,
    )
    drawn = chart("tree", {"tree_nodes": nodes})
    assert not any("…" in text for text in words(drawn))
    assert drawn.drawing.width < Image.open(BytesIO(drawn.png(max_width=1000))).width <= 1000


def test_max_width_shrinks_a_png_and_never_enlarges_it(tables):
    drawn = chart("funnel", tables)
    width, height = Image.open(BytesIO(drawn.png())).size
    for most in (333, 500, 601):
        small = Image.open(BytesIO(drawn.png(max_width=most)))
        assert small.width == most
        assert small.height == pytest.approx(height * most / width, abs=1.5)
    assert drawn.png(max_width=5000) == drawn.png()
    with pytest.raises(InputError, match="at least 100"):
        drawn.png(max_width=0)


def test_charts_take_the_librarys_results_as_polars_or_pandas():
    market = simulate_market(firms=80, months=60, noise=1)
    columns = {"label": "next_return", "date": "timestamp", "entity": "symbol"}
    polars, pandas = (
        triage(frame, features=market.features, **columns)
        for frame in (market.panel, market.panel.to_pandas())
    )
    for name in ("ranked_features", "ic_series", "window_strip", "spreads", "feature_spread"):
        assert draw(name, polars).svg() == draw(name, pandas).svg()
    designs = compare_designs(market.market, TimeSeriesSplit(2, gap=5))
    for name in ("regime_probability", "design_errors", "forecast_errors", "importances"):
        assert elements(chart(name, designs), "path")


@pytest.mark.parametrize("name", [name for name in CHARTS if name.startswith("feature_")])
def test_a_feature_without_figures_says_so(name, tables):
    others = pl.col("feature") != "momentum"
    without = {
        key: table.filter(others)
        if "feature" in table.columns and key != "triage_ledger"
        else table
        for key, table in tables.items()
    }
    assert draw(name, without).alt == "Not measured for this feature."


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("pie", {}, "no chart 'pie'. Choose one of .*ranked_features"),
        ("funnel", {"colour": "red"}, "takes width"),
        ("feature_decay", {}, "takes feature, width"),
        ("feature_decay", {"feature": "momentun"}, "no feature 'momentun'"),
        ("ranked_features", {"top": 0}, "at least 1"),
        ("tree", {"fold": 9}, r"no fold 9. Choose one of \[0, 1, 2\]"),
        ("importances", {"estimator": "lasso"}, "Choose among ridge with baseline"),
    ],
)
def test_a_bad_request_names_the_remedy(name, options, message, tables):
    with pytest.raises(InputError, match=message):
        chart(name, tables, **options)


def test_a_missing_table_is_named():
    with pytest.raises(InputError, match=r"give it as {'funnel': frame}"):
        chart("funnel", {})


def test_the_matrix_writes_each_large_correlation_in_its_own_cell(tables):
    drawn = chart("correlation_matrix", tables)
    places = {text.text: text for text in elements(drawn, "text")}
    row_of = {label.split()[0]: label for label in places if label.endswith(")")}
    pairs = tables["correlated_pairs"]["feature_a", "feature_b", "correlation"].rows()
    assert pairs
    for a, b, correlation in pairs:
        column, row = places[row_of[a].split()[1].strip("()")], places[row_of[b]]
        at = (column.get("x"), row.get("y"))
        cells = [
            text.text for text in elements(drawn, "text") if (text.get("x"), text.get("y")) == at
        ]
        assert [float(cell) for cell in cells] == [round(correlation, 2)]


def test_max_width_shrinks_an_svg_without_cutting_it(tables):
    drawn = chart("funnel", tables)
    whole, small = (ElementTree.fromstring(drawn.svg(max_width=most)) for most in (None, 200))
    assert small.get("width") == "200"
    assert small.get("viewBox") == whole.get("viewBox")
    assert drawn.svg(max_width=5000) == drawn.svg()
