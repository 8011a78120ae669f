"""Every chart by name."""

from collections.abc import Callable
from inspect import signature
from typing import Any

from panelgrove.errors import InputError
from panelgrove.report import (
    feature_charts,
    fold_charts,
    ledger_charts,
    model_charts,
    regime_charts,
)
from panelgrove.report.figure import Chart
from panelgrove.report.tables import Tables

_FUNCTIONS: tuple[Callable[..., Chart], ...] = (
    ledger_charts.ranked_features,
    ledger_charts.window_strip,
    ledger_charts.t_statistics,
    ledger_charts.correlated_pairs,
    ledger_charts.families,
    ledger_charts.funnel,
    ledger_charts.spreads,
    feature_charts.ic_series,
    feature_charts.group_shapes,
    feature_charts.feature_windows,
    feature_charts.feature_spread,
    feature_charts.feature_decay,
    feature_charts.feature_turnover,
    regime_charts.feature_regimes,
    regime_charts.regime_probability,
    regime_charts.design_errors,
    regime_charts.forecast_errors,
    regime_charts.importances,
    regime_charts.ic_by_regime,
    model_charts.cumulative_ic,
    model_charts.tree,
    model_charts.mosaic,
    model_charts.pruning,
    fold_charts.fold_timeline,
    fold_charts.fold_selection,
)
CHARTS = {function.__name__: function for function in _FUNCTIONS}


def chart(name: str, tables: Any, **options: Any) -> Chart:
    """Draw one of `CHARTS`. The result displays itself in a notebook.

    `tables` maps the names of a study's tables to Polars or pandas frames. It may also be the
    result of `triage` or of `compare_designs`.
    """
    if name not in CHARTS:
        raise InputError(f"There is no chart '{name}'. Choose one of {', '.join(CHARTS)}.")
    function, source = CHARTS[name], Tables(tables)
    try:
        signature(function).bind(source, **options)
    except TypeError as error:
        known = ", ".join(list(signature(function).parameters)[1:])
        raise InputError(f"The chart '{name}' takes {known}: {error}.") from error
    for option, least in (("top", 1), ("width", 300)):
        if options.get(option, least) < least:
            raise InputError(f"{option} is {options[option]}. Make it at least {least}.")
    if features := options.get("feature") or options.get("features"):
        feature_charts.require_known(source, features)
    return function(source, **options)
