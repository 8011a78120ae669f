"""A result follows the names of its files, and the files that its models read."""

import sys

import polars as pl
import pytest
from support.joining import small_project
from support.prices import PRICES, price_project, simulate_bars

from panelgrove.assets import stage
from panelgrove.cache.estimators import EstimatorInputs
from panelgrove.cache.location import Location
from panelgrove.cache.sources import Sources, study_identity
from panelgrove.errors import InputError

MODEL = """
from pathlib import Path

FITS = []

class Signed:
    def __init__(self, sign, log=None):
        self.sign, self.log = sign, log

    def fit(self, X, y):
        FITS.append(1)
        self.factor = float(Path(__file__).with_name(self.sign).read_text())
        if self.log:
            with open(self.log, "a") as stream:
                stream.write("fitted\\n")

    def predict(self, X):
        return self.factor * X[:, 0]
"""


@pytest.fixture
def small(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "signed.py").write_text(MODEL)
    (tmp_path / "sign.txt").write_text("1")
    yield small_project(tmp_path)
    sys.modules.pop("signed", None)


def stored(project, name, table):
    with project.runner() as runner:
        runner.build_all(name)
        return runner.require(name).read(table)


def test_a_renamed_tickers_file_is_a_renamed_firm(tmp_path):
    prices = {key: value for key, value in PRICES.items() if key != "entity"}
    project, folder = price_project(tmp_path, prices=prices | {"path": "bars"}), tmp_path / "bars"
    folder.mkdir()
    for (symbol,), bars in simulate_bars(3).group_by("symbol"):
        bars.drop("symbol").write_csv(folder / f"{symbol}.csv")
    assert set(stored(project, "prices", "closes")["symbol"]) == {"T00", "T01", "T02"}
    before = study_identity(project.study, Sources())
    (folder / "T02.csv").rename(folder / "T09.csv")
    assert set(stored(project, "prices", "closes")["symbol"]) == {"T00", "T01", "T09"}
    assert study_identity(project.study, Sources()) != before


@pytest.mark.parametrize("file", ["{}.parquet", "{}/0.parquet"])
def test_a_renamed_wide_file_is_a_renamed_feature(small, file):
    wide = pl.read_parquet(small.panel_file).pivot("firm", index="date", values="price")
    for name in ("mood", "tone"):
        path = small.panel_file.parent / file.format(name)
        path.parent.mkdir(exist_ok=True)
        wide.write_parquet(path)
        small.configure(panel={"join": [{"path": file.format(name).partition("/")[0]}]})
        assert any(name in column for column in stored(small, "joined_features", "joined").columns)


def test_a_renamed_long_file_is_only_read_again(small):
    small.build("folds")
    before = study_identity(small.study, Sources())
    small.panel_file.rename(small.panel_file.with_name("other.parquet"))
    small.configure(panel={"path": "other.parquet"})
    assert small.build("folds") == {"panel", "label"}
    assert study_identity(small.study, Sources()) == before


def test_a_model_is_fitted_again_for_a_file_that_it_reads_and_not_for_one_that_it_writes(small):
    root = small.study_file.parent
    (root / "fits.log").write_text("earlier\n")
    params = {"sign": "sign.txt", "log": str(root / "fits.log")}
    small.configure(models=[{"name": "own", "class": "signed.Signed", "params": params}])
    assert "panel_trees" in small.build("panel_trees")
    before = small.table("predictions").filter(model="own")["prediction"]
    assert small.build("panel_trees") == set()
    (root / "sign.txt").write_text("-1")
    assert "panel_trees" in small.build("panel_trees")
    assert small.table("predictions").filter(model="own")["prediction"].equals(-before)
    assert small.build("panel_trees") == set()


def test_a_file_of_the_params_that_is_edited_during_the_run_is_refused(small):
    small.configure(
        models=[{"name": "a", "class": "signed.Signed", "params": {"sign": "sign.txt"}}]
    )
    sign = small.study_file.with_name("sign.txt")

    @stage(settings="models")
    def slow():
        if sign.read_text() == "1":
            sign.write_text("22")

    with pytest.raises(InputError, match=r"sign\.txt changed during the run"):
        small.build("slow", extra=[slow])


def test_classes_files_and_folders_count_at_any_depth(small, tmp_path):
    (tmp_path / "weights").mkdir()
    inner = {"class": "signed.Signed", "params": {"files": ["sign.txt"], "folder": "weights"}}
    others = {"here": ".", "empty": "", "odd": "\0", "long": "x" * 5000, "class": "A"}
    settings = {"policy": {"class": "sklearn.svm.SVR", "params": {"steps": [inner], **others}}}

    def digest():
        sys.modules.pop("signed", None)
        return EstimatorInputs(Location.of(small.study_file, None)).digest(settings)

    digests = [digest()]
    (tmp_path / "unrelated.txt").write_text("1")
    assert digest() == digests[0]
    for name, text in {"sign.txt": "2", "weights/0.txt": "2", "signed.py": f"{MODEL}A = 1"}.items():
        (tmp_path / name).write_text(text)
        digests.append(digest())
    assert len(set(digests)) == 4
