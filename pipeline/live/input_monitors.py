"""Whether the newest period's input looks like earlier input. A monitor gives a problem or None."""

from datetime import date

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.live.window import RECENT
from panelgrove.panel.fold import Fold
from panelgrove.panel.keys import feature_column, feature_names
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import count_values
from panelgrove.regimes.alignment import refuse_holes
from panelgrove.signals.faults import faults_since, in_words
from panelgrove.study import Study
from panelgrove.study.live import LiveSettings, live_settings

LATE_LABELS = 2
"""The periods by which labels may lag."""
DRIFT_PERIODS = 24
LEAST_SHIFT = 3.0
"""In interquartile ranges."""
LEAST_RESCALING = 5.0
BEYOND_THE_PAST = 3.0
BEYOND_TRAINING = 1.5
SUDDEN_FALL, FEWEST_LOST, BEYOND_EARLIER_FALLS = 0.15, 5, 1.5
_DRIFT = {"feature": pl.String, "shift": pl.Float64, "rescaling": pl.Float64, "drifted": pl.Boolean}


def few_firms(panel: Panel, study: Study, scored_before: int = 0) -> str | None:
    """Say so if the newest period has too few firms.

    A file that drops firms with all their past shows only against those `scored_before`.
    """
    *earlier, newest = np.diff(panel.starts)[-RECENT - 1 :].tolist()
    usual, share = float(np.median(earlier)), live_settings(study).min_firms_share
    falls = 1 - np.divide(earlier[1:], earlier[:-1])
    last, most = max(earlier[-1], scored_before), BEYOND_EARLIER_FALLS * falls.max(initial=0)
    sudden = last - newest > max(FEWEST_LOST, SUDDEN_FALL * last, most * last)
    if sudden and share >= LiveSettings().min_firms_share:
        usual = last
    elif newest >= max(share * usual, study.triage.min_obs):
        return None
    return (
        f"The newest period has {newest:,} firms, where {usual:,.0f} are usual. Deliver the rest. "
        "If the universe has really shrunk, lower live.min_firms_share or triage.min_obs."
    )


def feature_coverage(panel: Panel, fold: Fold) -> pl.DataFrame:
    """Each feature's share of firms with a value: now, and usually in training or of late.

    A feature that told firms apart, and now has one value for all, covers none of them.
    """
    dates = panel.rows["timestamp"].gather(panel.starts[:-1])
    shares = count_values(panel.ranks, panel.starts) / np.diff(panel.starts)[:, None]
    constant = ~np.isnan(panel.levels.T)
    shares[-1, constant[-1] & ~constant[:-1].any(axis=0)] = 0
    windows = shares[(dates <= fold.train_end).to_numpy()], shares[-RECENT - 1 : -1]
    usual = np.max([np.median(window, axis=0) for window in windows], axis=0)
    return pl.DataFrame(
        {"feature": panel.features, "coverage": shares[-1], "usual_coverage": usual}
    )


def blank_features(coverage: pl.DataFrame, study: Study) -> str | None:
    """Say so if a feature has lost its coverage, unless triage stops it for its usual one."""
    usual, share = pl.col("usual_coverage"), live_settings(study).min_coverage_share
    blank = coverage.filter(usual >= study.triage.min_coverage, pl.col("coverage") < share * usual)
    if blank.is_empty():
        return None
    _, now, before = blank.row(0)
    return (
        f"{_named(blank['feature'])} went blank or constant in the newest period, covering "
        f"{now:.0%} of the firms where {before:.0%} is usual. Deliver the values, leave the "
        "feature out of the study, or lower live.min_coverage_share."
    )


def late_labels(readable: pl.Series, fold: Fold) -> str | None:
    if (late := (readable > fold.train_end).sum()) <= LATE_LABELS:
        return None
    return (
        f"The labels stop at {fold.train_end}, so {late} later periods lack theirs. Deliver them."
    )


def late_market(market: pl.DataFrame, fold: Fold, study: Study) -> str | None:
    days = market.drop_nulls("close")["timestamp"]
    try:
        refuse_holes(days, fold.score_to, fold.score_to, study.regimes.max_stale_days)
    except InputError as error:
        return str(error)
    return None


def late_panel(market_end: date, newest: date, study: Study) -> str | None:
    if (market_end - newest).days <= live_settings(study).wait_days(study.panel.frequency):
        return None
    return (
        f"The market series runs to {market_end}, but the panel ends on {newest}. See whether the "
        "panel's file has stopped arriving."
    )


def fresh_faults(faults: pl.DataFrame, previous: date) -> str | None:
    """Say so if a jump in the daily prices began or ended after the `previous` period."""
    if (fresh := faults_since(faults, previous)).is_empty():
        return None
    return (
        f"The newest prices jump: {in_words(fresh, most=50)}. Check those firms, which get no "
        "order, and download their whole history again if it lacks an adjustment."
    )


def feature_drift(raw: pl.DataFrame) -> pl.DataFrame:
    """How far each feature's newest raw values lie from those of the dates before.

    `shift` is the move of the median in interquartile ranges, and `rescaling` the ratio of those
    ranges. Either counts as drift only if it is large, and far larger than at any earlier date.
    """
    if not (features := feature_names(raw.columns)):
        return pl.DataFrame(schema=_DRIFT)
    values = pl.col([feature_column(name) for name in features]).cast(pl.Float64).fill_nan(None)
    days = raw.group_by("timestamp")
    low, median, high = (
        days.agg(values.quantile(q)).sort("timestamp").drop("timestamp").to_numpy()
        for q in (0.25, 0.5, 0.75)
    )
    spread = np.ma.masked_invalid(np.where(high > low, high - low, np.nan))
    centre, usual = np.ma.masked_invalid(median), np.ma.median(spread[:-1], axis=0)
    shift = (centre - np.ma.median(centre[:-1], axis=0)) / usual
    rescaling = np.ma.log(spread / usual)

    def unusual(moves: np.ma.MaskedArray, least: float) -> np.ndarray:
        limit = np.maximum(least, BEYOND_THE_PAST * abs(moves[:-1]).max(axis=0))
        return np.ma.filled(abs(moves[-1]) > limit, False)

    table = {
        "feature": features,
        "shift": shift[-1].filled(np.nan),
        "rescaling": np.exp(rescaling[-1].filled(np.nan)),
        "drifted": unusual(shift, LEAST_SHIFT) | unusual(rescaling, np.log(LEAST_RESCALING)),
    }
    return pl.DataFrame(table, _DRIFT, nan_to_null=True)


def drifted_features(drift: pl.DataFrame) -> str | None:
    if (moved := drift.filter("drifted")).is_empty():
        return None
    return (
        f"The values of {_named(moved['feature'])} lie far from those of earlier periods. Models "
        "read only ranks, but see whether the definition or the units changed."
    )


def market_volatility(features: pl.DataFrame, fold: Fold) -> pl.DataFrame:
    """The market's volatility at the newest decision, and its highest on a training day."""
    day, volatility = pl.col("timestamp"), pl.col("volatility")
    return features.select(
        volatility.filter(day <= fold.score_to).drop_nulls().last(),
        highest_in_training=volatility.filter(day.is_between(fold.fit_from, fold.fit_to)).max(),
    )


def unseen_market(regime: pl.DataFrame) -> str | None:
    now, highest = regime.select("volatility", "highest_in_training").row(0)
    if now is None or highest is None or now <= BEYOND_TRAINING * highest:
        return None
    return (
        f"The market's volatility is {now:.0f}%, and was never above {highest:.0f}% in training. "
        "The models have seen no market like this one."
    )


def _named(features: pl.Series) -> str:
    return f"'{features[0]}'" + (f" and {len(features) - 1} more" if len(features) > 1 else "")
