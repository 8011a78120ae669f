"""Tree models that would take too long are refused after a small trial."""

import pytest

import panelgrove as pg
from panelgrove.models import BoostModel, ForestModel, RidgeModel, TreeModel, trees

FRAME = pg.simulate_market(firms=80, months=40, noise=12).panel
PANEL = pg.Panel(FRAME, date="timestamp", entity="symbol", label="next_return")


def test_ordinary_work_is_not_even_timed(monkeypatch):
    monkeypatch.setattr(trees, "perf_counter", None)
    for model in (TreeModel(), RidgeModel(max_hours=1e-12), ForestModel(n_estimators=2)):
        assert len(model.fit(PANEL).predict(PANEL)) == len(PANEL)


@pytest.mark.parametrize(
    ("model", "key", "remedy"),
    [
        (TreeModel(regressors="all"), "trees", "trees.regressors: leading"),
        (ForestModel(n_estimators=10_000), "trees.forest", "lower trees.forest.n_estimators"),
        (BoostModel(n_estimators=10_000), "trees.boost", "lower trees.boost.max_depth"),
    ],
)
def test_work_past_the_limit_is_refused_with_its_remedy(model, key, remedy):
    with pytest.raises(pg.InputError, match=f"`{key}` would take .* hours of one core.*{remedy}"):
        model.set_params(max_hours=1e-9).fit(PANEL)


def test_the_estimate_scales_the_trials_time(monkeypatch):
    clock = iter([0, 50, 50, 53.6])
    monkeypatch.setattr(trees, "perf_counter", lambda: next(clock))
    model = ForestModel(n_estimators=1000, max_features=8, max_depth=4, max_hours=1e-9)
    with pytest.raises(pg.InputError, match="about 4 hours"):
        model.fit(PANEL)


def test_a_study_shares_its_hours_among_its_folds(unrun):
    unrun.configure(trees={"max_hours": 2e-9}, folds={"count": 2})
    with pytest.raises(pg.InputError, match=r"leaves it 1e-09.*raise trees\.max_hours"):
        unrun.build("panel_trees")
