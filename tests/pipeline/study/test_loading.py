import pytest

from panelgrove.errors import InputError
from panelgrove.study import load_study

STUDY = """\
panel: {path: data/panel.csv, date: date, entity: id, frequency: monthly}
label: {column: ret, timing: same_period, horizon: 3}
folds: {count: 2, train: 60, validation: 12}
holdout: {start: 2020-01-01}
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "study.yaml").write_bytes(text.encode(encoding))
        return load_study(tmp_path / "study.yaml")

    return load


def test_defaults_and_relative_paths(load, tmp_path):
    study = load(STUDY + "trees:\n")
    assert study.panel.path == tmp_path / "data" / "panel.csv"
    assert (study.gap, study.models, study.market) == (3, ["ridge", "tree", "frontier"], None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(load, encoding):
    assert load(STUDY.replace("\n", "\r\n"), encoding) == load(STUDY)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STUDY + "tres: {}", "Did you mean 'trees'"),
        (STUDY + "trees: {max_dept: 2}", "trees: unknown key 'max_dept'. Did you mean 'max_depth'"),
        (STUDY + "folds: {count: 1}", "'folds' is given twice"),
        (STUDY + "models: [lasso]", "unknown model 'lasso'"),
        (STUDY + "schedule: {timezone: London}", "Europe/London"),
        (STUDY + "schedule: {cron: every day}", "five"),
        (STUDY + "trees: {indicators: [hurst]}", "market"),
        (STUDY + "trees: {max_depth: 500}", "max_depth"),
        (STUDY + "\tname: x", "not valid YAML"),
        (STUDY.replace("count: 2", "count: 100000"), "folds.count"),
        (STUDY.replace("timing: same_period, ", ""), "features_lagged"),
        (STUDY.replace("validation: 12", "validation: 12, gap: 1"), "gap"),
        (STUDY.replace("2020-01-01", "2020-13-01"), "month"),
        (STUDY.replace("column: ret", "column: "), "label.column: this setting is required"),
        ("", "panel: this setting is required"),
        ("- a list", "`key: value` lines"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("typed", "live"), [("live:", True), ("live: {}", True), ("live: null", False)]
)
def test_a_bare_live_section_counts(tmp_path, typed, live):
    (path := tmp_path / "study.yaml").write_text(STUDY + typed)
    assert (load_study(path).live is not None) == live
