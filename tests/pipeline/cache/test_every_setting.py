"""Whichever key of the study changes, a cached result equals a fresh one."""

import copy
from contextlib import contextmanager, suppress
from functools import reduce
from pathlib import Path

import polars as pl
import pytest
import yaml
from pydantic import ValidationError
from support.studies import Project, assert_same_tables

from panelgrove.assets.graph import study_graph
from panelgrove.cache import code
from panelgrove.cache.settings import restrict, settings_digest, study_keys
from panelgrove.errors import InputError, UndeclaredSetting
from panelgrove.study import Study
from panelgrove.study.section import Section

OTHER_VALUES = {
    "known_at": "end",
    "timing": "same_period",
    "variant": "winsorized",
    "families": {"all": ["*"]},
    "composites": {"blend": ["momentum", "quality"]},
    "interactions": {"both": ["momentum", "quality"]},
    "models": ["ridge", "tree", "forest", "boost"],
    "fdr_method": "by",
    "linkage": "single",
    "inputs": ["returns"],
    "indicators": ["rolling_entropy"],
    "regressors": "all",
    "fit_label": "demeaned",
    "predictor": "pls",
    "criterion": "r2_diff",
    "class_metric": "auc",
    "prune_metric": "r2",
    "max_features": "log2",
    "thresholds": [0.4],
    "adaptive_quantiles": [0.4],
}
SECTIONS = {key.rpartition(".")[0] for key in study_keys()}
SETTINGS = [key for key in study_keys() if key not in SECTIONS]


def changed(settings, key):
    """The settings with another valid value at `key`, or None if none was found."""
    *above, name = key.split(".")
    now = reduce(dict.get, above, settings)[name]
    nearby = [not now] if type(now) is bool else [now + 1] if type(now) is int else []
    nearby += [now * 0.9, 0.01] if type(now) is float else []
    for value in [OTHER_VALUES[name]] if name in OTHER_VALUES else [*nearby, 1, 0.5, ",", None]:
        trial = copy.deepcopy(settings)
        reduce(dict.get, above, trial)[name] = value
        with suppress(ValidationError):
            trial = Study.model_validate(trial).model_dump(mode="json")
            if reduce(dict.get, above, trial)[name] != now:
                return trial
    return None


def visible(value):
    """All that a stage can read of its settings. A file counts by its content, not its path."""
    if isinstance(value, Section):
        return {name: visible(held) for name, held in vars(value).items()}
    return Path if isinstance(value, Path) else value


def marked(section, key):
    """The settings with a value at `key` that no study has. It need not be valid to be seen."""
    name, _, inner = key.partition(".")
    value = marked(getattr(section, name), inner) if inner else "another"
    return section.model_copy(update={name: value})


@pytest.mark.filterwarnings("ignore:Pydantic serializer")
@pytest.mark.parametrize("source", ["files", "prices"])
def test_a_stage_whose_fingerprint_stays_sees_the_same_settings(finished, source):
    settings = finished.study.model_dump(mode="json")
    settings["market"]["volatility_file"] = {"path": "vix.parquet"}
    settings |= {"factors": {"path": "f.csv"}, "candidates": ["momentum"], "live": {}}
    settings["portfolio"]["policy"] = {"class": "panelgrove.RankWeights"}
    settings["universe"] = {"where": "momentum > 0", "members": "members.csv"}
    if source == "prices":
        del settings["label"]
        settings["panel"] = {"frequency": "monthly"}
        settings["prices"] = {"path": "p.csv", "date": "day", "entity": "id", "close": "close"}
        settings["prices"]["volume"], settings["live"] = "volume", {"holdings": "held.csv"}
    before = Study.model_validate(settings)
    stages = study_graph(before).values()
    digests = {stage: settings_digest(before, stage.settings) for stage in stages}
    for key in SETTINGS:
        if key.startswith(("prices.", "live.holdings.")) != (source == "prices"):
            continue
        after = marked(before, key)
        unmoved = [s for s in stages if settings_digest(after, s.settings) == digests[s]]
        for stage in unmoved:
            one, other = (visible(restrict(study, stage.settings)) for study in (before, after))
            assert one == other, (key, stage.name)
        assert len(unmoved) < len(stages) or key.startswith(("schedule", "compute")), key


def assert_equals_fresh(project, root):
    project.build()
    fresh = Project(project.study_file, root)
    fresh.build()
    # This one compares with the folder's own history.
    tables = [each.tables() | {"ledger_changes": pl.DataFrame()} for each in (project, fresh)]
    assert_same_tables(*tables)


BATCHES = [
    ("triage.", "families", "folds.gap", "constructed."),
    ("regimes.",),
    ("trees.", "models", "fit_label", "frontier.", "portfolio.cost_bps", "portfolio.speed"),
    ("label.horizon", "label.variant", "label.winsorize", "label.timing", "panel.known_at"),
]


def test_cached_tables_equal_fresh_ones_after_each_batch_of_changes(project, tmp_path):
    project.configure(
        folds={"count": 1}, trees={"forest": {"n_estimators": 2}, "boost": {"n_estimators": 2}}
    )
    project.build()
    for number, batch in enumerate(BATCHES):
        settings = project.study.model_dump(mode="json")
        for key in (key for key in SETTINGS if key.startswith(batch)):
            settings = changed(settings, key)
        project.study_file.write_text(yaml.safe_dump(settings))
        assert_equals_fresh(project, tmp_path / str(number))


def test_the_age_of_an_indicator_reaches_the_trees(project, tmp_path):
    project.configure(folds={"count": 1}, trees={"indicators": ["rolling_entropy"]})
    project.build("panel_trees")
    project.configure(regimes={"max_stale_days": 5})
    assert "panel_trees" in project.build("panel_trees")
    assert_equals_fresh(project, tmp_path / "fresh")


@contextmanager
def edited(name):
    """The code digests read this source file with a line more."""
    read = Path.read_bytes

    def reading(path):
        return read(path) + b"\n" * path.as_posix().endswith(name)

    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Path, "read_bytes", reading)
            code._our_source.cache_clear(), code.module_digest.cache_clear()
            yield
    finally:
        code._our_source.cache_clear(), code.module_digest.cache_clear()


def test_editing_the_reports_css_changes_only_the_report(project):
    before = project.published()
    with edited("templates/report.css"):
        assert project.build() == {"report"}
    moved = {name for name, data in project.published().items() if data != before[name]}
    assert moved == {"report.html", "manifest.json"}


def test_editing_the_trees_refits_them_and_not_the_ledger(project):
    with edited("trees/search/growing.py"):
        computed = project.build()
    assert "panel_trees" in computed
    assert computed <= set(study_graph(project.study).downstream("panel_trees"))


FAULTS = {
    "folds fit": {"folds": {"train": 200}},
    "leaves none": {"holdout": {"last": 500}},
    "min_fit_days": {"regimes": {"min_fit_days": 90_000}},
    "max_stale_days": {"regimes": {"max_stale_days": 0}},
    "no_such_member": {"constructed": {"composites": {"c": ["momentum", "no_such_member"]}}},
    "no_such_close": {"market": {"close": "no_such_close"}},
    "label.max_return": {"label": {"max_return": 0.01}},
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_stages_error_is_not_hidden_by_an_undeclared_setting(project, words):
    project.configure(**FAULTS[words])
    with pytest.raises(InputError, match=words) as raised:
        project.build()
    assert not isinstance(raised.value, UndeclaredSetting)
