"""Other files in `history/` are neither read nor touched."""

from datetime import date

import polars as pl
import pytest

from panelgrove.errors import InputError
from panelgrove.records.history import History, read_kept
from panelgrove.records.scores import ScoreHistory

TABLE = pl.DataFrame({"value": [1], "settings_digest": "s", "data_digest": "d"})
FIRST, SECOND = "a" * 32, "b" * 32


def test_stray_files_among_the_ledgers_are_passed_over(tmp_path):
    history = History(tmp_path, "study")
    history.add_ledger(TABLE, FIRST)
    (first,) = history.ledgers.iterdir()
    strays = ["notes.parquet", f"._{first.name}", f"{first.stem} (copy).parquet", "9-old.parquet"]
    for name in strays:
        (history.ledgers / name).write_text("mine")
    history.add_ledger(TABLE, SECOND)
    assert history.ledger_before(SECOND) == first
    assert history.ledger_before(FIRST).name == f"00002-{SECOND}.parquet"
    assert {(history.ledgers / name).read_text() for name in strays} == {"mine"}


def test_the_last_opening_is_found_among_stray_files_and_after_one_was_deleted(tmp_path):
    history = History(tmp_path, "study")
    for number in (1, 2):
        history.add_opening(number, {"holdout_scores": TABLE}, tmp_path / "scratch")
    (history.openings / "00001-opening-1").rename(history.openings / "old-opening-1")
    (history.openings / "00009-opening-9.zip").write_text("mine")
    history.add_opening(3, {"holdout_scores": TABLE}, tmp_path / "scratch")
    last = history.openings / "00003-opening-3"
    (last / "._holdout_scores.parquet").write_text("mine")
    (last / "notes.parquet").write_text("mine")
    TABLE.select("value").write_parquet(last / "holdout_mine.parquet")
    assert history.last_opening() == {"holdout_scores": last / "holdout_scores.parquet"}

    (last / "holdout_scores.parquet").write_text("damaged")
    with pytest.raises(InputError, match="is damaged"):
        read_kept(history.last_opening()["holdout_scores"])


def test_a_file_that_is_named_like_no_real_date_is_no_scored_period(tmp_path):
    for name in ("2020-02-30", "2020-13-01", "2020-02-29"):
        (tmp_path / f"{name}.parquet").touch()
    assert list(ScoreHistory(tmp_path).files()) == [date(2020, 2, 29)]
