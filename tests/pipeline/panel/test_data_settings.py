import pytest
from pydantic import ValidationError
from support.data import make_study

NO_FIRM = {"entity": None}


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"label": {"timing": None}}, "(?s)forward.*same_period.*price.*features_lagged"),
        ({"label": {"horizon": 3}, "folds": {"gap": 1}}, "Use at least 2"),
        ({"label": {"timing": "price", "percent": True}}, "percent is for returns"),
        ({"label": {"layout": "wide"}}, "Give label.path"),
        ({"folds": {"train": "all"}}, "periods or 'expanding'"),
        ({"holdout": {}}, "either start"),
        ({"holdout": {"start": "2020-01-01", "last": 3}}, "either start"),
        ({"holdout": {"start": 2020}}, "YYYY-MM-DD"),
        ({"holdout": {"start": "2020-01-01", "end": "2019-01-01"}}, "before start"),
        ({"panel": {"encoding": "klingon"}}, "unknown encoding"),
        ({"panel": {"frequency": "daily", "known_at": "end"}}, "longer than a day"),
        ({"panel": NO_FIRM, "label": {"timing": "same_period"}}, "needs a firm identifier"),
        ({"panel": NO_FIRM, "label": {"path": "r.csv"}}, "needs a firm identifier"),
        ({"panel": NO_FIRM | {"sample_firms": 5}}, "needs a firm identifier"),
    ],
)
def test_contradictory_settings_are_refused(sections, message):
    with pytest.raises(ValidationError, match=message):
        make_study(**sections)


def test_a_gap_of_one_less_than_the_horizon_is_enough():
    assert make_study(label={"horizon": 3}, folds={"gap": 2}).gap == 2
