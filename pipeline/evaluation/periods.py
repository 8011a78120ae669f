"""Each period's IC, quantile returns and feature correlations."""

import numpy as np
import polars as pl

from panelgrove.evaluation.arrays import long_frame, packed_frame
from panelgrove.evaluation.correlations import correlations_by_date
from panelgrove.evaluation.quantile_returns import quantile_returns_by_date
from panelgrove.evaluation.ranks import count_values
from panelgrove.evaluation.spearman import spearman_by_date
from panelgrove.panel.ranking import RankedPanel, rank_dates
from panelgrove.study import Study

PERIOD_TABLES = ("ic_timeseries", "period_shapes", "period_correlations")


def period_statistics(panel: RankedPanel, study: Study) -> dict[str, pl.DataFrame]:
    """Everything that a ledger needs from the rows, date by date: the `PERIOD_TABLES`.

    Args:
        panel: Whole dates, from `rank_block`.
        study: The study whose `triage` section applies.
    """
    settings, starts = study.triage, panel.starts
    dates = panel.rows["timestamp"].gather(starts[:-1])
    target = panel.rows["target"].to_numpy()
    target_ranks = rank_dates([target], starts)
    ic, pairs = spearman_by_date(panel.ranks, target_ranks, starts, settings.min_obs)
    scored = ~np.isnan(ic[:, :, 0])
    quantile_returns = quantile_returns_by_date(
        panel.ranks, target, target_ranks[0], starts, scored, settings.groups
    )
    counts = count_values(panel.ranks, starts)
    series = {
        "ic": ic,
        "n_obs": pairs,
        "n_values": counts,
        "n_rows": np.broadcast_to(np.diff(starts)[:, None], scored.shape),
    }
    tables = (
        long_frame(panel.features, dates, series),
        packed_frame(dates, quantile_returns),
        packed_frame(dates, correlations_by_date(panel.ranks, counts, starts, settings.min_obs)),
    )
    return dict(zip(PERIOD_TABLES, tables, strict=True))
