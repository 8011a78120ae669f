"""Predictions that were made elsewhere: read, checked and joined to the panel's rows."""

from typing import Self

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.data_file import DataFile
from panelgrove.models.base import PanelModel
from panelgrove.panel.checks import unique_keys
from panelgrove.panel.histories import spelled_like
from panelgrove.panel.keys import KEYS
from panelgrove.panel.panel import Panel
from panelgrove.study.data import PanelSettings
from panelgrove.study.models import FileModel


class GivenPredictions(PanelModel):
    """A model whose predictions are given: timestamp, symbol and prediction. It learns nothing."""

    def __init__(self, predictions: pl.DataFrame) -> None:
        self.predictions = predictions

    def fit(self, panel: Panel) -> Self:
        self.fills_ = {}
        return self

    @property
    def inputs(self) -> list[str]:
        return []

    def _predict(self, panel: Panel) -> np.ndarray:
        keys = panel.rows.select(KEYS)
        given = keys.join(self.predictions, on=KEYS, how="left", maintain_order="left")
        return given["prediction"].cast(pl.Float64).to_numpy()


def match_predictions(
    model: FileModel, keys: pl.DataFrame, panel: PanelSettings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The file's predictions for the rows in `keys`, and a count of what became of every row.

    `keys` are the rows that may be seen. Any later row of the file is counted, and no more.
    """
    given = _read(model, panel)
    given = given.with_columns(symbol=spelled_like(given["symbol"], keys["symbol"]))
    if problem := unique_keys(given, model.predictions):
        raise InputError(problem)
    open_rows = given.filter(pl.col("timestamp") <= keys["timestamp"].max())
    matched = keys.join(open_rows, on=KEYS, maintain_order="left")
    used = matched.filter(pl.col("prediction").is_finite())
    if used.is_empty():
        day, firm = keys.row(-1)
        raise InputError(
            f"{model.predictions} has a prediction for no development row of the panel. Give it "
            f"the panel's own dates and firms, such as {day} and {firm}."
        )
    counts = {
        "used": used.height,
        "no_value": matched.height - used.height,
        "not_in_panel": open_rows.height - matched.height,
        "after_development": given.height - open_rows.height,
    }
    accounting = pl.DataFrame({"reason": list(counts), "rows": list(counts.values())})
    name = pl.lit(model.name).alias("model")
    return used.select(name, pl.all()), accounting.select(name, pl.all())


def _read(model: FileModel, panel: PanelSettings) -> pl.DataFrame:
    dates = [model.date] if model.date else [panel.date, "timestamp"]
    firms = [model.entity] if model.entity else [panel.entity or "", "symbol"]
    file = DataFile(model.predictions, model, "models", [dates[0], firms[0], model.column])

    def first(names: list[str], key: str) -> str:
        return file.column(next(filter(file.find, names), names[0]), f"`{key}` of {model.name}")

    date, firm = first(dates, "date"), first(firms, "entity")
    others = [name for name in file.columns if name not in (date, firm)]
    unnamed = others if len(others) == 1 else ["prediction"]
    value = first([model.column] if model.column else unnamed, "column")
    stated, symbols, values = file.read([date, firm, value])
    return file.dates(date, stated, panel.frequency).select(
        "timestamp",
        symbol=file.firms(firm, symbols),
        prediction=file.numbers(value, values, file.style()),
    )
