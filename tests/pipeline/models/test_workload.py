import pytest

from panelgrove.errors import InputError
from panelgrove.models import walk_forward
from panelgrove.models.workload import FoldSize, require_time
from panelgrove.study import Study

DEFAULT_AT_THE_LIMIT = [FoldSize(rows=3_000_000, dates=120, regressors=12, variables=2000)] * 10
ALL_OF_2000 = [FoldSize(rows=5000, dates=36, regressors=2000, variables=2000)]
REFERENCE = [FoldSize(rows=300_000, dates=120, regressors=57, variables=57)] * 10


def make_study(models=("ridge", "tree"), **trees):
    return Study.model_validate(
        {
            "panel": {"path": "p.parquet", "date": "t", "entity": "s", "frequency": "monthly"},
            "label": {"column": "r", "timing": "forward"},
            "folds": {"count": 10, "train": 120, "validation": 12},
            "holdout": {"last": 1},
            "models": models,
            "trees": trees,
        }
    )


def test_ordinary_work_is_not_refused():
    require_time(DEFAULT_AT_THE_LIMIT, make_study())
    require_time(REFERENCE, make_study(["tree", "forest", "boost"], regressors="all"))
    require_time(ALL_OF_2000, make_study(["ridge"], regressors="all"))


@pytest.mark.parametrize(
    ("sizes", "model", "trees", "remedy"),
    [
        (ALL_OF_2000, "tree", {"regressors": "all"}, "trees.regressors: leading"),
        (ALL_OF_2000, "tree", {"max_regressors": 2000}, "lower trees.max_regressors"),
        (REFERENCE, "forest", {"forest": {"n_estimators": 10_000}}, "trees.forest.n_estimators"),
        (REFERENCE, "boost", {"boost": {"max_depth": 12}}, "trees.boost.max_depth"),
    ],
)
def test_hours_of_work_are_refused_unless_allowed(sizes, model, trees, remedy):
    with pytest.raises(InputError, match=f"hours of one core.*`{model}`.*{remedy}"):
        require_time(sizes, make_study([model], **trees))
    require_time(sizes, make_study([model], **trees, max_hours=1e6))


def test_a_study_is_refused_before_any_model_is_fitted(unrun, monkeypatch):
    fitted = []
    monkeypatch.setattr(walk_forward, "fit_model", lambda *arguments: fitted.append(arguments))
    unrun.configure(trees={"max_hours": 1e-9})
    with pytest.raises(InputError, match=r"raise trees\.max_hours"):
        unrun.build("panel_trees")
    assert not fitted
