"""The features and labels that `triage` takes from a notebook's frame."""

from collections.abc import Sequence

import polars as pl

from panelgrove.errors import InputError
from panelgrove.evaluation.names import matching
from panelgrove.inputs.features import named_like_the_future
from panelgrove.inputs.frames import (
    date_column,
    feature_list,
    key_column,
    numeric_column,
    numeric_column_names,
)
from panelgrove.inputs.notebook import development_rows
from panelgrove.panel.labels import Labels
from panelgrove.panel.periods import Periods, period_end
from panelgrove.study import Study


def chosen_features(frame: pl.DataFrame, given: str | Sequence[str], study: Study) -> list[str]:
    """A glob matches numeric columns, but no key or label, and none named like the future."""
    panel = study.panel
    taken = {panel.date, panel.entity, panel.group, study.label.column}
    free = [name for name in numeric_column_names(frame) if name not in taken]
    entries, chosen = feature_list(given), []
    for entry in entries:
        if entry in frame.columns or not set(str(entry)) & set("*?["):
            chosen.append(entry)
            continue
        found = matching([entry], free, "features")
        if future := [name for name in named_like_the_future(found) if name not in entries]:
            raise InputError(
                f"'{entry}' matches {', '.join(future)}, named like a future return, which would "
                "leak. Narrow the glob, or name a column that is known at its row's date in full."
            )
        chosen += found
    return list(dict.fromkeys(chosen))


def labelled_rows(
    frame: pl.DataFrame, features: Sequence[str], study: Study
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """The input of `rank_block` for any timing, and the single-period returns if there are any."""
    rows = development_rows(frame, features, study)
    if not study.label.from_later_rows:
        returns = rows.select("symbol", pl.col("period") + 1, value="label")
        return rows, returns if study.label.horizon == 1 else None
    settings = study.panel
    assert settings.entity is not None
    stated = date_column(frame, settings.date)
    given = pl.DataFrame(
        {
            "timestamp": period_end(stated, settings.frequency),
            "symbol": key_column(frame, settings.entity).cast(pl.String),
            "value": numeric_column(frame, study.label.column).cast(pl.Float64).fill_nan(None),
        }
    )
    if study.label.timing == "price" and (given["value"] <= 0).any():
        raise InputError(f"'{study.label.column}' has prices of zero or less. Make them missing.")
    periods = Periods.of(settings.frequency, stated, stated)
    labels = Labels(rows.select("timestamp", "symbol"), given, periods, study.label)
    built = pl.Series(labels.build(labels.firm, labels.period), nan_to_null=True)
    single = labels.single_period_returns()
    assert single is not None
    returns = pl.DataFrame(
        {"symbol": labels.firms.gather(labels.label_firm), "period": single[1], "value": single[0]}
    )
    last = rows["period"][-1] + study.label.horizon
    returns = returns.filter(pl.col("period") <= last, pl.col("value").is_not_nan())
    return rows.with_columns(label=built), returns
