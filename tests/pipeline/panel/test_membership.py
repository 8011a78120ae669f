import polars as pl
import pytest
from support.data import keys_of, label_of, make_study, priced_panel

from panelgrove.panel import build_timeline, checks
from panelgrove.panel.membership import firm_exits, firms_per_period
from panelgrove.report.findings import about_data
from panelgrove.report.table_source import TableSource

STUDY = make_study(holdout={"last": 2}, panel={"size": "me"})
SIZES = priced_panel(periods=6).select(timestamp="date", size="me")
SIZE = pl.col("size")


def development(values):
    label = label_of(values)
    return build_timeline(keys_of(label), label, STUDY).rows.filter(part="development")


def stays(months):
    return dict.fromkeys(range(months), 0.1)


def test_a_firm_leaves_with_its_last_label_unless_development_ends_there():
    rows = development(
        {
            "stays": stays(27),
            "fails": stays(3),
            "returns": stays(2) | {23: 0.1},
            "empty": stays(14) | dict.fromkeys(range(14, 27)),
            "leaves at the end": stays(24),
        }
    )
    exits = firm_exits(rows, STUDY.panel)
    assert exits.select("year", "firms", "left").rows() == [(2020, 5, 1), (2021, 3, 1)]
    assert exits["exit_rate"].to_list() == pytest.approx([12 / 41, 12 / 24])
    assert firms_per_period(rows).rows() == [(24, 3, 3, 5)]
    assert firm_exits(rows, make_study(panel={"entity": None}).panel).is_empty()


@pytest.mark.parametrize(
    ("firms", "failing", "words"),
    [(80, 0, "no firm left"), (80, 1, "only 1 firm (0.3% a year)"), (80, 20, None), (5, 0, None)],
)
def test_the_findings_warn_of_survivors(firms, failing, words):
    rows = development({str(n): stays(30 if n < failing else 60) for n in range(firms)})
    found = about_data(TableSource({"firm_exits": firm_exits(rows, STUDY.panel)}))
    assert found is None if words is None else words in found.sentences[0]


@pytest.mark.parametrize(
    "size",
    [
        SIZE.log(),
        (SIZE * 1e6).log10(),
        SIZE.rank().over("timestamp"),
        (SIZE.rank() / pl.len()).over("timestamp"),
        (SIZE - SIZE.mean()) / SIZE.std(),
    ],
)
def test_a_transformed_size_is_refused(size):
    rows = SIZES.with_columns(size)
    assert "market value itself" in checks.plausible_sizes(rows, STUDY)
    trusted = make_study(panel={"size": "me", "check_size": False})
    assert checks.plausible_sizes(rows, trusted) is None


@pytest.mark.parametrize("size", [SIZE, SIZE / 1e6, SIZE.round(), SIZE + 1e5, SIZE * 0 + 1])
def test_market_values_pass_in_any_unit(size):
    assert checks.plausible_sizes(SIZES.with_columns(size), STUDY) is None
