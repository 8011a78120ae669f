from datetime import date

import pytest

from panelgrove.errors import InputError
from panelgrove.records.events import Event
from panelgrove.records.holdout import HoldoutRecord

FORMAT_1 = (
    '{"format":1,"kind":"opened","time":"2027-01-02T10:00:00Z","reason":"final","seal":"2020-01-01",'
    '"last":null,"settings_digest":"a","data_digest":"d"}\r\n'
)
FORMAT_2 = (
    '{"format":2,"kind":"seal_moved","time":"2027-01-02T10:00:00Z","reason":"why",'
    '"seal":"2020-01-01","last":null,"settings_digest":"a","data_digest":"d","frequency":"monthly",'
    '"data_end":"2021-01-31","label_file":"panel.csv","label_mark":"m","label_column":"ret",'
    '"label_read_to":"2019-11-30","label_lead":1}\n'
)


@pytest.fixture
def record(tmp_path):
    for name in ("study", "results"):
        (tmp_path / name).mkdir()
    return HoldoutRecord(tmp_path / "study" / "study.yaml", tmp_path / "results")


def event(settings="a", year=2020, last=None, kind="run", data="d", **more):
    seal = date(year, 1, 1)
    return Event(
        kind=kind, seal=seal, last=last, settings_digest=settings, data_digest=data, **more
    )


def openings(record, now):
    return record.summary(now)["holdout_status"][0]["openings"]


def forward(horizon, column="ret", year=2020, **more):
    """A label that is known `horizon` months after its row."""
    read_to = date(year - 1, 12 - horizon, 28)
    label = {"label_column": column, "label_lead": horizon, "label_read_to": read_to}
    return event(f"{column}{horizon}", year, **label, **more)


def test_an_opening_counts_the_distinct_settings_before_it(record):
    for settings in "abab":
        record.note_run(event(settings))
    assert record.open(event(kind="opened")) == 1
    record.note_run(event("c"))
    assert record.open(event(kind="opened")) == 2
    openings = record.summary(event())["holdout_openings"]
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
        (
            event(last=12, frequency="monthly"),
            event("b", 2021, 12, frequency="weekly"),
            "seal_moved",
        ),
        (forward(3), forward(1), "seal_moved"),
        (forward(1), forward(3), "run"),
        (forward(3), forward(1, "another"), "run"),
        (forward(3, last=12), forward(1, year=2021, last=12), "seal_moved"),
        (forward(3, last=12), forward(3, year=2021, last=12), "seal_advanced"),
    ],
)
def test_what_a_new_seal_counts_as(record, first, second, kind):
    for run in (first, second, second):
        record.note_run(run)
    assert [line.kind for line in record.events()] == ["run", kind]
    (status,) = record.summary(second)["holdout_status"]
    assert status["openings"] == (kind == "seal_moved")
    assert status["furthest_seal"] == max(first.seal, second.seal)


def test_a_longer_rolling_seal_cannot_be_shortened_again_for_free(record):
    for run in (
        event("a", 2020, 6),
        event("b", 2018, 24),
        event("b", 2020, 24),
        event("a", 2022, 6),
    ):
        record.note_run(run)
    assert record.events()[-1].kind == "seal_moved"


def test_a_change_that_is_undone_before_new_data_costs_nothing(record):
    for run in (
        event("a", 2020, 6),
        event("b", 2018, 24),
        event("a", 2020, 6),
        event("a", 2021, 6),
    ):
        record.note_run(run)
    assert record.events()[-1].kind == "seal_advanced"
    assert openings(record, event("a", 2021, 6)) == 0


@pytest.mark.parametrize(
    ("now", "seen"),
    [
        (event(label_file="renamed.csv"), 1),
        (event(data="grown", label_file="a.csv"), 1),
        (event(data="grown", label_file="renamed.csv", label_mark="m"), 1),
        (event(data="other", label_file="b.csv", label_mark="n"), 0),
        (event(year=2022, label_file="a.csv"), 0),
    ],
)
def test_an_opening_belongs_to_the_data_and_dates_that_were_seen(record, now, seen):
    record.open(event(kind="opened", label_file="a.csv", label_mark="m", data_end=date(2021, 1, 1)))
    assert (
        openings(HoldoutRecord(record.path.with_name("copy.yaml"), record.spare.parent), now)
        == seen
    )


def test_a_format_1_record_counts_unless_its_study_reads_other_data(record, finished):
    record.path.write_text(FORMAT_1, newline="")
    other = HoldoutRecord(record.path.with_name("other.yaml"), record.spare.parent)
    assert openings(other, event(data="grown", label_file="b.csv")) == 1
    record.path.with_name("study.yaml").write_text(finished.study_file.read_text())
    assert openings(other, event(data="grown", label_file="b.csv")) == 0
    assert openings(other, event(data="grown", label_file="panel.parquet")) == 1


def test_format_2_opens(record):
    record.path.write_text(FORMAT_2)
    (line,) = record.events()
    assert (line.is_opening, line.label_read_to) == (True, date(2019, 11, 30))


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
