import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from panelgrove.cache.location import Location
from panelgrove.errors import InputError
from panelgrove.live import score_frame
from panelgrove.records import scores as stored
from panelgrove.records.scores import STAMPS, ScoreHistory, read_period
from panelgrove.study import load_study
from panelgrove.study.live import LiveSettings

STORED = Path(__file__).parents[2] / "stored"
MAY, JUNE = date(2020, 5, 31), date(2020, 6, 30)


def add(history, period, score=1.0, series="monthly"):
    stamps = dict.fromkeys(STAMPS, "") | {"stored_at": stored.now(), "format": 2, "series": series}
    rows = pl.DataFrame({"timestamp": period, "symbol": ["A", "B"], "score": score, **stamps})
    history.add(rows, rows.select("symbol"), rows.clear())
    return history.files()[period].read_bytes()


def test_of_many_writers_one_stores_the_period(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        seen = set(pool.map(lambda score: add(ScoreHistory(tmp_path), MAY, score), range(16)))
    assert len(seen) == 1


def test_a_write_that_was_killed_leaves_no_period(tmp_path):
    history = ScoreHistory(tmp_path)
    (tmp_path / f".{MAY}.parquet.draft").write_bytes(b"PAR1")
    assert not history.files()
    add(history, MAY)
    assert read_period(history.files()[MAY]).height == 2


@pytest.mark.parametrize("first", ["monthly", "released"])
def test_a_run_of_another_frequency_has_a_history_of_its_own(tmp_path, first):
    location, monthly = (
        Location(tmp_path / "study.yaml", tmp_path),
        load_study(STORED / "format_1" / "study.yaml"),
    )
    weekly = monthly.model_copy(
        update={"panel": monthly.panel.model_copy(update={"frequency": "weekly"})}
    )
    history = ScoreHistory.at(location, monthly)
    add(history, JUNE, series=first if first == "monthly" else None)
    add(ScoreHistory.at(location, weekly), date(2020, 7, 5), series="weekly")
    assert list(ScoreHistory.at(location, monthly).files()) == [JUNE]
    assert list(ScoreHistory.at(location, weekly).files()) == [date(2020, 7, 5)]


def test_a_later_format_is_refused(tmp_path):
    add(ScoreHistory(tmp_path), MAY)
    path = tmp_path / f"{MAY}.parquet"
    read_period(path).with_columns(format=3).write_parquet(path)
    with pytest.raises(InputError, match="later panelgrove"):
        read_period(path)


def test_old_data_are_overdue_only_after_a_wait_or_beyond_a_stated_age(tmp_path, monkeypatch):
    history, study = ScoreHistory(tmp_path), load_study(STORED / "format_1" / "study.yaml")
    strict = study.model_copy(update={"live": LiveSettings(max_age_days=60)})
    assert "max_age_days" in history.overdue(MAY, strict)
    add(history, MAY)
    start = stored.now()
    for days, overdue in ((44, False), (46, True)):
        monkeypatch.setattr(stored, "now", lambda days=days: start + timedelta(days))
        assert bool(history.overdue(MAY, study)) == overdue


def test_a_history_and_a_live_model_of_format_1_still_open():
    """Never regenerate these files: add a folder for a new format."""
    folder = STORED / "live_1"
    (path,) = ScoreHistory(folder).files().values()
    period = read_period(path)
    assert {*STAMPS, "timestamp", "symbol", "model", "score", "weight", "leg"} <= {*period.columns}
    rows, market = (pl.read_parquet(folder / f"{name}.parquet") for name in ("rows", "market"))
    definition = (folder / "frontier.json").read_text()
    assert json.loads(definition)["recipe"]["constructed"]["composites"]
    expected = period.filter(model="frontier")["score"]
    np.testing.assert_allclose(score_frame(definition, rows, market)["score"], expected, atol=1e-9)


@pytest.mark.parametrize("fault", ["starts later", "too short"])
def test_a_market_that_gives_no_regime_for_the_rows_is_refused(fault):
    folder = STORED / "live_1"
    rows, market = (pl.read_parquet(folder / f"{name}.parquet") for name in ("rows", "market"))
    later = market.with_columns(pl.col("timestamp").dt.offset_by("5200w"))
    given = later if fault == "starts later" else market.tail(10)
    with pytest.raises(InputError, match="from the start of training"):
        score_frame((folder / "frontier.json").read_text(), rows, given)
