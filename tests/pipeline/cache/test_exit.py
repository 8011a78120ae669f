"""`sys.exit` in a user's code is an error, wherever it is called."""

import sys

import pytest
from support.joining import small_project

from panelgrove.assets import stage
from panelgrove.errors import InputError

MODEL = """import sys
def leave(when):
    if when == {when!r}:
        sys.exit(0)
leave("import")
class Leaver:
    def __init__(self): leave("build")
    def fit(self, X, y): leave("fit")
    def predict(self, X): return X[:, 0]
"""


@pytest.mark.parametrize("when", ["import", "build", "fit"])
def test_a_model_that_exits_fails_the_command(tmp_path, monkeypatch, when):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    project, file = small_project(tmp_path), tmp_path / f"leaves_at_{when}.py"
    file.write_text(MODEL.format(when=when))
    project.configure(models=[{"name": "own", "class": f"{file.stem}.Leaver"}])
    result = project.invoke("run", "--select", "panel_trees")
    assert result.exit_code == 2
    assert f"{file}, line 4, called exit(0)" in result.output or "(SystemExit: 0)" in result.output
    assert not (project.folder / "tables" / "predictions.parquet").exists()


def leave(*_):
    sys.exit(0)


@pytest.mark.parametrize(
    "leaver",
    [
        stage(name="mine")(lambda: leave()),
        stage(name="mine")(lambda pool: pool.map(leave, range(4))),
        *(
            stage(name="mine", **{hook: leave})(lambda: None)
            for hook in ("state", "before", "files")
        ),
    ],
    ids=["stage", "pool", "state", "before", "files"],
)
def test_a_stage_that_exits_fails(tmp_path, leaver):
    project = small_project(tmp_path)
    project.configure(compute={"threads": 2})
    with pytest.raises(InputError, match=r"test_exit\.py, line \d+, called exit\(0\)"):
        project.build("mine", extra=[leaver])
