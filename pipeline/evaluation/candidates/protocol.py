"""Every test of a candidate on the development rows, after Novy-Marx and Velikov's protocol."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from panelgrove.evaluation.alphas import factor_models
from panelgrove.evaluation.candidates.sample import Sample, TimeSeries
from panelgrove.evaluation.candidates.sorts import double_sort, other_sorts, weightings
from panelgrove.evaluation.candidates.verdicts import candidate_verdicts, spanning
from panelgrove.evaluation.correlations import closest_features
from panelgrove.evaluation.regression import Fits, regress
from panelgrove.evaluation.tradability.by_date import earned_dates
from panelgrove.panel.names import matching
from panelgrove.panel.panel import Panel
from panelgrove.study import Study

_SCHEMA = {
    **dict.fromkeys(("feature", "test", "case", "weights", "term"), pl.String),
    **dict.fromkeys(("estimate", "t", "p_value"), pl.Float64),
    "n_periods": pl.Int64,
}

Row = tuple[Any, ...]


def choose_controls(
    ledger: pl.DataFrame, correlations: pl.DataFrame, study: Study
) -> dict[str, list[str]]:
    """Each candidate's controls: those that the study names, or else its closest features."""
    features = sorted(ledger["feature"])
    candidates = matching(study.candidates, features, "candidates")
    if study.controls is None:
        return closest_features(correlations, ledger, study.triage.closest, candidates)
    named = matching(study.controls, features, "controls")
    return {feature: [name for name in named if name != feature] for feature in candidates}


def assay(
    panel: Panel,
    controls: Mapping[str, Sequence[str]],
    ledger: pl.DataFrame,
    factors: pl.DataFrame | None,
    study: Study,
) -> dict[str, pl.DataFrame]:
    """`candidate_verdicts` and `candidate_tests`, for the keys of `controls`."""
    sample = Sample(panel, study)
    verdicts = candidate_verdicts(sample, controls, ledger)
    rows = [
        (feature, *row)
        for feature, ic in verdicts.select("feature", "ic_mean").iter_rows()
        for row in _tests(sample, feature, controls[feature], -1 if (ic or 0) < 0 else 1, factors)
    ]
    tests = pl.DataFrame(rows, _SCHEMA, orient="row").fill_nan(None)
    return {"candidate_verdicts": verdicts, "candidate_tests": tests}


def _tests(
    sample: Sample, feature: str, controls: Sequence[str], sign: int, factors: pl.DataFrame | None
) -> Iterator[Row]:
    def tested(series: TimeSeries) -> Row:
        test = sample.test(series)
        return test.mean, test.t, test.p_value, test.n

    study = sample.study
    if factors is not None:
        yield from _alphas(sample, feature, factors)
    for case, weights, series in other_sorts(sample, feature, sign):
        yield "sort", case, weights, "spread", *tested(series)
    by = [] if study.panel.size is None else [("size_sort", "size", sample.size_ranks)]
    for test, case, ranks in [*by, *(("double_sort", n, sample.ranks(n)) for n in controls)]:
        for group, series in double_sort(sample, feature, ranks):
            yield test, case, "equal", group, *tested(series)
    cases = [("alone", None, []), *(("beside", name, [name]) for name in controls)]
    cases.append(("beside all", None, list(controls)))
    slopes = sample.slopes(feature, [names for *_, names in cases])
    for (case, control, _), series in zip(cases, slopes, strict=True):
        yield "fama_macbeth", case, None, control, *tested(series)
    yield from _terms(
        "spanning", "controls", "equal", controls, spanning(sample, feature, controls)
    )


def _alphas(sample: Sample, feature: str, factors: pl.DataFrame) -> Iterator[Row]:
    study, horizon = sample.study, sample.study.label.horizon
    models = list(factor_models(factors, earned_dates(sample.panel, study), horizon, study))
    for weights in weightings(sample):
        spread = sample.sort(sample.ranks(feature), weights=weights)
        for model, names, x in models:
            fit = regress(spread.values[:, None], x, horizon, np.array([spread.firm_se]))
            yield from _terms("alpha", model, weights, names, fit)


def _terms(test: str, case: str, weights: str, names: Sequence[str], fit: Fits) -> Iterator[Row]:
    for at, term in enumerate(["(alpha)", *names]):
        estimate = fit.estimate[0, at], fit.t[0, at], fit.p_value[0, at], fit.periods[0]
        yield test, case, weights, term, *estimate
