"""The tables for papers, against pandas and statsmodels."""

import io
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from statsmodels.multivariate.manova import MANOVA
from support.factors import NAMES, french_factors, write_french

import panelgrove as pg

ODD = r"=1+1 \input{x}_%<b>"
FACTORS = french_factors().tail(61)
EARNED = (FACTORS.drop("date")[1:] / 100).to_pandas()
MODELS = {"none": [], "market": NAMES[:1], "all": NAMES}


def make_frame(firms=80):
    rng = np.random.default_rng(0)
    month, firm = np.indices((60, firms)).reshape(2, -1)
    signal, a, b, noise = rng.normal(size=(4, len(firm)))
    label = 0.004 * signal + EARNED["Mkt-RF"].to_numpy()[month] * (1 + 0.2 * signal) + 0.08 * noise
    columns = {ODD: signal, "a": a + signal, "b": b, "label": label}
    holed = {n: np.where(rng.random(len(firm)) < 0.05, np.nan, v) for n, v in columns.items()}
    keys = {"date": FACTORS["date"].gather(month), "firm": firm.astype(str)}
    others = {"size": rng.lognormal(size=len(firm)), "venue": np.where(firm % 3, "other", "NYSE")}
    return pl.DataFrame(keys | holed | others, nan_to_null=True)


def panel_of(frame, **more):
    roles = {"date": "date", "entity": "firm", "label": "label", "size": "size", "group": "venue"}
    return pg.Panel(frame, **roles, **more)


FRAME = make_frame()
PANEL, ROWS = panel_of(FRAME), FRAME.to_pandas()


@pytest.fixture(scope="module")
def tables():
    return pg.paper_tables(PANEL, ODD, controls=["a", "b"], factors=FACTORS)


def portfolios(weights, subset=False):
    def one_date(rows):
        setters = rows[rows["venue"] == "NYSE"] if subset else rows
        ends = setters[ODD].groupby((setters[ODD].rank() - 1) * 5 // len(setters))
        low, high = ends.max().to_numpy(), ends.min().to_numpy()
        x = rows[ODD].to_numpy()
        group = 1 + (x > low[0]) * 1 + (x > low[1]) + (x >= high[3]) + (x >= high[4])
        size = rows["size"] ** (weights == "value")
        return (size * rows["label"].fillna(0)).groupby(group).sum() / size.groupby(group).sum()

    return pd.DataFrame([one_date(rows) for _, rows in ROWS.dropna(subset=ODD).groupby("date")])


def newey_west(y, names=()):
    x = sm.add_constant(EARNED)[["const", *names]]
    fit = sm.OLS(np.asarray(y), x).fit(
        cov_type="HAC", cov_kwds={"maxlags": 3, "use_correction": True}
    )
    return fit.params["const"], fit.tvalues["const"]


def wilks(returns, names):
    """With one restriction on each equation, Wilks's F is the GRS statistic."""
    x = sm.add_constant(EARNED[names]).to_numpy()
    result = MANOVA(returns.to_numpy(), x).mv_test([("alpha", np.eye(x.shape[1])[:1])])
    return result.results["alpha"]["stat"].loc["Wilks' lambda", ["F Value", "Pr > F"]].to_list()


@pytest.mark.parametrize("subset", [None, "NYSE"])
def test_sorted_portfolios_and_grs_equal_statsmodels(subset):
    found = pg.paper_tables(PANEL, ODD, factors=FACTORS, breakpoints=subset)
    for weights in ("equal", "value"):
        excess = portfolios(weights, subset).sub(EARNED["RF"], axis=0)
        series = [*excess.T.to_numpy(), excess[5] - excess[1]]
        for model, names in MODELS.items():
            rows = found.sorts.filter(weights=weights, factors=model)["estimate", "hac_t"]
            np.testing.assert_allclose(rows, [newey_west(y, names) for y in series])
            if names:
                grs = found.grs.filter(weights=weights, factors=model)["statistic", "p_value"]
                np.testing.assert_allclose(grs.row(0), wilks(excess, names))


def test_fama_macbeth_equals_statsmodels(tables):
    by_date = ROWS.groupby("date")[[ODD, "a", "b"]]
    ranks = ((by_date.rank() - 0.5) / by_date.transform("count") - 0.5).fillna(0)
    rows = ranks.assign(const=1.0, label=ROWS["label"], date=ROWS["date"]).dropna()
    for number, names in enumerate([[], ["a"], ["b"], ["a", "b"]], start=1):
        terms = [ODD, *names, "const"]
        fits = [sm.OLS(one["label"], one[terms]).fit() for _, one in rows.groupby("date")]
        found = tables.fama_macbeth.filter(regression=number)
        expected = [newey_west([fit.params[term] for fit in fits]) for term in terms]
        np.testing.assert_allclose(found["estimate", "hac_t"], expected)
        means = np.mean([(fit.rsquared, fit.rsquared_adj, fit.nobs) for fit in fits], axis=0)
        np.testing.assert_allclose(found["r_squared", "adjusted_r_squared", "firms"].row(0), means)


def test_a_control_that_repeats_another_has_no_slope():
    panel = panel_of(FRAME.with_columns(twin="a"))
    found = pg.paper_tables(panel, ODD, controls=["a", "twin"]).fama_macbeth
    beside, both = (found.filter(regression=number)["estimate"] for number in (2, 4))
    assert both.to_list() == [pytest.approx(beside[0]), None, None, pytest.approx(beside[2])]


def test_the_risk_free_rate_is_taken_off_once(tables, tmp_path):
    path = write_french(tmp_path / "factors.csv", FACTORS)
    from_file = pg.paper_tables(PANEL, ODD, factors={"path": path, "columns": NAMES})
    rate = pl.Series(EARNED["RF"].to_numpy().repeat(80))
    net = panel_of(FRAME.with_columns(label=pl.col("label").fill_null(0) - rate))
    already = pg.paper_tables(net, ODD, factors=FACTORS, excess_label=True)
    for found in (from_file, already):
        np.testing.assert_allclose(found.sorts["estimate"], tables.sorts["estimate"])
    unknown, returns = pg.paper_tables(PANEL, ODD, factors=FACTORS.drop("RF")), portfolios("equal")
    expected = wilks(returns[[2, 3, 4, 5]].sub(returns[1], axis=0), NAMES)
    np.testing.assert_allclose(unknown.grs["statistic", "p_value"].row(1), expected)
    assert "The risk-free rate is not taken off." in unknown.to_latex()


def test_a_flag_fills_two_groups_and_a_short_panel_has_empty_cells():
    flag = panel_of(FRAME.with_columns(flag=(pl.col("b") > 0).cast(pl.Float64)).head(160))
    found = pg.paper_tables(flag, "flag", factors=FACTORS)
    assert found.sorts["group"].n_unique() == 3 and found.grs["statistic"].count() == 0
    assert "nan" not in found.to_latex() and found.to_excel()
    with pytest.raises(pg.InputError, match="matches no feature"):
        pg.paper_tables(PANEL, "absent")


def test_names_stay_text_and_numbers_stay_numbers(tables, tmp_path):
    tables.to_latex(tmp_path / "t.tex")
    text, (mean, t) = (tmp_path / "t.tex").read_text(), tables.sorts["estimate", "hac_t"].row(0)
    assert r"\input" not in text and r"=1+1 \textbackslash{}input\{x\}\_\%" in text
    assert f"Excess return & ${100 * mean:.2f}$" in text and f"\n & $({t:.2f})$ &" in text
    assert "<b>&" not in tables._repr_html_() and "%&lt;b&gt;" in tables._repr_html_()
    content = tables.to_excel(tmp_path / "t.xlsx")
    assert content == tables.to_excel()
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        assert not any(b"<f>" in book.read(name) for name in book.namelist())
    sheets = pl.read_excel(tmp_path / "t.xlsx", sheet_id=0, has_header=False)
    assert list(sheets) == ["Sorts", "Fama-MacBeth", "GRS"]
    slopes = next(row for row in sheets["Fama-MacBeth"].rows() if row[0] == ODD)[1:5]
    expected = 100 * tables.fama_macbeth.filter(term=ODD)["estimate"]
    np.testing.assert_allclose(np.array(slopes, float), expected, atol=1e-6)
