"""Charts of a user's own tables, and the section of the page that shows them."""

import re
from base64 import b64decode
from datetime import date
from xml.etree import ElementTree

import polars as pl
import pytest
from matplotlib.figure import Figure

from panelgrove.errors import InputError
from panelgrove.report import Bars, Lines
from panelgrove.report.charts.catalog import draw
from panelgrove.report.own_tables import own_tables
from panelgrove.report.templating import render
from panelgrove.tables import Table

ODD = '<b>"R&D"</b>'
ROWS = pl.DataFrame(
    {
        "timestamp": [date(2020, 2, 29), date(2020, 1, 31)] * 2,
        "model": ["ridge", "ridge", ODD, ODD],
        ODD: [4.0, 1.0, float("inf"), -2.0],
    }
)


def drawn(chart, rows=ROWS):
    return draw(Table("mine"), chart, {"mine": rows})


def figure(rows):
    axes = Figure().subplots()
    axes.bar(rows["model"], [1, 2, 3, 4])
    return axes


def test_lines_run_in_order_of_x_and_skip_what_is_not_finite():
    chart = drawn(Lines("timestamp", ODD, by="model"))
    assert chart.alt == f"The last values are {ODD} -2 and ridge 4."
    assert ODD in ElementTree.fromstring(chart.svg()).itertext()
    wide = pl.DataFrame({"lag": [1, 2], "a": [0.1, 0.2], "b": [3, None]}).to_pandas()
    assert Lines("lag", ["a", "b"])(wide).alt == "The last values are a 0.2 and b 3."


def test_bars_are_as_long_as_their_values():
    picture = ElementTree.fromstring(drawn(Bars(["model", "timestamp"], ODD)).svg(titled=False))
    widths = [float(bar.get("width")) for bar in picture.findall(".//{*}rect")]
    assert [width / widths[1] for width in widths] == pytest.approx([4, 1, 2], abs=0.01)
    assert drawn(Bars("model", ODD, top=2)).caption == "The leading 2 of 4 rows."


@pytest.mark.parametrize("chart", [Lines("timestamp", ODD, by="model"), Bars("model", ODD)])
def test_an_empty_table_gives_a_chart_that_says_so(chart):
    assert drawn(chart, ROWS.clear()).alt == "The table has no value to draw."


@pytest.mark.parametrize(
    ("chart", "words"),
    [
        (Lines("timestamp", ODD), "Name the column that tells them apart"),
        (Lines("timestamps", ODD), "Did you mean 'timestamp'"),
        (Bars(ODD, "model"), "Name a column of numbers"),
        (lambda rows: None, "Return a Chart or a Matplotlib figure"),
        (lambda rows: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_chart_that_cannot_be_drawn_names_its_table_and_the_cause(chart, words):
    with pytest.raises(InputError, match=f"The chart of 'mine' cannot be drawn.*{words}"):
        drawn(chart)


def test_a_matplotlib_figure_is_the_same_image_each_time():
    picture = drawn(figure).svg()
    assert picture == drawn(figure).svg()
    inner = b64decode(re.search(r"base64,([^\"]+)", picture)[1])
    assert len(ElementTree.fromstring(inner).findall(".//{*}path")) > 10


def section(table, rows, firms=False):
    return render("own.html", own=own_tables([table], {table.name: rows}, firms=firms))


def test_the_users_words_stay_text():
    charts = [Lines("timestamp", ODD, "model", ODD), Bars("model", ODD), figure]
    page = section(Table("mine", ODD, {ODD: ODD}, chart=charts), ROWS)
    assert "<b>" not in page and page.count("&lt;b&gt;") > 10


def test_only_the_live_page_lists_firms():
    rows = pl.DataFrame({"symbol": ["ACME"], "weight": [0.123456]})
    assert "ACME" not in section(Table("mine"), rows)
    assert re.search("ACME.*0.1235<", section(Table("mine"), rows, firms=True))


def test_an_opening_that_lacks_the_charts_column_does_not_stop_the_page():
    stamp = {"opening": 1, "settings_digest": "", "data_digest": "", "matches_study": False}
    table = Table("mine", chart=Bars("model", ODD), holdout=True)
    tables = {"mine": ROWS, "holdout_mine": pl.DataFrame([{"model": "ridge", **stamp}])}
    _, held = own_tables([table], tables, firms=False)
    assert "has no column" in held.charts[0].alt and "have changed since" in held.description
