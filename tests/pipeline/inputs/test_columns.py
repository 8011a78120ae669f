from datetime import date
from math import inf, nan

import polars as pl
import pytest
from support.data import read_panel

from panelgrove.errors import InputError
from panelgrove.inputs import open_panel


def panel_with(columns):
    frame = pl.DataFrame(columns)
    firms = pl.Series([f"F{n:04}" for n in range(len(frame))])
    return frame.hstack(pl.select(firm=firms, date=date(2013, 1, 31), ret=0))


@pytest.fixture
def values_of(study_of):
    def read(cells, **panel):
        frame = panel_with({"x": cells})
        content = frame.write_csv() if frame["x"].dtype == pl.String else frame
        return read_panel(study_of(content, panel=panel))["feature:x"].to_list()

    return read


@pytest.mark.parametrize(
    ("cells", "panel", "expected"),
    [
        (["1", "", ".", "NA", "NaN", "null", ".a", "-99.99", "-99.990"], {}, [1] + [None] * 8),
        ([1.0, nan, None, -99.99, inf], {}, [1, None, None, None, inf]),
        (pl.Series([0.5, -99.99], dtype=pl.Float32), {}, [0.5, None]),
        ([-99.99, -999.0, inf], {"missing": [-999, "inf"]}, [None, None, None]),
        ([-99.99], {"missing": []}, [-99.99]),
        (["5%", "-0.5 %", "25bp", "0.07"], {}, [0.05, -0.005, 0.0025, 0.07]),
        (["4.5M", "12k", "1.5 bn", "14.2x"], {}, [4.5e6, 12e3, 1.5e9, 14.2]),
        (["(1.5)", "$1,234.50", "($2,000)", "3-", "$ -"], {}, [-1.5, 1234.5, -2000, -3, 0]),
        (["(2,5%)", "1.234,5 €"], {"decimal_comma": True}, [-0.025, 1234.5]),
        (["1", "#DIV/0!", "#N/A Invalid Security", "$$ER: E100", "--"], {}, [1] + [None] * 4),
        (["1e-3", " +2 ", "\u22123", "void"], {"missing": "void"}, [0.001, 2, -3, None]),
        (["1,234.5", "12"], {"thousands": ","}, [1234.5, 12]),
        (["1.234,5", "-99,99"], {"thousands": ".", "decimal_comma": True}, [1234.5, None]),
        (["1\xa0234.5", "2'000"], {}, [1234.5, 2000]),
        (["TRUE", "False"], {}, [1, 0]),
        ([True, None], {}, [1, None]),
    ],
)
def test_numbers_and_every_kind_of_missing(values_of, cells, panel, expected):
    assert values_of(cells, **panel) == expected


@pytest.mark.parametrize(
    ("cells", "panel", "message"),
    [
        (["1.5"] * 500 + ["####"], {}, r"'####'.*panel\.missing.*panel\.exclude"),
        (["none yet"] * 4 + ["1.5"], {}, "'none yet'"),
        (["1,234", "7"], {}, r"panel\.thousands"),
        (["0,5", "1,25"], {}, r"panel\.decimal_comma"),
        (["0,5", "1.234"], {"decimal_comma": True}, "'1.234'"),
        (["1,5"], {"thousands": ","}, "'1,5'"),
    ],
)
def test_a_numeric_column_with_stray_cells_is_refused(values_of, cells, panel, message):
    with pytest.raises(InputError, match=message):
        values_of(cells, **panel)


@pytest.mark.parametrize("mark", [",", ".", " "])
def test_a_firms_number_loses_its_thousands_mark(study_of, mark):
    rows = "".join(f"202001;{firm};1;0\n" for firm in (f"70{mark}000", f"70{mark}001", "70"))
    keys = open_panel(study_of("date;firm;x;ret\n" + rows)).keys
    assert keys["symbol"].to_list() == ["70000", "70001", "70"]


@pytest.fixture
def features_of(study_of):
    numbers = {name: [1.0] for name in ("mom_1", "mom_6", "me", "sic", "Value")}

    def choose(more=(), label=None, **panel):
        frame = panel_with(numbers | {"name": ["Acme"], "filed": ["2012-12-01"]} | dict(more))
        return open_panel(study_of(frame, panel=panel, label=label or {})).features

    return choose


def test_features_are_the_numeric_columns_without_another_role(features_of):
    assert features_of(size="ME", group="sic") == ["Value", "mom_1", "mom_6"]
    assert features_of(exclude=["mom_*", "value", "absent"]) == ["me", "sic"]
    assert features_of(features=["m*"], exclude=["mom_6"], size="me") == ["me", "mom_1"]
    assert features_of(features=["*"], group="sic") == ["Value", "me", "mom_1", "mom_6"]


@pytest.mark.parametrize("name", ["fwd_ret", "ret_exc_lead1m", "Next_Return"])
def test_a_column_named_like_the_future_must_be_listed_or_excluded(features_of, name):
    with pytest.raises(InputError, match=f"named like a future return: {name}"):
        features_of({name: [0.1]})
    assert name not in features_of({name: [0.1]}, exclude=[name])
    assert features_of({name: [0.1]}, features=[name]) == [name]


@pytest.mark.parametrize("name", ["adjfct", "CFACPR", "ajexdi", "MthCumFacShr"])
def test_an_adjustment_factor_must_be_listed_or_excluded(features_of, name):
    with pytest.raises(InputError, match=f"adjustment factor: {name}"):
        features_of({name: [2.0]})
    assert name not in features_of({name: [2.0]}, exclude=[name])


def test_every_column_that_is_no_feature_is_named_with_the_reason(study_of):
    columns = {"x": [1.0], "y": [2.0], "index": [0], "ret.1": [0.0], "weight": ["3 kg"]}
    source = open_panel(study_of(panel_with(columns), panel={"exclude": "y"}))
    assert source.features == ["x"]
    reasons = {"index": "the rows", "ret.1": "label", "weight": "numbers", "y": "panel.exclude"}
    for note, (name, reason) in zip(source.notes(), reasons.items(), strict=True):
        assert repr(name) in note and reason in note


def test_the_label_is_a_feature_only_where_it_is_already_known(features_of):
    assert features_of(features=["ret"], label={"timing": "same_period"}) == ["ret"]
    with pytest.raises(InputError, match="the label"):
        features_of(features=["ret"])


@pytest.mark.parametrize(
    ("panel", "message"),
    [
        ({"features": ["valeu"]}, "Did you mean 'Value'"),
        ({"exclude": ["mom_61"]}, r"panel\.exclude.*Did you mean"),
        ({"exclude": ["*"]}, "has no feature"),
    ],
)
def test_a_choice_of_features_that_misses_is_refused(features_of, panel, message):
    with pytest.raises(InputError, match=message):
        features_of(**panel)


@pytest.mark.parametrize("as_text", [False, True])
def test_odd_names_stay_text(study_of, as_text):
    names = ["<script>", "a|b", '"x"', "^a.*$", "*", "label", "size", "symbol", "a", "a.b", "a[1]"]
    frame = panel_with({f"x{n}": [float(n)] for n in range(len(names))})
    frame.columns = [*names, *frame.columns[len(names) :]]
    quoted = ",".join('"' + name.replace('"', '""') + '"' for name in frame.columns)
    text = quoted + "\n" + ",".join(map(str, frame.row(0)))
    study = study_of(text if as_text else frame)
    row = read_panel(study).row(0, named=True)
    assert open_panel(study).features == sorted(names)
    assert [row[f"feature:{name}"] for name in names] == list(range(len(names)))
