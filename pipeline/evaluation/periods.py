"""Each period's IC, firms' shares of it, quantile returns and feature correlations."""

import numpy as np
import polars as pl

from panelgrove.evaluation.arrays import long_frame, packed_frame
from panelgrove.evaluation.correlations import correlations_by_date
from panelgrove.evaluation.firms import pack_shares
from panelgrove.evaluation.quantile_returns import quantile_returns_by_date, spreads
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import count_values, rank_dates
from panelgrove.panel.spearman import spearman_shares
from panelgrove.study.triage import TriageSettings

PERIOD_TABLES = ("ic_timeseries", "period_quantiles", "period_correlations", "period_firms")


def period_statistics(panel: Panel, settings: TriageSettings) -> dict[str, pl.DataFrame]:
    """Everything that a ledger needs from the rows, date by date: the `PERIOD_TABLES`.

    Args:
        panel: Any dates. The tables of several blocks of dates can be stacked.
        settings: A study's `triage` section.

    Example:
        >>> import panelgrove as pg
        >>> frame = pg.simulate_market(firms=50, months=24).panel
        >>> panel = pg.Panel(frame, date="timestamp", entity="symbol", label="next_return")
        >>> from panelgrove.study.triage import TriageSettings
        >>> tuple(period_statistics(panel, TriageSettings())) == PERIOD_TABLES
        True
    """
    # The packed tables name no features, and are read in order of name.
    panel = panel.in_name_order()
    starts, dates = panel.starts, panel.dates
    target = panel.rows["target"].to_numpy()
    target_ranks = rank_dates([target], starts)[0]
    ic, pairs, steps, units = spearman_shares(panel.ranks, target_ranks, starts, settings.min_obs)
    firms = pack_shares(dates, panel.rows["symbol"], starts, steps, units)
    del steps
    scored = ~np.isnan(ic)

    def by_group(label: np.ndarray) -> np.ndarray:
        return quantile_returns_by_date(
            panel.ranks, label, target_ranks, starts, scored, settings.groups
        )

    quantile_returns = by_group(target)
    is_raw = panel.spec.variant == "raw"
    raw_returns = quantile_returns if is_raw else by_group(panel.rows["label"].to_numpy())
    counts = count_values(panel.ranks, starts)
    series = {
        "ic": ic,
        "n_obs": pairs,
        "n_values": counts,
        "n_rows": np.broadcast_to(np.diff(starts)[:, None], scored.shape),
    }
    tables = (
        long_frame(panel.features, dates, series),
        packed_frame(dates, quantile_returns).with_columns(
            spreads=packed_frame(dates, spreads(raw_returns))["values"]
        ),
        packed_frame(dates, correlations_by_date(panel.ranks, counts, starts, settings.min_obs)),
        firms if panel.spec.has_firms else firms.clear(),
    )
    return dict(zip(PERIOD_TABLES, tables, strict=True))
