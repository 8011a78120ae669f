"""What live.html says of the traded model, its checks and its record."""

from datetime import date
from pathlib import Path

import polars as pl
import pytest

from panelgrove.live.orders import ORDERS
from panelgrove.report.live_page import render_live_page
from panelgrove.study import load_study

STUDY = load_study(Path(__file__).parents[2] / "stored" / "format_1" / "study.yaml")
DAYS = [date(2024, 1, 31), date(2024, 2, 29)]


def live_tables(earns):
    models = {"model": ["ridge", "tree"]}
    firms = {"timestamp": DAYS[-1], "symbol": ["RIDGES", "<b>A"], **models}
    scores = pl.DataFrame(firms | {"rank": 1, "rule": None, "reasons": "high value adds 0.1"})
    order = {"symbol": "<b>A", "order": 5, "target": 5, "target_weight": 0.1, "held_weight": 0}
    figures = {"annual": 0.05, "annual_low": 0.01, "annual_high": 0.09, "confidence": 0.95}
    book = {"model": "tree", "chosen": "best", "basis": "net", "start": "nothing", **figures}
    book |= {"sharpe": 1, "p_holm": 0.02, "beyond_chance": earns, "capital": 1e8, "assumed_ic": 1}
    record = {"timestamp": DAYS, "model": "tree", "ic": [0.1, 0.2], "net": 0.01, "fund_net": None}
    checks = {"check": ["realised_ic", "turnover", "feature_drift"], "passed": [None, True, False]}
    return {
        "scores": scores,
        "score_history": scores,
        "orders": pl.concat(
            [pl.DataFrame(schema=ORDERS), pl.DataFrame([order])], how="diagonal_relaxed"
        ),
        "order_exposures": pl.DataFrame(),
        "live_book": pl.DataFrame([book]),
        "live_models": pl.DataFrame(
            models | {"note": None, "train_start": DAYS[0], "train_end": DAYS[0]}
        ),
        "live_checks": pl.DataFrame(checks | {"warning": [None, None, "`value` moved."]}),
        "live_features": pl.DataFrame(schema={"feature": pl.String, "coverage": pl.Float64}),
        "live_record": pl.DataFrame(record),
        "live_ranges": pl.DataFrame(schema={"model": pl.String, "measure": pl.String}),
    }


@pytest.mark.parametrize("earns", [False, True])
def test_the_page_shows_one_book_and_lists_it_only_if_it_earned(earns):
    page = render_live_page(live_tables(earns), STUDY, validated=True)
    assert "The traded model is <b>tree</b>" in page and "+5.0% a year after costs" in page
    assert "&lt;b&gt;A" in page and "RIDGES" not in page
    assert ("<details open>" in page) == earns == ("may be noise" not in page)
    assert "<td>realised ic</td><td>nothing to judge</td>" in page
    assert "<td>turnover</td><td>passed</td>" in page
    assert "<td>feature drift</td><td>warns</td>" in page
    assert "Largest purchases" in page and "Largest longs" not in page
    assert "The sums end at tree +0.30." in page
