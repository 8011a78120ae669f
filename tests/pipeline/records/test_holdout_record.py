import shutil
from datetime import date
from pathlib import Path

import polars as pl
import pytest

from panelgrove.errors import InputError
from panelgrove.records.events import Event, label_sample, same_labels
from panelgrove.records.holdout import HoldoutRecord
from panelgrove.simulation import simulate_market

STORED = Path(__file__).parents[2] / "stored" / "holdout_3"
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


@pytest.mark.parametrize("section", ["label", "panel", "prices"])
def test_a_format_1_record_counts_unless_its_study_reads_other_data(record, section):
    record.path.write_text(FORMAT_1, newline="")
    other = HoldoutRecord(record.path.with_name("other.yaml"), record.spare.parent)
    assert openings(other, event(data="grown", label_file="b.csv")) == 1
    record.path.with_name("study.yaml").write_text(f"{section}: {{path: panel.parquet}}")
    assert openings(other, event(data="grown", label_file="b.csv")) == 0
    assert openings(other, event(data="grown", label_file="panel.parquet")) == 1
    record.path.with_name("study.yaml").write_text("[not, a, study")
    assert openings(other, event(data="grown", label_file="b.csv")) == 1


def test_a_neighbours_model_is_not_imported(record, unrun):
    home = record.path.parent
    unrun.configure(models=[{"name": "theirs", "class": "neighbours_module.Model"}])
    shutil.copy(unrun.study_file, home / "theirs.yaml")
    (home / "theirs.holdout.jsonl").write_text(FORMAT_1)
    (home / "neighbours_module.py").write_text("open(__file__ + '.ran', 'w').close()")
    found = openings(record, event(data="other", label_file="b.csv"))
    assert (found, list(home.glob("*.ran"))) == (0, [])


def test_a_neighbours_damaged_record_is_named_and_its_sound_lines_count(record, caplog):
    record.path.with_name("theirs.holdout.jsonl").write_text("<<<<<<< HEAD\n" + FORMAT_2)
    record.path.with_name("folder.holdout.jsonl").mkdir()
    assert record.open(event(kind="opened")) == 2
    assert "theirs.holdout.jsonl is damaged" in caplog.text


def test_studies_in_other_folders_than_their_data_know_of_one_another(tmp_path):
    for name in ("a", "b", "data"):
        (tmp_path / name).mkdir()
    a, b = (HoldoutRecord(tmp_path / n / "study.yaml", tmp_path / n / "results") for n in "ab")
    first = event(label_file="../data/panel.csv")
    second = event("b", 2021, label_file="../data/panel.csv")
    for record, run in ((a, first), (b, second), (a, first), (b, second)):
        record.note_run(run)
    assert [line.kind for line in (*a.events(), *b.events())] == ["run", "seal_moved"]
    assert b.events()[0].reason.endswith("Another study of the same data has the earlier one.")
    assert a.open(event(kind="opened", label_file="../data/panel.csv")) == 2
    assert openings(a, first) == openings(b, second) == 2


def test_data_in_a_read_only_folder_get_no_copy_and_an_opening_says_so(record, tmp_path, caplog):
    (tmp_path / "data").mkdir(0o555)
    record.note_run(event(label_file="../data/panel.csv"))
    assert caplog.text == ""
    assert record.open(event(kind="opened", label_file="../data/panel.csv")) == 1
    assert "other folders will not know" in caplog.text
    assert list((tmp_path / "data").iterdir()) == []


def labels(seed):
    rows = simulate_market(firms=100, months=96, noise=0, seed=seed).panel
    return rows.select("timestamp", "symbol", value="next_return").lazy()


@pytest.mark.parametrize(
    ("part", "has_firms"),
    [
        (pl.col("timestamp") > pl.col("timestamp").min(), True),
        (pl.col("timestamp") > pl.col("timestamp").min(), False),
        (pl.col("timestamp").rank("dense") > 60, True),
        (pl.col("symbol").rank("dense") % 4 == 0, True),
        (pl.int_range(pl.len()) % 3 == 0, True),
    ],
)
def test_a_part_of_the_data_is_known_and_other_data_of_the_same_rows_are_not(part, has_firms):
    whole = label_sample(labels(0), has_firms)
    assert same_labels(whole, label_sample(labels(0).filter(part).reverse(), has_firms))
    assert not same_labels(whole, label_sample(labels(1).filter(part), has_firms))


def test_format_3_opens_and_still_knows_its_data(record):
    shutil.copy(STORED / "study.holdout.jsonl", record.path)
    sample = label_sample(pl.scan_csv(STORED / "labels.csv", try_parse_dates=True))
    assert [(e.format, e.kind, e.label_sample) for e in record.events()] == [(3, "opened", sample)]
    other = HoldoutRecord(record.path.with_name("other.yaml"), record.spare.parent)
    assert openings(other, event(data="other", label_file="b.csv", label_sample=sample)) == 1


def test_a_record_of_an_older_format_gains_a_sample_at_its_next_run(record):
    record.path.write_text(FORMAT_1, newline="")
    for _ in range(2):
        record.note_run(event(label_sample="0123abcde"))
    assert [(line.format, line.kind) for line in record.events()] == [(1, "opened"), (3, "run")]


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
