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
from panelgrove.inputs import delimited, input_files, open_panel, read_label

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
    assert read_label(study).sort("timestamp", "symbol")["value"].equals(FRAME["ret"])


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


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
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
        (CLEAN, "panel.xlsx", "Cannot read"),
        (CLEAN, "panel.dta", "Cannot read"),
        (CLEAN, "panel.sas7bdat", "Save it as Parquet"),
    ],
)
def test_an_unreadable_file_is_named_with_the_cause(saved, content, name, message):
    with pytest.raises(InputError, match=message) as refusal:
        assert_reads(saved(content, name))
    assert name in str(refusal.value)


def test_a_missing_file_names_its_setting(tmp_path):
    with pytest.raises(InputError, match=r"does not exist\. Check panel\.path"):
        open_panel(make_study(tmp_path / "absent.csv"))
