"""What live.html says of its checks and its record."""

from datetime import date

import polars as pl
import pytest

from panelgrove.report.live_page import render_live_page

DAYS = [date(2024, 1, 31), date(2024, 2, 29)]


def live_tables(judged):
    firm = {"timestamp": DAYS[-1], "model": "ridge", "symbol": "A", "weight": 1.0}
    fit = {"model": "ridge", "note": None, "train_start": DAYS[0], "train_end": DAYS[0]}
    record = pl.DataFrame({"timestamp": DAYS, "model": "ridge", "ic": [0.1, 0.2], "net": 0.01})
    ranged = {"model": "ridge", "measure": "ic", "periods": 2, "mean": 0.15, "floor": 0.0}
    scores = pl.DataFrame([firm | {"score": 0.3, "rank": 1, "rule": "", "reasons": "value"}])
    checks = {"check": ["realised_ic", "turnover", "feature_drift"], "passed": [True, True, False]}
    return {
        "scores": scores,
        "score_history": scores,
        "score_trades": pl.DataFrame([firm | {"last_weight": judged / 2, "trade": 1.0}]),
        "live_models": pl.DataFrame([fit]),
        "live_checks": pl.DataFrame(checks | {"warning": [None, None, "`value` moved."]}),
        "live_features": pl.DataFrame(schema={"feature": pl.String, "coverage": pl.Float64}),
        "live_record": record.head(2 * judged),
        "live_ranges": pl.DataFrame([ranged | {"validation_mean": 0.1}]).head(int(judged)),
    }


@pytest.mark.parametrize(("judged", "result"), [(False, "nothing to judge yet"), (True, "passed")])
def test_a_check_has_passed_only_if_it_had_something_to_judge(finished, judged, result):
    page = render_live_page(live_tables(judged), finished.study, validated=True)
    assert f"<td>realised ic</td><td>{result}</td>" in page
    assert f"<td>turnover</td><td>{result}</td>" in page
    assert "<td>feature drift</td><td>warns</td>" in page
    assert ("The sums end at ridge +0.30." in page) == judged
