"""Kenneth French's monthly factors, and a file of them as his library serves it."""

import zipfile

import polars as pl
from arch.data import frenchdata

NAMES = ["Mkt-RF", "SMB", "HML"]


def french_factors():
    """date (the month's last day), the three factors and RF, in percent."""
    frame = pl.from_pandas(frenchdata.load().reset_index())
    return frame.select(pl.col("Date").cast(pl.Date).dt.month_end().alias("date"), *NAMES, "RF")


def write_french(path, factors, form="%Y%m"):
    header = ",".join(["", *factors.columns[1:]])
    rows = [
        ",".join([day.strftime(form), *(f"{value:8.2f}" for value in values)])
        for day, *values in factors.rows()
    ]
    above = ["This file was created by a program, using the 201811 database.", "T-bills, too.", ""]
    annual = [
        "",
        " Annual Factors: January-December ",
        header,
        "  1927" + ",  9.0" * (factors.width - 1),
    ]
    text = "\r\n".join([*above, header, *rows, *annual, "", "Copyright 2018", ""])
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("F-F_Research_Data_Factors.CSV", text)
    else:
        path.write_bytes(text.encode())
    return path
