import numpy as np
import pandas as pd
import pytest

from panelgrove.errors import InputError
from panelgrove.evaluation import rank_ic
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
