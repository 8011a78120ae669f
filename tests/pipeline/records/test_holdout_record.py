from datetime import date

import pytest

from panelgrove.errors import InputError
from panelgrove.records.holdout import Event, HoldoutRecord

FORMAT_1 = (
    '{"format":1,"kind":"opened","time":"2027-01-02T10:00:00Z","reason":"final","seal":"2020-01-01",'
    '"last":null,"settings_digest":"a","data_digest":"d"}\r\n'
)


@pytest.fixture
def record(tmp_path):
    for name in ("study", "results"):
        (tmp_path / name).mkdir()
    return HoldoutRecord(tmp_path / "study" / "study.yaml", tmp_path / "results")


def event(settings="a", year=2020, last=None, kind="run"):
    seal = date(year, 1, 1)
    return Event(kind=kind, seal=seal, last=last, settings_digest=settings, data_digest="d")


def test_an_opening_counts_the_distinct_settings_before_it(record):
    for settings in "abab":
        record.note_run(event(settings))
    assert record.open(event(kind="opened")) == 1
    record.note_run(event("c"))
    assert record.open(event(kind="opened")) == 2
    openings = record.summary(date(2020, 1, 1))["holdout_openings"]
    assert [row["settings_run"] for row in openings] == [2, 3]


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        (event(), event("b", 2021), "seal_moved"),
        (event(), event("b", 2019), "run"),
        (event(last=12), event("a", 2021, last=12), "seal_advanced"),
        (event(last=24), event("b", 2021, last=12), "seal_moved"),
        (event(), event("b", 2021, last=12), "seal_moved"),
        (event(last=12), event("b", 2021), "seal_moved"),
    ],
)
def test_what_a_new_seal_counts_as(record, first, second, kind):
    for run in (first, second, second):
        record.note_run(run)
    assert [line.kind for line in record.events()] == ["run", kind]
    (status,) = record.summary(second.seal)["holdout_status"]
    assert status["openings"] == (kind == "seal_moved")
    assert status["furthest_seal"] == max(first.seal, second.seal)


def test_a_study_in_a_read_only_folder_still_keeps_its_runs(record):
    record.path.parent.chmod(0o555)
    record.note_run(event())
    assert list(record.path.parent.iterdir()) == []
    record.path.parent.chmod(0o755)
    record.note_run(event("b", 2021))
    assert [line.kind for line in record.events()] == ["run", "seal_moved"]


def test_format_1_opens_and_is_appended_to(record):
    record.path.write_text(FORMAT_1, newline="")
    assert record.open(event(kind="opened")) == 2
    assert record.events()[0].reason == "final"


def test_a_damaged_line_is_refused_and_left_alone(record):
    record.path.write_text(FORMAT_1[:40])
    with pytest.raises(InputError, match="Line 1"):
        record.open(event(kind="opened"))
    assert record.path.read_text() == FORMAT_1[:40]
