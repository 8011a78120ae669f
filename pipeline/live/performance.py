"""The live record against the validation range."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
from scipy.special import stdtrit

from panelgrove.study import Study

YEARLY_LEVEL = 0.04
"""The chance of a false warning in a year, shared among all looks, spans and measures."""
YEARS = (0.25, 0.5, 1, 2)
"""The spans over which the latest periods are averaged."""
SHORTEST_SPAN = 3
MOST_LOOKS = 24
"""More frequent looks at the same spans add next to no chance of a warning."""
LEAST_REFERENCE = 6
MORE_TRADING = 1.5
MEASURES = {"ic": "IC", "net": "net return"}
_RANGES = {
    **dict.fromkeys(("model", "measure"), pl.String),
    "periods": pl.Int64,
    **dict.fromkeys(("mean", "validation_mean", "floor"), pl.Float64),
}


@dataclass(frozen=True)
class LowerBound:
    """A one-sided prediction bound for the mean of a series' latest periods.

    `tests` is the number of series that share the yearly level.
    """

    per_year: float
    horizon: int
    tests: int

    def floors(self, live: np.ndarray, validation: np.ndarray) -> list[tuple[int, float, float]]:
        """For each span that `live` fills: its periods, their mean, and the least that is healthy.

        Without validation periods the floor lies below zero, by the live periods' own spread.
        """
        known = len(validation) >= LEAST_REFERENCE
        reference = validation if known else live
        if len(reference) < LEAST_REFERENCE or reference.std() == 0:
            return []
        spans = sorted({max(SHORTEST_SPAN, round(years * self.per_year)) for years in YEARS})
        level = YEARLY_LEVEL / (self.tests * len(spans) * min(self.per_year, MOST_LOOKS))
        away = reference - reference.mean()
        rho = float(np.clip(away[1:] @ away[:-1] / (away @ away), 0, 0.9))
        variance = reference.var(ddof=1) * max(self.horizon, (1 + rho) / (1 - rho))
        margin = stdtrit(len(reference) - 1, level) * np.sqrt(variance)
        centre, centre_variance = (reference.mean(), 1 / len(reference)) if known else (0, 0)
        return [
            (span, live[-span:].mean(), centre + margin * np.sqrt(1 / span + centre_variance))
            for span in spans
            if span <= len(live)
        ]


def live_ranges(record: pl.DataFrame, validation: pl.DataFrame, study: Study) -> pl.DataFrame:
    """Each model's latest mean IC and net return, beside the floor of its validation range.

    Returns swing more when the firms' returns lie further apart, so each is taken at the usual
    `dispersion` in place of its own period's.
    """
    bound, rows = LowerBound(study.panel.periods_per_year, study.label.horizon, len(MEASURES)), []
    usual_spread = (validation if len(validation) else record)["dispersion"].median()
    spread = pl.col("dispersion")
    scaled = pl.when(spread > 0).then(pl.col("net") * usual_spread / spread)
    record, validation = (table.with_columns(net=scaled) for table in (record, validation))
    for (model,), own in record.group_by("model", maintain_order=True):
        before = _before(validation.filter(pl.col("model") == model), own["timestamp"][0])
        for measure in MEASURES:
            live, past = (table[measure].drop_nulls().to_numpy() for table in (own, before))
            usual = past.mean() if len(past) >= LEAST_REFERENCE else None
            for span, mean, floor in bound.floors(live, past):
                rows.append((model, measure, span, mean, usual, floor))
    return pl.DataFrame(rows, _RANGES, orient="row")


def _before(validation: pl.DataFrame, first_live: date) -> pl.DataFrame:
    """Validation without the live periods that a rolling seal took in, which would hide a fall."""
    earlier = validation.filter(pl.col("timestamp") < first_live)
    return earlier if earlier.height >= 2 * LEAST_REFERENCE else validation


def weak_models(ranges: pl.DataFrame, measure: str) -> str | None:
    weak = ranges.filter(pl.col("measure") == measure, pl.col("mean") < pl.col("floor"))
    sentences = [
        f"The mean {MEASURES[measure]} of {row['model']} over its last {row['periods']} judged "
        f"periods is {row['mean']:+.3f}, below the {row['floor']:+.3f} that chance would explain."
        for row in weak.unique("model", keep="first", maintain_order=True).iter_rows(named=True)
    ]
    return " ".join(sentences) or None


def heavy_trading(trades: pl.DataFrame, validation: pl.DataFrame, study: Study) -> str | None:
    """Say so if a model trades far more than it ever did in validation.

    Validation trades one of a horizon's sleeves each period, and `trades` a whole portfolio.
    """
    horizon = study.label.horizon
    # The first periods buy everything.
    most = validation.group_by("model").agg(most=pl.col("traded").slice(horizon).max() * horizon)
    heavy = (
        trades.group_by("model", maintain_order=True)
        .agg(traded=pl.col("trade").abs().sum(), held=pl.col("last_weight").abs().sum())
        .join(most, on="model", maintain_order="left")
        .filter(pl.col("held") > 0, pl.col("traded") > MORE_TRADING * pl.col("most"))
    )
    sentences = [
        f"{model} trades {traded:.2f} this period, and never more than {highest:.2f} in validation."
        for model, traded, _, highest in heavy.iter_rows()
    ]
    return " ".join(sentences) or None


def rescored(scores: pl.DataFrame, history: pl.DataFrame) -> str | None:
    """Say so if the newest period was stored with other scores than it has now."""
    period, keys = scores["timestamp"][0], ["model", "symbol"]
    now, then = scores.sort(keys), history.filter(timestamp=period).sort(keys)
    if now.select(keys).equals(then.select(keys)) and np.allclose(
        now["score"].to_numpy(), then["score"].to_numpy(), atol=1e-12, equal_nan=True
    ):
        return None
    return (
        f"The data or the settings have changed since {period} was first scored. `scores` follows "
        "them, and so will the next trades. The history keeps the first scores, and judges those."
    )
