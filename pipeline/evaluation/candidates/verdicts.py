"""Whether each candidate adds anything to its controls, after Novy-Marx and Velikov's protocol."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from panelgrove.evaluation.alphas import Fits, factor_models, regress
from panelgrove.evaluation.candidates.sorts import (
    Sample,
    TimeSeries,
    double_sort,
    other_sorts,
    weightings,
)
from panelgrove.evaluation.correlations import closest_features
from panelgrove.notes import LEAK
from panelgrove.numerics.arithmetic import mean_over_first_axis
from panelgrove.numerics.inference import false_discovery
from panelgrove.panel.names import matching
from panelgrove.panel.panel import Panel
from panelgrove.panel.spearman import spearman_by_date
from panelgrove.portfolio.costs import CostModel
from panelgrove.study.triage import TriageSettings

_TESTS = {"fama_macbeth": "Fama-MacBeth slope", "spanning": "spanning alpha"}
_VERDICTS_SCHEMA = {
    "feature": pl.String,
    "adds": pl.Boolean,
    "controls": pl.String,
    "ic_mean": pl.Float64,
    **{test + suffix: pl.Float64 for test in _TESTS for suffix in ("", "_t", "_p")},
    **dict.fromkeys(("p_value", "fdr_p"), pl.Float64),
    "verdict": pl.String,
}
_TESTS_SCHEMA = {
    **dict.fromkeys(("feature", "test", "case", "weights", "term"), pl.String),
    **dict.fromkeys(("estimate", "t", "p_value"), pl.Float64),
    "n_periods": pl.Int64,
}

Row = tuple[Any, ...]


def choose_controls(
    ledger: pl.DataFrame,
    correlations: pl.DataFrame,
    candidates: Sequence[str],
    controls: Sequence[str] | None,
    closest: int,
) -> dict[str, list[str]]:
    """Each candidate's controls: those that are named, or else its `closest` features."""
    features = sorted(ledger["feature"])
    chosen = matching(candidates, features, "candidates")
    if controls is None:
        return closest_features(correlations, ledger, closest, chosen)
    named = matching(controls, features, "controls")
    return {feature: [name for name in named if name != feature] for feature in chosen}


def candidate_tables(
    panel: Panel,
    controls: Mapping[str, Sequence[str]],
    ledger: pl.DataFrame,
    settings: TriageSettings,
    costs: CostModel,
    factors: pl.DataFrame | None = None,
    market: str | None = None,
) -> dict[str, pl.DataFrame]:
    """`candidate_verdicts` and `candidate_tests`.

    Args:
        panel: The development rows, with at least the candidates and their controls.
        controls: Each candidate's controls, as from `choose_controls`.
        ledger: A candidate that it suspects of a leak is not judged.
        settings: A study's `triage` section.
        costs: What the sorts that are net of costs pay.
        factors: timestamp and each factor's return. Without them there are no alphas.
        market: The market's factor. By default, it is found by its name.
    """
    sample, rows = Sample(panel, settings), list[Row]()
    verdicts = candidate_verdicts(sample, controls, ledger)
    for feature, ic in verdicts.select("feature", "ic_mean").iter_rows():
        alphas = () if factors is None else _alphas(sample, feature, factors, market)
        others = _tests(sample, feature, controls[feature], -1 if (ic or 0) < 0 else 1, costs)
        rows += [(feature, *row) for row in (*alphas, *others)]
    tests = pl.DataFrame(rows, _TESTS_SCHEMA, orient="row").fill_nan(None)
    words = [
        row["verdict"]
        + ("" if row["adds"] else _redundancy_note(tests, row["feature"], settings.fdr_alpha))
        for row in verdicts.iter_rows(named=True)
    ]
    verdicts = verdicts.with_columns(verdict=pl.Series(words, dtype=pl.String))
    return {"candidate_verdicts": verdicts, "candidate_tests": tests}


def _redundancy_note(tests: pl.DataFrame, feature: str, level: float) -> str:
    """A sentence on the control that leaves least of a slope which is significant alone."""
    slopes, p = tests.filter(feature=feature, test="fama_macbeth"), pl.col("p_value")
    alone = slopes.filter(p <= level, case="alone")
    # A slope that cannot be estimated has no p-value, and sorts first.
    lost = slopes.filter(p.fill_null(1) > level, case="beside").sort(pl.col("t").abs(), "term")
    if alone.is_empty() or lost.is_empty():
        return ""
    control, t = lost["term", "t"].row(0)
    beside = "cannot be estimated" if t is None else f"{t:+.2f}"
    return (
        f" It seems to repeat {control}: its slope has t = {alone['t'][0]:+.2f} alone, and "
        f"{beside} beside that feature."
    )


def spanning(sample: Sample, feature: str, controls: Sequence[str]) -> Fits:
    """The feature's spread on its controls'. On a date without a spread, a control earns zero."""
    own = sample.spread(feature)
    x = np.array([sample.spread(name).values for name in controls]).reshape(-1, len(own.values))
    horizon = sample.panel.spec.horizon
    return regress(own.values[:, None], np.nan_to_num(x.T), horizon, np.array([own.firm_se]))


def candidate_verdicts(
    sample: Sample, controls: Mapping[str, Sequence[str]], ledger: pl.DataFrame
) -> pl.DataFrame:
    """A row for each key of `controls`."""
    settings, starts = sample.settings, sample.panel.starts
    target, leaks = (
        sample.panel.rank(sample.panel.rows["target"]),
        ledger.filter(note=LEAK)["feature"],
    )
    rows: list[dict[str, Any]] = []
    for feature, against in controls.items():
        ic, _ = spearman_by_date(
            sample.ranks(feature)[None], target[None], starts, settings.min_obs
        )
        slope = sample.test(sample.slopes(feature, [against])[0])
        fit = spanning(sample, feature, against)
        row: dict[str, Any] = {"feature": feature, "leak": feature in leaks}
        row |= {"controls": ", ".join(against)}
        row |= {"ic_mean": mean_over_first_axis(ic.reshape(-1, 1))[0]}
        row |= {"fama_macbeth": slope.mean, "fama_macbeth_t": slope.t}
        row |= {"fama_macbeth_p": slope.p_value, "spanning": fit.estimate[0, 0]}
        row |= {"spanning_t": fit.t[0, 0], "spanning_p": fit.p_value[0, 0]}
        rows.append(row | {"p_value": np.maximum(slope.p_value, fit.p_value[0, 0])})
    # A leak's tiny p-value would lower the bar for the other candidates.
    tested = [np.nan if row["leak"] else row["p_value"] for row in rows]
    for row, adjusted in zip(rows, false_discovery(tested, settings.fdr_method), strict=True):
        agree = all(row[test] * row["ic_mean"] > 0 for test in _TESTS)
        row |= {"fdr_p": adjusted, "adds": bool(agree and adjusted <= settings.fdr_alpha)}
        row["verdict"] = _in_words(row, settings.fdr_alpha)
    return pl.DataFrame(rows, _VERDICTS_SCHEMA).fill_nan(None)


def _in_words(row: Mapping[str, Any], level: float) -> str:
    name, controls = row["feature"], row["controls"] or "a constant"
    if row["leak"]:
        return f"{name} is not judged: its IC is so large that it seems to contain the label."
    if np.isnan(row["p_value"]):
        return (
            f"{name} is not shown to add to {controls}. It cannot be tested: they reproduce it "
            "exactly, or too few periods have enough firms."
        )
    evidence = " and ".join(
        f"its {what} has t = {row[f'{t}_t']:+.2f}" for t, what in _TESTS.items()
    )
    if row["adds"]:
        return f"{name} adds to {controls}. Beside them, {evidence}, both with the sign of its IC."
    weak = [what for test, what in _TESTS.items() if row[f"{test}_p"] > level]
    if weak:
        reason = f"{'Both' if len(weak) > 1 else f'The {weak[0]}'} could be chance."
    elif any(row[test] * row["ic_mean"] <= 0 for test in _TESTS):
        reason = f"Both would need the sign of its IC, which is {row['ic_mean']:+.3f}."
    else:
        reason = f"Among this many candidates that could be chance (p = {row['fdr_p']:.3f})."
    return f"{name} is not shown to add to {controls}. Beside them, {evidence}. {reason}"


def _tests(
    sample: Sample, feature: str, controls: Sequence[str], sign: int, costs: CostModel
) -> Iterator[Row]:
    def tested(series: TimeSeries) -> Row:
        test = sample.test(series)
        return test.mean, test.t, test.p_value, test.n

    for case, weights, series in other_sorts(sample, feature, sign, costs):
        yield "sort", case, weights, "spread", *tested(series)
    by = [("size_sort", "size", sample.size_ranks)] if sample.panel.spec.has_size else []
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


def _alphas(
    sample: Sample, feature: str, factors: pl.DataFrame, market: str | None
) -> Iterator[Row]:
    spec, dates = sample.panel.spec, sample.panel.calendar.rename({"known_time": "earned"})
    models = list(factor_models(factors, dates, spec.horizon, spec, market))
    for weights in weightings(sample):
        spread = sample.sort(sample.ranks(feature), weights=weights)
        for model, names, x in models:
            fit = regress(spread.values[:, None], x, spec.horizon, np.array([spread.firm_se]))
            yield from _terms("alpha", model, weights, names, fit)


def _terms(test: str, case: str, weights: str, names: Sequence[str], fit: Fits) -> Iterator[Row]:
    for at, term in enumerate(["(alpha)", *names]):
        estimate = fit.estimate[0, at], fit.t[0, at], fit.p_value[0, at], fit.periods[0]
        yield test, case, weights, term, *estimate
