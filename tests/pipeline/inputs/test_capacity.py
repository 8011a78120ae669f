import polars as pl
import pytest

from panelgrove.errors import InputError
from panelgrove.inputs import capacity


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("MAX_ROWS", 1000, "22,400 rows, and the limit is 1,000"),
        ("MAX_FEATURES", 5, "10 features, and the limit is 5"),
        ("memory", lambda: 10**6, "has 22,400 rows. Keep fewer"),
        ("BYTES_PER_WINDOW_CELL", 10**9, "panel.sample_firms"),
    ],
)
def test_a_study_past_a_limit_is_refused_before_any_work(unrun, monkeypatch, name, value, message):
    monkeypatch.setattr(capacity, name, value)
    result = unrun.invoke("run")
    assert (result.exit_code, message in result.output) == (2, True), result.output
    assert not (unrun.folder / "store" / "panel").exists()


def test_a_text_file_is_counted_by_its_keys(unrun, monkeypatch):
    pl.read_parquet(unrun.panel_file).write_csv(unrun.panel_file.with_suffix(".csv"))
    unrun.configure(panel={"path": "panel.csv"})
    monkeypatch.setattr(capacity, "MAX_ROWS", 1000)
    with pytest.raises(InputError, match="the limit is 1,000"):
        unrun.build("panel")


def test_large_folds_take_turns(monkeypatch):
    monkeypatch.setattr(capacity, "memory", lambda: 16 * 10**9)
    assert capacity.folds_at_once(300_000, 57) == 8
    assert capacity.folds_at_once(10_000_000, 57) == 1
