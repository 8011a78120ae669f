import ntpath
import os
from datetime import date, timedelta

import polars as pl
import pytest
import yaml
from support.data import earned_over, priced_panel, random_panel, timeline_of

from panelgrove.errors import InputError
from panelgrove.inputs import open_panel
from panelgrove.inputs.proposal.panel_study import propose_study
from panelgrove.panel import holdout_fold, make_folds
from panelgrove.study import load_study

PANEL = random_panel(firms=20, months=60)


@pytest.fixture
def proposed(saved, tmp_path):
    """The study proposed for a file, with the timing filled in."""

    def propose(content, timing="forward"):
        folder = tmp_path / "studies"
        folder.mkdir(exist_ok=True)
        text = propose_study([saved(content)], folder).replace(
            "  timing:\n", f"  timing: {timing}\n"
        )
        (folder / "study.yaml").write_text(text, encoding="utf-8")
        return load_study(folder / "study.yaml")

    return propose


def test_the_timing_is_left_to_the_user_with_its_four_choices(proposed):
    with pytest.raises(InputError, match=r"(?s)forward.*same_period.*price.*features_lagged"):
        proposed(PANEL, timing="")


def test_roles_are_found_by_their_usual_names(proposed):
    frame = PANEL.rename({"date": "eom"}).with_columns(
        id=pl.col("firm").str.slice(1).cast(int), permno=1, ret_exc_lead1m=0.1, ret_lead6m=0.2
    )
    study = proposed(frame.drop("firm"))
    panel = study.panel
    assert (panel.date, panel.entity, panel.size, panel.group) == ("eom", "id", "me", "sector")
    assert study.label.column == "ret_exc_lead1m"
    assert open_panel(study).features == ["mom", "ret", "value"]


@pytest.mark.parametrize(
    ("frequency", "days"), [("daily", 1), ("weekly", 7), ("monthly", 31), ("quarterly", 92)]
)
@pytest.mark.parametrize("periods", [12, 400])
def test_the_frequency_is_found_and_the_folds_fit(proposed, frequency, days, periods):
    dates = pl.DataFrame({"date": [date(1950, 1, 3) + timedelta(days * n) for n in range(periods)]})
    frame = dates.join(pl.DataFrame({"ticker": ["A", "B"], "mom": 1.0, "ret": 0.0}), how="cross")
    study = proposed(frame)
    calendar = timeline_of(study).calendar
    assert study.panel.frequency == frequency
    assert make_folds(calendar, study)[-1].val_end < holdout_fold(calendar, study).val_start


@pytest.mark.parametrize("name", ["no", "a: b #c", "007", "x\ny", "[société]"])
def test_unusual_names_are_found_by_content_and_survive_yaml(proposed, name):
    study = proposed(PANEL.rename({"firm": name, "date": "when"}))
    assert (study.panel.date, study.panel.entity) == ("when", name)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y%m%d", "%d%b%Y"])
def test_dates_are_found_by_their_content(proposed, form):
    frame = PANEL.select(
        pl.col("firm").str.slice(1).cast(int).add(40_000).alias("Code"),
        pl.col("date").dt.strftime(form).alias("Trddt"),
        pl.exclude("firm", "date"),
    )
    panel = proposed(frame.write_csv()).panel
    assert (panel.date, panel.entity, panel.frequency) == ("Trddt", "Code", "monthly")


def test_several_files_get_their_roles_in_any_order(saved, tmp_path):
    days = pl.date_range(date(2020, 1, 1), date(2020, 3, 1), eager=True)
    files = [
        saved(pl.DataFrame({"Date": days, "Close": 100.0, "VIX": 20.0}), "index.parquet"),
        saved(PANEL.select("date", "ret", permno="firm"), "crsp.parquet"),
        saved(PANEL.drop("ret"), "signals.parquet"),
    ]
    study = yaml.safe_load(propose_study(files, tmp_path))
    assert study["panel"]["path"] == "signals.parquet"
    assert study["label"].items() >= {"path": "crsp.parquet", "entity": "permno"}.items()
    assert list(study["market"].values()) == ["index.parquet", "Date", "Close", "VIX"]


def test_the_encoding_is_an_option_and_is_written_down(tmp_path):
    (path := tmp_path / "panel.csv").write_text("Données\n" + PANEL.write_csv(), encoding="cp1252")
    with pytest.raises(InputError, match="--encoding"):
        propose_study([path], tmp_path)
    assert (
        yaml.safe_load(propose_study([path], tmp_path, "cp1252"))["panel"]["encoding"] == "cp1252"
    )


def test_a_file_on_another_drive_gets_its_whole_path(saved, tmp_path, monkeypatch):
    path = saved(PANEL)
    monkeypatch.setattr(os.path, "relpath", lambda *_: ntpath.relpath("D:/data", "C:/studies"))
    assert yaml.safe_load(propose_study([path], tmp_path))["panel"]["path"] == path.as_posix()


def test_a_file_without_firms_gets_no_entity(proposed):
    assert proposed(PANEL.drop("firm").write_csv()).panel.entity is None


def test_what_cannot_be_told_is_left_blank(saved, tmp_path):
    text = propose_study([saved("date,firm,mom\n1/2/2013,A,1\n1/3/2013,A,2\n")], tmp_path)
    settings = yaml.safe_load(text)
    assert "day-first" in text
    assert settings["panel"]["path"] == "panel.csv"
    assert settings["panel"]["frequency"] is settings["label"]["column"] is None


def test_a_vendors_written_out_names_are_found(proposed):
    names = {"ret": "Total Return (%)", "me": "Market Cap, EUR m", "mom": "Return on Equity"}
    study = proposed(PANEL.rename(names))
    assert (study.label.column, study.panel.size) == (names["ret"], names["me"])


@pytest.mark.parametrize(
    ("name", "span", "timing", "horizon", "reason"),
    [
        ("ret", (-1, 0), "same_period", 1, "growth of 'me' (+1.00) in its own period"),
        ("fwd_ret", (0, 1), "forward", 1, "in the next period"),
        ("fwd_ret", (0, 12), "forward", 12, "overlap, over 12 periods"),
        ("ret", (0, 1), None, 1, "forward or features_lagged"),
        ("fwd_ret", (-1, 0), None, 1, "no later return"),
        ("fwd_ret", (4, 5), None, 1, "do not show"),
        ("close", None, "price", 1, "always positive"),
    ],
)
def test_the_timing_and_horizon_are_proposed_where_the_rows_show_them(
    saved, tmp_path, name, span, timing, horizon, reason
):
    label = pl.col("price") if span is None else earned_over(*span)
    frame = priced_panel(periods=120).drop("ret").with_columns(label.alias(name))
    text = propose_study([saved(frame)], tmp_path)
    proposal = yaml.safe_load(text)["label"]
    assert proposal == {"column": name, "timing": timing, "horizon": horizon}
    assert reason in text.replace("\n  # ", " ")
