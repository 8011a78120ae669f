"""Every chart by name."""

from inspect import signature
from typing import Any

from panelgrove.errors import InputError
from panelgrove.report.charts import (
    candidates,
    correlations,
    features,
    folds,
    ledger,
    models,
    portfolios,
    regimes,
)
from panelgrove.report.charts.chart import Chart
from panelgrove.report.table_source import TableSource

_MODULES = (ledger, correlations, features, regimes, models, portfolios, folds, candidates)
CHARTS = {function.__name__: function for module in _MODULES for function in module.CHARTS}


def chart(name: str, tables: Any, **options: Any) -> Chart:
    """Draw one of `CHARTS`. The result displays itself in a notebook.

    Args:
        name: A key of `CHARTS`.
        tables: A mapping from the names of a study's tables to Polars or pandas frames, or the
            result of `triage` or of `compare_designs`.
        options: The chart's own, such as `width`, `top`, `fold` or `feature`.
    """
    if name not in CHARTS:
        raise InputError(f"There is no chart '{name}'. Choose one of {', '.join(CHARTS)}.")
    function, source = CHARTS[name], TableSource(tables)
    try:
        signature(function).bind(source, **options)
    except TypeError as error:
        known = ", ".join(list(signature(function).parameters)[1:])
        raise InputError(f"The chart '{name}' takes {known}: {error}.") from error
    for option, least in (("top", 1), ("width", 300)):
        if options.get(option, least) < least:
            raise InputError(f"{option} is {options[option]}. Make it at least {least}.")
    if named := options.get("feature") or options.get("features"):
        features.require_known(source, named)
    return function(source, **options)
