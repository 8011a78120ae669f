"""The per-date statistics that say whether a feature could be traded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from panelgrove.evaluation.arrays import long_frame
from panelgrove.evaluation.tradability.fama_macbeth import fama_macbeth_slopes
from panelgrove.evaluation.tradability.large_firms import without_small_firms
from panelgrove.evaluation.tradability.legs import CrossSection, leg_returns_and_turnover
from panelgrove.evaluation.tradability.neutral import ics_net_of_size_and_sector
from panelgrove.evaluation.tradability.shares import FirmShares
from panelgrove.evaluation.tradability.sorts import sort_spreads
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import date_chunks, date_starts, rank_dates
from panelgrove.panel.spearman import spearman_by_date
from panelgrove.study import Study

WEIGHTINGS = ("", "_vw")
EX_SMALL = "_ex_small"
"""The suffix of equally weighted groups that are formed again without small firms."""
LEGS = ("bottom", "top")
STATISTICS = (
    *(leg + weighting for weighting in (*WEIGHTINGS, EX_SMALL) for leg in LEGS),
    *(f"turnover_{leg}{weighting}" for weighting in (*WEIGHTINGS, EX_SMALL) for leg in LEGS),
    "rank_autocorrelation",
    "ic_neutral",
    "ic_ex_small",
    "fama_macbeth",
)


def decay_columns(study: Study) -> list[str]:
    return [f"ic_lag_{lag}" for lag in range(1, study.triage.decay_lags + 1)]


def trading_statistics(
    panel: Panel,
    previous: Panel | None,
    returns: pl.DataFrame | None,
    ledger: pl.DataFrame,
    study: Study,
    controls: Mapping[str, Sequence[str]],
    shares: Mapping[str, FirmShares] | None = None,
) -> pl.DataFrame:
    """A row per date and feature of one block, for `tradability` to reduce.

    Args:
        panel: Whole dates, from `rank_block`.
        previous: At least the last `horizon` dates before them, or None at the start.
        returns: Single-period returns (symbol, period, value), by the period in which they were
            earned. With None there is no decay.
        ledger: The sign of its `ic_mean` is the direction in which a feature is traded.
        study: The study whose `panel`, `label` and `triage` sections apply.
        controls: Each feature's Fama-MacBeth controls, as from `closest_features`.
        shares: From `empty_shares`. They are filled with what the firm terms need.
    """
    firms = pl.Enum(panel.rows["symbol"].unique()) if study.panel.entity is not None else None
    holdings = _Holdings.of(panel, firms, study)
    earlier = _Holdings.of(previous, firms, study) if previous else None
    shares, place = shares or {}, {name: at for at, name in enumerate(panel.features)}
    regressions = [[place[n] for n in (name, *controls[name])] for name in panel.features]
    settings = study.triage
    for weighting, weights in zip(WEIGHTINGS, holdings.weights, strict=False):
        if own := shares.get(f"spread{weighting}"):
            sort_spreads(panel, panel.ranks, weights, settings.groups, settings.min_obs, own)
    values = {
        "fama_macbeth": fama_macbeth_slopes(
            panel, regressions, settings.min_obs, shares.get("fama_macbeth")
        ),
        **_leg_statistics(holdings, earlier, study),
        **_legs_without_small_firms(holdings, earlier, study),
        **ics_net_of_size_and_sector(panel, study),
        **_decay(holdings, returns, firms, study),
    }
    dates = panel.rows["timestamp"].gather(panel.starts[:-1])
    missing = np.full((len(dates), len(panel.features)), np.nan)
    columns = {name: values.get(name, missing) for name in (*STATISTICS, *decay_columns(study))}
    ic = dict(ledger.select("feature", "ic_mean").iter_rows())
    direction = np.sign([ic.get(feature) or np.nan for feature in panel.features])
    columns["direction"] = np.broadcast_to(direction, missing.shape)
    columns["ic_firm_se"] = np.broadcast_to(ic_firm_se(panel.features, ledger), missing.shape)
    date, feature = np.indices(missing.shape).reshape(2, -1)
    named = pl.Series([", ".join(controls[name]) for name in panel.features], dtype=pl.String)
    return long_frame(panel.features, dates, columns).with_columns(
        earned=earned_dates(panel, study).gather(date), fama_macbeth_controls=named.gather(feature)
    )


def empty_shares(panel: Panel, dates: pl.Series, study: Study) -> dict[str, FirmShares]:
    """Room for one block's shares of each statistic of raw returns, on the `spaced_dates`."""
    if study.panel.entity is None:
        return {}
    names = ["fama_macbeth", "spread", *(["spread_vw"] if study.panel.size is not None else [])]
    first = FirmShares.of(panel, dates)
    return {name: first.blank(len(panel.features)) for name in names}


def earned_dates(panel: Panel, study: Study) -> pl.Series:
    """The day by which each date's label has been earned."""
    return panel.calendar["known_time"]


def ic_firm_se(features: Sequence[str], ledger: pl.DataFrame) -> np.ndarray:
    """The root of the firm term of each feature's mean IC, which its other ICs borrow."""
    known = dict(ledger.select("feature", "firm_se").iter_rows())
    return np.array([known.get(feature) or 0.0 for feature in features])


@dataclass(frozen=True)
class _Holdings:
    """A panel's rows as positions: whose they are, and what they weigh."""

    panel: Panel
    firm: np.ndarray | None
    """A number for each firm of the block, and -1 for any other."""
    weights: np.ndarray
    label: np.ndarray
    rows_of: dict[int, slice]

    @classmethod
    def of(cls, panel: Panel, firms: pl.Enum | None, study: Study) -> "_Holdings":
        weights = [np.ones(panel.rows.height)]
        if study.panel.size is not None:
            weights.append(np.fmax(panel.rows["size"].to_numpy(), 0))
        starts = panel.starts.tolist()
        periods = panel.rows["period"].gather(starts[:-1]).to_list()
        rows_of = dict(zip(periods, map(slice, starts, starts[1:]), strict=True))
        firm = None if firms is None else _codes(panel.rows["symbol"], firms)
        return cls(panel, firm, np.array(weights), panel.rows["label"].to_numpy(), rows_of)

    def at(self, rows: slice) -> CrossSection:
        return CrossSection(self.panel.ranks[:, rows], self.weights[:, rows], self.label[rows])


def _codes(symbols: pl.Series, firms: pl.Enum) -> np.ndarray:
    return symbols.cast(firms, strict=False).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


def _leg_statistics(
    now: _Holdings, previous: _Holdings | None, study: Study
) -> dict[str, np.ndarray]:
    """Each date's legs, against those of `horizon` periods before, when they would be traded."""
    panel, settings = now.panel, study.triage
    dates = list(now.rows_of.items())
    returns, turnover = np.empty((2, len(dates), len(now.weights), 2, len(panel.features)))
    autocorrelation = np.empty((len(dates), len(panel.features)))
    firms = 0 if now.firm is None else int(now.firm.max(initial=-1)) + 1

    def trade(chunk: tuple[int, int]) -> None:
        for date in range(*chunk):
            period, rows = dates[date]
            period -= study.label.horizon
            then = previous if previous and period in previous.rows_of else now
            earlier, link = slice(0, 0), np.full(rows.stop - rows.start, -1)
            if now.firm is not None and then.firm is not None and period in then.rows_of:
                earlier, place = then.rows_of[period], np.full(firms + 1, -1)
                place[then.firm[earlier]] = np.arange(earlier.stop - earlier.start)
                link = place[now.firm[rows]]
            returns[date], turnover[date], autocorrelation[date] = leg_returns_and_turnover(
                now.at(rows), then.at(earlier), link, settings.groups, settings.min_obs
            )

    thread_map(trade, date_chunks(panel.starts))
    columns = {"rank_autocorrelation": autocorrelation}
    for place, weighting in enumerate(WEIGHTINGS[: len(now.weights)]):
        for side, leg in enumerate(LEGS):
            columns[leg + weighting] = returns[:, place, side]
            columns[f"turnover_{leg}{weighting}"] = turnover[:, place, side]
    return columns


def _legs_without_small_firms(
    now: _Holdings, previous: _Holdings | None, study: Study
) -> dict[str, np.ndarray]:
    if study.panel.size is None:
        return {}

    def large(every: _Holdings) -> _Holdings:
        panel = without_small_firms(every.panel, study.triage.small_firms)
        return replace(every, panel=panel, weights=every.weights[:1])

    legs = _leg_statistics(large(now), large(previous) if previous else None, study)
    return {name + EX_SMALL: values for name, values in legs.items()}


def _decay(
    now: _Holdings, returns: pl.DataFrame | None, firms: pl.Enum | None, study: Study
) -> dict[str, np.ndarray]:
    """The IC against the single-period return at each lag, over the firms that have that return."""
    if returns is None or firms is None or now.firm is None or not now.rows_of:
        return {}
    panel, names = now.panel, decay_columns(study)
    first, last = min(now.rows_of), max(now.rows_of) + len(names)
    returns = returns.filter(pl.col("period").is_between(first, last)).sort("period")
    periods = returns["period"].to_numpy().astype(np.int64) - first
    # Each period's returns are ranked once, for all lags. The extra column takes other firms.
    earned = np.full((last - first + 1, len(firms.categories) + 1), np.nan, dtype=np.float32)
    cells = (periods, _codes(returns["symbol"], firms))
    earned[cells] = rank_dates([returns["value"]], date_starts(periods))[0]
    lags = np.arange(1, len(names) + 1)[:, None]
    ic = np.empty((len(now.rows_of), len(panel.features), len(names)))
    own = (panel.rows["period"].to_numpy().astype(np.int64) - first) * earned.shape[1] + now.firm

    def score(chunk: tuple[int, int]) -> None:
        starts = panel.starts[chunk[0] : chunk[1] + 1]
        rows = slice(starts[0], starts[-1])
        ahead = earned.take(own[rows] + lags * earned.shape[1])
        ic[slice(*chunk)], _ = spearman_by_date(
            panel.ranks[:, rows], ahead, starts - starts[0], study.triage.min_obs
        )

    thread_map(score, date_chunks(panel.starts))
    return dict(zip(names, np.moveaxis(ic, 2, 0), strict=True))
