import csv
import io
from datetime import date

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from support.browser import chromium_page
from support.factors import NAMES, french_factors, write_french
from support.studies import Project

from panelgrove.assets import audit_study
from panelgrove.audit.scrambling import write_scrambled
from panelgrove.inputs.factors import read_factors
from panelgrove.report.exports import to_csv, to_latex

ODD = "=copy_<b>&50%"
FACTORS = french_factors().with_columns(pl.col("date").dt.offset_by("20y").dt.month_end())


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project.simulate(tmp_path_factory.mktemp("candidates"))
    write_french(project.study_file.with_name("factors.zip"), FACTORS)

    def with_copy(panel):
        noise = pl.Series(np.random.default_rng(0).normal(size=panel.height))
        return panel.with_columns(
            (pl.col("momentum") + 0.4 * pl.col("momentum").std() * noise).alias(ODD)
        )

    project.edit_panel(with_copy)
    project.configure(
        factors={"path": "factors.zip"}, candidates=[ODD], models=["ridge"], market=None
    )
    project.build()
    return project


def test_a_study_judges_its_candidate(project):
    verdict = project.table("candidate_verdicts").row(0, named=True)
    assert (verdict["feature"], verdict["adds"]) == (ODD, False)
    assert verdict["controls"].startswith("momentum")
    trading = project.table("tradability").filter(feature=ODD)
    assert verdict["fama_macbeth_t"] == pytest.approx(trading["fama_macbeth_t"].item())
    model = project.table("candidate_models").row(0, named=True)
    assert model["difference"] == pytest.approx(model["ic_with"] - model["ic_without"])
    assert 0 < abs(model["difference"]) < 0.01
    assert model["ic_with"] == pytest.approx(project.table("model_scores")["ic_mean"][0], abs=0.01)


def test_a_portfolios_alpha_equals_statsmodels(project):
    rows = project.table("portfolio_returns").join(FACTORS, left_on="earned", right_on="date")
    fit = sm.OLS(rows["net"].to_numpy(), sm.add_constant(rows[NAMES].to_numpy() / 100)).fit()
    keys = {"factors": "all", "basis": "net"}
    alpha, loadings = (
        project.table(f"portfolio_{n}").filter(**keys) for n in ("alphas", "loadings")
    )
    assert [*alpha["alpha"], *loadings["loading"]] == pytest.approx(fit.params)


def test_factors_are_sealed_scrambled_and_audited(project, tmp_path):
    study, cut = project.study, date(2020, 6, 30)
    assert project.table("factor_returns")["timestamp"].max() < study.holdout.start
    real, copy = (
        read_factors(s.factors) for s in (study, write_scrambled(study, cut, tmp_path, 0))
    )
    assert ((real["SMB"] == copy["SMB"]) == (real["timestamp"] <= cut)).all()
    assert all(found.passed for found in audit_study(project.study_file, tmp_path / "out", 0))


@pytest.mark.parametrize("file", ["report.html", "candidates.html"])
def test_the_page_shows_names_as_text_and_saves_its_tables(project, file):
    with chromium_page() as page:
        page.goto((project.folder / file).as_uri())
        assert page.inner_text("#candidate-1 summary b") == ODD
        with page.expect_download() as saved:
            page.click("a[download='candidate_1_spanning.tex']")
        assert "(alpha) & $" in saved.value.path().read_text()


def test_a_study_writes_its_candidates_tables_for_papers(project):
    sorts = pl.read_excel(project.folder / "paper_tables.xlsx", has_header=False).rows()
    assert sorts[0][0] == f"Portfolios sorted on {ODD}"
    means = next(row for row in sorts if row[0] == "Excess return")
    spread = project.table("candidate_tests").filter(case="5 groups", weights="equal")["estimate"]
    assert float(means[-1]) == pytest.approx(100 * spread.item())
    text = (project.folder / "paper_tables.tex").read_text()
    assert text.count(r"on =copy\_\textless{}b\textgreater{}\&50\%}") == 3


def test_exports_keep_names_as_text(project):
    rows = list(csv.DictReader(io.StringIO((project.folder / "candidates.csv").read_text())))
    assert rows[0]["feature"] == f"'{ODD}"
    table = pl.DataFrame({"@a": ["-x", r"[\input{y}"], "t": [-1.234, None]})
    assert list(csv.reader(io.StringIO(to_csv(table))))[:2] == [["'@a", "t"], ["'-x", "-1.234"]]
    lines = to_latex(table).splitlines()
    assert lines[4:6] == [r"-x & $-1.23$ \\", r"{[}\textbackslash{}input\{y\} &  \\"]
