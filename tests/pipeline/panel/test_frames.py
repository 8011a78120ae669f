import numpy as np
import pandas as pd
import polars as pl
import pytest

from panelgrove.errors import InputError
from panelgrove.evaluation import rank_ic
from panelgrove.panel import frames
from panelgrove.trees import DataHandler, PanelTreeEngine

CALLS = {
    "rank_ic": lambda f: rank_ic(f, features="x", label="y", date="date", min_obs=3)["ic"],
    "handler": lambda f: DataHandler().fit_transform(f.drop(columns="y"), f["y"])[0]["x"],
    "tree": lambda f: PanelTreeEngine(verbose=0).fit(f, f["y"], ["x"]).predict(f),
}


def panel(form=None):
    months = pd.date_range("2019-01-31", periods=24, freq="ME").repeat(5)
    x, y = np.random.default_rng(0).standard_normal((2, len(months)))
    dates = months if form is None else [form.format(month) for month in months]
    return pd.DataFrame({"date": dates, "asset_id": np.arange(len(months)) % 5, "x": x, "y": y})


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("form", ["{:%d/%m/%Y}", "{:%b %Y}", "{0.year}-{0.month}", "{:%Y-%b}"])
def test_text_dates_that_do_not_sort_as_time_are_refused(call, form):
    with pytest.raises(InputError, match="Convert it to dates"):
        CALLS[call](panel(form))


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("form", ["{:%Y-%m-%d}", "{:%Y%m}"])
def test_year_first_text_dates_give_what_dates_give(call, form):
    np.testing.assert_array_equal(CALLS[call](panel(form)), CALLS[call](panel()))


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda f: frames.column(f, "dates", "X"), "X has no column 'dates'. Did you mean 'date'"),
        (lambda f: frames.column(f["x"].to_numpy(), "x", "X"), "X is a ndarray"),
        (lambda f: frames.float_column(f, "name"), "'name' is not numeric"),
        (lambda f: frames.row_values([1.0], f, "y"), "one value for each row"),
        (lambda f: frames.row_values(f["x"] / 0, f, "y"), "y is infinite in 120 rows"),
        (lambda f: frames.key_codes(f["x"] * np.nan, "The firm"), "is missing in 120 rows"),
        (lambda f: frames.distinct_names([*f.columns, "x"], "features"), "'x' is listed twice"),
    ],
)
def test_either_kind_of_frame_is_refused_in_the_same_words(kind, read, message):
    with pytest.raises(InputError, match=message):
        read(kind(panel().assign(name="a")))


def test_a_pandas_index_level_is_a_column_and_a_repeated_column_is_refused():
    indexed = panel().set_index(["date", "asset_id"])
    assert frames.column_names(indexed) == ["x", "y", "date", "asset_id"]
    np.testing.assert_array_equal(frames.float_column(indexed, "asset_id"), panel()["asset_id"])
    with pytest.raises(InputError, match="two columns called 'x'"):
        rank_ic(panel()[["date", "x", "x", "y"]], features="x", label="y", date="date")
