import numpy as np
import polars as pl
import pytest
from scipy import stats
from support.evaluation import FEATURES, as_panel, awkward_panel

from panelgrove.errors import InputError
from panelgrove.evaluation import ic_test, mean_test, period_statistics, triage
from panelgrove.evaluation.firms import stored_covariance
from panelgrove.simulation import simulate_market
from panelgrove.study.triage import TriageSettings

KEYS = ("label", "date", "firm")


def lasting_panel(seed=0, dates=40, firms=60):
    """Firms differ for good in both scores and in the label. There are ties and gaps."""
    rng = np.random.default_rng(seed)
    lasting = rng.normal(size=(3, 1, firms))
    a, b, label = lasting + 0.5 * rng.normal(size=(3, dates, firms))
    for values in (a, b, label):
        values[rng.random(values.shape) < 0.05] = np.nan
    a[7, 10:] = np.nan
    date, firm = np.indices((dates, firms)).reshape(2, -1)
    columns = {"a": a.round(1), "b": b, "label": label}
    frame = pl.DataFrame({"date": date, "firm": firm, **{k: v.ravel() for k, v in columns.items()}})
    return frame.sample(fraction=0.95, seed=seed, shuffle=True)


def plain_test(frame, signs, horizon):
    """The mean, and the standard error by its definition."""
    frame = frame.drop_nans([*signs, "label"])
    shares, ics = np.zeros((frame["date"].max() + 1, frame["firm"].max() + 1)), []
    for (date,), rows in sorted(frame.partition_by("date", as_dict=True).items()):
        if rows.height >= 30:
            z = {name: stats.zscore(stats.rankdata(rows[name])) for name in (*signs, "label")}
            share = sum(sign * z[name] for name, sign in signs.items()) * z["label"] / rows.height
            ics.append(share.sum())
            shares[date, rows["firm"]] = share - share.mean()
    apart = np.abs(np.subtract.outer(*[np.arange(len(shares))] * 2)) >= horizon
    term = (shares @ shares.T)[apart].sum() / len(ics) ** 2
    return np.mean(ics), np.sqrt(mean_test(ics, horizon=horizon).se ** 2 + max(term, 0))


@pytest.mark.parametrize("horizon", [1, 3])
@pytest.mark.parametrize("against", [None, "b"])
def test_the_firm_term_equals_its_definition(horizon, against):
    frame = lasting_panel()
    test = ic_test(frame, "a", *KEYS, horizon, against=against)
    signs = {"a": 1, "b": -1} if against else {"a": 1}
    assert (test.mean, test.se) == pytest.approx(plain_test(frame, signs, horizon), rel=1e-5)
    assert test.se > 2 * ic_test(frame, "a", "label", "date", None, horizon, against=against).se
    assert test == ic_test(frame.reverse().to_pandas(), "a", *KEYS, horizon, against=against)


def test_a_column_does_not_differ_from_itself():
    test = ic_test(lasting_panel(), "a", *KEYS, against="a")
    assert test.mean == 0
    assert "constant" in test.reason


def test_an_empty_frame_has_no_test():
    assert ic_test(lasting_panel().clear(), "a", *KEYS).n == 0


def test_a_firm_with_two_rows_on_a_date_is_refused():
    frame = lasting_panel()
    with pytest.raises(InputError, match="two rows"):
        ic_test(pl.concat([frame, frame[:1]]), "a", *KEYS)


@pytest.mark.parametrize("horizon", [1, 4])
def test_where_blocks_are_cut_does_not_move_the_firm_term(horizon):
    panel = as_panel(awkward_panel())
    dates = [panel.window(at, at + 1) for at in range(len(panel.dates))]

    def covariance(blocks):
        tables = (period_statistics(b, TriageSettings())["period_firms"] for b in blocks)
        return stored_covariance(tables, len(FEATURES), horizon).tolist()

    assert covariance([panel]) == covariance(dates)
    assert max(covariance([panel])) > 0


@pytest.mark.parametrize("horizon", [1, 3])
def test_placebos_that_are_fixed_for_each_firm_pass_only_without_the_firm_term(horizon):
    panel = simulate_market(firms=150, months=240, seed=0, planted=False, noise=0).panel
    firm = panel["symbol"].rank("dense").to_numpy() - 1
    placebos = np.random.default_rng(0).normal(size=(200, firm.max() + 1))[:, firm]
    names = [f"placebo_{number}" for number in range(len(placebos))]
    ahead = (pl.col("next_return").shift(-step).over("symbol") for step in range(horizon))
    panel = panel.sort("timestamp", maintain_order=True).with_columns(
        *map(pl.Series, names, placebos), label=pl.sum_horizontal(ahead)
    )

    def rejected(entity):
        keys = {"label": "label", "date": "timestamp", "entity": entity, "horizon": horizon}
        quick = {"settings": {"bootstrap_draws": 100}, "tradable": False}
        return (triage(panel, features=names, **keys, **quick).ledger["p_value"] < 0.05).mean()

    assert rejected("symbol") <= 0.07
    assert rejected(None) > 0.1
