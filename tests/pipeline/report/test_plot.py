from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from support.report import elements

from panelgrove.report import Chart, svg
from panelgrove.report.svg.axes import Dates, Numbers
from panelgrove.report.svg.plot import Plot


def drawn_runs(xs, ys):
    """The unbroken pieces of a line, read back from its path in the data's units."""
    plot = Plot(Numbers.over(xs), Numbers.over(ys))
    plot.line(xs, ys, "red")
    (path,) = (
        p for p in elements(Chart("", "", "", plot.draw()), "path") if p.get("stroke") == "red"
    )
    runs = []
    for run in path.get("d").split("M")[1:]:
        steps = np.array(run.replace("l", " ").replace("-", " -").split(), dtype=float)
        x, y = steps.reshape(-1, 2).cumsum(axis=0).T
        x = plot.x.start + x / plot.width * (plot.x.stop - plot.x.start)
        runs.append((x, plot.y.stop - y / plot.height * (plot.y.stop - plot.y.start)))
    return runs


def test_a_line_passes_through_its_points_and_breaks_at_a_missing_one():
    ys = np.random.default_rng(0).standard_normal(200)
    ys[50] = np.nan
    before, after = drawn_runs(np.arange(200), ys)
    np.testing.assert_allclose(before[1], ys[:50], atol=0.005)
    np.testing.assert_allclose(after[1], ys[51:], atol=0.005)
    np.testing.assert_allclose(after[0], np.arange(51, 200), atol=0.05)


def test_a_long_line_is_thinned_without_losing_a_spike():
    ys = np.zeros(50_000)
    ys[[12_345, 40_001]] = 3, -2
    ((x, y),) = drawn_runs(np.arange(len(ys)), ys)
    assert len(x) < 600
    assert (y.max(), y.min()) == pytest.approx((3, -2), abs=0.01)
    assert x[y.argmax()] == pytest.approx(12_345, abs=250)


@pytest.mark.parametrize("scale", [1e-7, 0.003, 1, 40, 1e9])
def test_number_ticks_say_where_they_are(scale):
    rng = np.random.default_rng(1)
    for values in rng.standard_normal((50, 2)) * scale:
        axis = Numbers.over(values, zero=False)
        ticks = axis.ticks(100, upright=True)
        assert 2 <= len(ticks) <= 6
        for at, label in ticks:
            assert -1e-6 <= axis.fraction(at) <= 1 + 1e-6
            assert float(label.replace(",", "").replace("\N{MINUS SIGN}", "-")) == pytest.approx(at)


@pytest.mark.parametrize("values", [[], [None], [0.0], [5.0, 5.0], [-5.0], [np.inf, 1]])
@pytest.mark.parametrize("zero", [True, False])
def test_an_axis_has_a_length_whatever_it_holds(values, zero):
    axis = Numbers.over(values, zero=zero)
    assert axis.start < axis.stop < np.inf


@pytest.mark.parametrize("days", [0, 3, 60, 80, 400, 4000, 36_000])
def test_date_ticks_say_where_they_are_and_do_not_collide(days):
    first = date(1926, 7, 31)
    axis = Dates.over(pl.Series([first, first + timedelta(days=days)]))
    ticks = axis.ticks(300, upright=False)
    assert ticks
    for at, label in ticks:
        assert (date(1970, 1, 1) + timedelta(days=at)).isoformat().startswith(label)
    gaps = np.diff([300 * axis.fraction(at) for at, _ in ticks])
    assert (gaps > svg.text_width(ticks[0][1])).all()


def test_a_shortened_name_fits_and_keeps_both_ends():
    short = svg.shorten("momentum_" + "W" * 300 + "_12_1", 150)
    assert svg.text_width(short) <= 150
    assert short.startswith("mom")
    assert short.endswith("_12_1")
