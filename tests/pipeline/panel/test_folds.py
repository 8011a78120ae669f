from dataclasses import replace
from datetime import date, timedelta

import pytest
from support.data import keys_of, label_of, make_study, month

from panelgrove.errors import InputError
from panelgrove.panel import build_timeline, holdout_fold, make_folds
from panelgrove.panel.checks import fold_gap
from panelgrove.panel.fold import Fold


def planned(months=range(48), horizon=1, start=date(2023, 1, 1), **folds):
    folds = {"count": 2, "train": 12, "validation": 6} | folds
    study = make_study(folds=folds, label={"horizon": horizon}, holdout={"start": start})
    label = label_of({"A": dict.fromkeys(months, 0.0)})
    return build_timeline(keys_of(label), label, study).calendar, study


def fold_of(number, train, validation):
    bounds = [month(m) for m in (*train, *validation)]
    score_from = month(validation[0] - 1) + timedelta(1)
    return Fold(number, *bounds, *bounds[:2], score_from, bounds[3])


def test_windows_step_back_from_the_last_development_period():
    assert make_folds(*planned()) == [
        fold_of(0, (10, 21), (23, 28)),
        fold_of(1, (16, 27), (29, 34)),
    ]


def test_the_gap_defaults_to_the_horizon_and_training_may_expand():
    assert make_folds(*planned(horizon=3, train="expanding")) == [
        fold_of(0, (0, 17), (21, 26)),
        fold_of(1, (0, 23), (27, 32)),
    ]


def test_windows_count_periods_even_where_the_panel_has_a_hole():
    months = [m for m in range(48) if m not in (10, 30)]
    assert make_folds(*planned(months)) == [
        fold_of(0, (11, 21), (23, 28)),
        fold_of(1, (16, 27), (29, 34)),
    ]
    with pytest.raises(InputError, match="no rows in the validation window of fold 0"):
        make_folds(*planned([m for m in range(48) if not 23 <= m <= 28]))


def test_a_short_history_says_how_many_folds_fit():
    assert len(make_folds(*planned(count=3, train=16))) == 3
    with pytest.raises(InputError, match="35 development periods, so 2 of the 3 folds fit"):
        make_folds(*planned(count=3, train=17))
    with pytest.raises(InputError, match="0 development periods"):
        make_folds(*planned(start=date(2000, 1, 1)))


def test_the_holdout_gets_a_fresh_window_of_development_rows():
    assert holdout_fold(*planned()) == fold_of(2, (22, 33), (35, 47))
    inside_a_month = planned(start=date(2023, 1, 15), gap=0)
    assert holdout_fold(*inside_a_month) == fold_of(2, (23, 34), (36, 47))
    with pytest.raises(InputError, match="no row whose label is earned wholly inside"):
        holdout_fold(*planned(start=date(2030, 1, 1)))


def test_the_gap_check_catches_training_that_runs_too_late():
    calendar, study = planned(horizon=3)
    folds = [*make_folds(calendar, study), holdout_fold(calendar, study)]
    assert fold_gap(folds, calendar, study) is None
    late = replace(folds[1], train_end=month(24))
    assert "Fold 1 has a gap of 2 periods" in fold_gap([late], calendar, study)
    sealed = replace(folds[2], train_end=month(36), val_start=month(45))
    assert "leaves the development periods" in fold_gap([sealed], calendar, study)
