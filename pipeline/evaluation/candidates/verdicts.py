"""Whether each candidate adds anything to its controls, as a flag and in words."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from panelgrove.evaluation.candidates.sample import Sample
from panelgrove.evaluation.regression import Fits, regress
from panelgrove.notes import LEAK
from panelgrove.numerics.arithmetic import mean_over_first_axis
from panelgrove.numerics.inference import false_discovery
from panelgrove.panel.spearman import spearman_by_date

_TESTS = {"fama_macbeth": "Fama-MacBeth slope", "spanning": "spanning alpha"}
_SCHEMA = {
    "feature": pl.String,
    "adds": pl.Boolean,
    "controls": pl.String,
    "ic_mean": pl.Float64,
    **{test + suffix: pl.Float64 for test in _TESTS for suffix in ("", "_t", "_p")},
    **dict.fromkeys(("p_value", "fdr_p"), pl.Float64),
    "verdict": pl.String,
}


def spanning(sample: Sample, feature: str, controls: Sequence[str]) -> Fits:
    """The feature's spread on its controls'. On a date without a spread, a control earns zero."""
    own = sample.spread(feature)
    x = np.array([sample.spread(name).values for name in controls]).reshape(-1, len(own.values))
    horizon = sample.study.label.horizon
    return regress(own.values[:, None], np.nan_to_num(x.T), horizon, np.array([own.firm_se]))


def candidate_verdicts(
    sample: Sample, controls: Mapping[str, Sequence[str]], ledger: pl.DataFrame
) -> pl.DataFrame:
    """A row for each key of `controls`."""
    settings, starts = sample.study.triage, sample.panel.starts
    target, leaks = sample.ranked(sample.panel.rows["target"]), ledger.filter(note=LEAK)["feature"]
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
    return pl.DataFrame(rows, _SCHEMA).fill_nan(None)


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
