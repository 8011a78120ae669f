import bz2
import gzip
import lzma
import zipfile
from datetime import date

import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal
from support.data import make_study, read_panel

from panelgrove.errors import InputError
from panelgrove.inputs import input_files, open_panel, read_label
from panelgrove.inputs.formats import delimited

HEADER, *ROWS = LINES = [
    "date,firm,mom,ret",
    "2013-01-31,007,0.123456789012,0.01",
    "2013-01-31,NA,,-0.02",
    "2013-02-28,F,-2.5,0.03",
]
CLEAN = "\n".join(LINES) + "\n"
FRAME = pl.DataFrame(
    {
        "date": [date(2013, 1, 31), date(2013, 1, 31), date(2013, 2, 28)],
        "firm": ["007", "NA", "F"],
        "mom": [0.123456789012, None, -2.5],
        "ret": [0.01, -0.02, 0.03],
    }
)


def assert_reads(path, **panel):
    study = make_study(path, panel=panel)
    expected = FRAME.select(
        timestamp="date", symbol="firm", stated="date", **{"feature:mom": "mom"}
    )
    assert_frame_equal(read_panel(study).rename(str.lower), expected, check_exact=True)
    assert read_label(study).drop_nulls().sort("timestamp", "symbol")["value"].equals(FRAME["ret"])


def numbered(header, quote=""):
    return "\n".join([header, *(f"{quote}{n}{quote},{row}" for n, row in enumerate(ROWS))])


TEXTS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "padded": CLEAN.replace(",", " , "),
    "header case": "\n".join([HEADER.upper(), *ROWS]),
    "newest first": "\n".join([HEADER, *reversed(ROWS)]),
    "titles": 'Signals, "final"\nDate,2024-05-01\n\n' + CLEAN,
    "labels": "\n".join([HEADER, "Month end,Firm id,12-month momentum,Return (%)", *ROWS]),
    "blank rows": "\n".join([HEADER, ROWS[0], "", "  ", *ROWS[1:], ",,,"]),
    "pandas index": numbered("," + HEADER),
    "pandas index saved twice": numbered("Unnamed: 0," + HEADER),
    "R write.csv": numbered('"",' + HEADER, '"'),
    "R write.table": numbered(HEADER, '"'),
    "a closing line": CLEAN + "Source: CRSP, 2024\n",
    "padded closing lines": CLEAN + '\n"Note, in short",,,\n(3 rows)\n',
    "a further table": CLEAN + "\n Yearly\n" + "\n".join([HEADER, "2013,F,1,2", "", "The end"]),
    "a narrower table": CLEAN + "\nfirm,mean\nF,1.5\n",
    "a repeated header": "\n".join([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "a repeated row": CLEAN + ROWS[1],
    "a repeated column": "\n".join(f"{line},{line.split(',')[2]}" for line in LINES),
    "rows of keys": CLEAN + "2013-02-28,F,,\n2013-02-28,G,,\n,H,,\n2013-03-31,,,\n",
    "closing separators": "\n".join([HEADER, *(row + "," for row in ROWS)]),
}


@pytest.mark.parametrize("form", TEXTS)
def test_text_as_people_save_it(saved, form):
    assert_reads(saved(TEXTS[form], "my [data]/panel.CSV"))


@pytest.mark.parametrize("characters", [1, 50, 1000])
def test_a_chunk_never_ends_inside_a_quoted_cell(saved, monkeypatch, characters):
    monkeypatch.setattr(delimited, "_CHUNK_CHARACTERS", characters)
    rows = [f'{row},"two, or\nthree\nlines"\n' for row in ROWS]
    assert_reads(saved("\n".join([f"{HEADER},note", *rows, '"","","","",""'])))


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_text(tmp_path, suffix, compress):
    path = tmp_path / f"panel.tsv.{suffix}"
    packed = compress(TEXTS["tabs"].encode())
    path.write_bytes(packed)
    assert_reads(path)
    path.write_bytes(packed[:-12])
    with pytest.raises(InputError, match="Cannot read"):
        assert_reads(path)


def test_a_zip_holds_one_file(tmp_path):
    path = tmp_path / "panel.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("panel.csv", CLEAN)
    assert_reads(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("other.csv", CLEAN)
    with pytest.raises(InputError, match="holds 2 files"):
        assert_reads(path)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_settles_the_encoding(tmp_path, encoding):
    (path := tmp_path / "panel.csv").write_text("\ufeff" + CLEAN, encoding=encoding)
    assert_reads(path)


@pytest.mark.parametrize("encoding", ["cp1252", "cp437"])
def test_another_encoding_is_a_setting(tmp_path, encoding):
    path = tmp_path / "panel.csv"
    path.write_text("Données\n" + CLEAN, encoding=encoding)
    with pytest.raises(InputError, match=r"panel\.encoding"):
        assert_reads(path)
    assert_reads(path, encoding=encoding)


def test_another_separator_and_a_deep_header_are_settings(saved):
    path = saved("note\n" * 150 + CLEAN.replace(",", "~"))
    with pytest.raises(InputError, match=r"panel\.header_row or panel\.separator"):
        assert_reads(path)
    assert_reads(path, header_row=151, separator="~")


def test_a_workbook_keeps_its_digits_and_its_zeros(tmp_path):
    path = tmp_path / "panel.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("notes").write("A1", "Read me")
        sheet = book.add_worksheet("data")
        sheet.write("A1", "Signals")
        FRAME.write_excel(book, sheet, position="B3")
    with pytest.raises(InputError, match=r"panel\.sheet \(there is also data\)"):
        assert_reads(path)
    assert_reads(path, sheet="data")


def test_stata_and_parquet_from_pandas(tmp_path):
    frame = FRAME.to_pandas()
    frame.to_stata(tmp_path / "panel.dta", write_index=False, convert_dates={"date": "td"})
    frame.iloc[[2, 0, 1]].to_parquet(tmp_path / "unnamed.parquet")
    frame.astype({"firm": "category"}).set_index(["date", "firm"]).to_parquet(
        tmp_path / "i.parquet"
    )
    frame.assign(date=frame["date"].dt.to_period("M")).to_parquet(tmp_path / "periods.parquet")
    for name in ("panel.dta", "periods.parquet", "unnamed.parquet", "i.parquet"):
        assert_reads(tmp_path / name)


def test_other_formats_and_suffixes(saved, tmp_path):
    frame = FRAME.to_pandas()
    frame.to_feather(tmp_path / "panel.feather")
    frame.to_parquet(tmp_path / "panel.parquet.gzip", compression="gzip")
    frame.to_stata(tmp_path / "panel.dta.gz", write_index=False, convert_dates={"date": "td"})
    saved(CLEAN, "text.xlsx")
    for name in ("panel.feather", "panel.parquet.gzip", "panel.dta.gz", "text.xlsx"):
        assert_reads(tmp_path / name)


def test_a_zone_that_is_an_offset(tmp_path):
    frame = FRAME.to_pandas()
    frame.assign(date=frame["date"].dt.tz_localize("+05:30")).to_parquet(tmp_path / "p.parquet")
    assert_reads(tmp_path / "p.parquet")


def test_a_hidden_sheet_and_a_closing_line_are_passed_over(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "panel.xlsx") as book:
        hidden, sheet = book.add_worksheet("old"), book.add_worksheet("data")
        FRAME.with_columns(mom=1).write_excel(book, hidden)
        FRAME.write_excel(book, sheet)
        sheet.write("A7", "Source: our own figures")
        sheet.activate()
        hidden.hide()
    assert_reads(tmp_path / "panel.xlsx")


def test_what_follows_the_table_is_counted(saved, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK_CHARACTERS", 1)
    source = open_panel(make_study(saved(TEXTS["a further table"])))
    assert len(source.keys) == 3
    assert source.notes() == ["panel.csv: left out 4 lines after the table, from 'Yearly' on."]


def test_subfolders_may_be_links_and_are_no_features(saved, tmp_path):
    saved(FRAME[:2], "panel/year=2013/sector=__HIVE_DEFAULT_PARTITION__/0.parquet")
    elsewhere = saved(FRAME[2:], "elsewhere/0.parquet").parent
    (tmp_path / "panel/year=2013/sector=cars").symlink_to(elsewhere)
    (elsewhere / "back").symlink_to(tmp_path / "panel")
    rows = read_panel(make_study(tmp_path / "panel", panel={"group": "sector"}))
    assert rows.columns[3:] == ["group", "feature:mom"]
    assert rows["group"].to_list() == [None, None, "cars"]


def test_a_folder_of_parquet_files_with_the_date_in_its_paths(saved, tmp_path):
    files = [
        saved(part.drop("date"), f"panel/date={day}/0.parquet")
        for (day,), part in FRAME.group_by("date", maintain_order=True)
    ]
    saved("half a file", "panel/_temporary/1.parquet")
    assert_reads(tmp_path / "panel")
    assert input_files(make_study(tmp_path / "panel")) == {
        "panel": files,
        "label": files,
        "market": [],
    }


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "panel.csv", "is empty"),
        (HEADER, "panel.csv", "no rows"),
        (FRAME.clear(), "panel.parquet", "no rows"),
        (CLEAN + "2013-03-31,007", "panel.csv", "Expected 4 columns, got 2: 2013-03-31,007"),
        (CLEAN.replace(",-0.02", ',"-0.02'), "panel.csv", "quote before '-0.02.* is not closed"),
        (CLEAN.replace("ret", "mom"), "panel.csv", "more than one column called 'mom'"),
        (CLEAN.replace("firm", "firms"), "panel.csv", r"panel\.entity.*Did you mean 'firms'"),
        (FRAME.with_columns(firm=[1]), "panel.parquet", "not names or numbers"),
        (CLEAN, "panel.parquet", "Cannot read"),
        ("PK\x03\x04", "panel.xlsx", "Cannot read"),
        ("\x89\x00\x01", "panel.bin", "format is not read"),
        (CLEAN, "panel.dta", "Cannot read"),
        (CLEAN, "panel.sas7bdat", "not a SAS file"),
        (CLEAN, "panel.rds", "Save it as Parquet"),
        ("\n".join([HEADER, ROWS[0], "", "Page two", *ROWS[1:]]), "panel.csv", "got 1: Page two"),
    ],
)
def test_an_unreadable_file_is_named_with_the_cause(saved, content, name, message):
    with pytest.raises(InputError, match=message) as refusal:
        assert_reads(saved(content, name))
    assert name in str(refusal.value)


def test_a_missing_file_names_its_setting(tmp_path):
    with pytest.raises(InputError, match=r"does not exist\. Check panel\.path"):
        open_panel(make_study(tmp_path / "absent.csv"))
