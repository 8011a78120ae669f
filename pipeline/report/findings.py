"""What a study found, in plain sentences. It imports little, since every run prints them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from panelgrove.notes import (
    CONFIRMED,
    LEAK,
    LOW_COVERAGE,
    TOO_FEW_PERIODS,
    UNCONFIRMED,
)
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import (
    count,
    listed,
    number,
    p_value,
)

LEVEL = 0.05
"""The level at which a model is said to predict, or to beat ridge."""

_MODEL_NAMES = {"ridge": "ridge", "tree": "the tree", "forest": "the forest", "boost": "boosting"}

Tone = Literal["found", "nothing", "warning"]


@dataclass(frozen=True)
class Finding:
    topic: str
    headline: str
    tone: Tone
    sentences: list[str]


def findings(tables: Mapping[str, pl.DataFrame | pl.LazyFrame]) -> list[str]:
    """The findings of whichever tables are present.

    Args:
        tables: A study's tables, by name. A lazy one is read only if it is needed.
    """
    return [sentence for found in by_topic(TableSource(tables)) for sentence in found.sentences]


def by_topic(tables: TableSource) -> list[Finding]:
    topics = {
        "triage_ledger": _features,
        "regime_diagnostics": _regimes,
        "model_scores": _models,
        "holdout_status": _holdout,
    }
    return [finding(tables) for table, finding in topics.items() if table in tables]


def _features(tables: TableSource) -> Finding:
    ledger = tables["triage_ledger"]
    confirmed, leaks = ledger.filter(note=CONFIRMED), ledger.filter(note=LEAK)
    sentences = []
    if leaks.height:
        sentences.append(
            f"Suspected label leak in {count(leaks.height, 'feature')}, now stopped: "
            f"{_with_ic(leaks)}. An IC that large is seldom a forecast: check label.timing."
        )
    sentences.append(_confirmed(ledger, confirmed))
    if unconfirmed := ledger.filter(note=UNCONFIRMED)["feature"].to_list():
        steady = f"{count(len(unconfirmed), 'feature')} steady but not significant"
        sentences.append(f"Unconfirmed: {steady} ({listed(unconfirmed, 3)}).{by_noise(tables)}")
    reasons = {LOW_COVERAGE: "low coverage", TOO_FEW_PERIODS: "too few periods"}
    sentences += [
        f"Not measured, for {reason}: {listed(names)}."
        for note, reason in reasons.items()
        if (names := ledger.filter(note=note)["feature"].to_list())
    ]
    if moved := [r["feature"] for r in tables.rows("ledger_changes") if r["change"] == "decision"]:
        sentences.append(f"Since the previous ledger, the decision changed for {listed(moved)}.")
    if leaks.height:
        return Finding("Features", f"{count(leaks.height, 'suspected leak')}", "warning", sentences)
    headline = f"{confirmed.height or 'None'} of {ledger.height} confirmed"
    return Finding("Features", headline, "found" if confirmed.height else "nothing", sentences)


def by_noise(tables: TableSource) -> str:
    """The sentence that goes wherever unconfirmed features are shown, with a space before it."""
    return "".join(
        f" Noise alone would pass about {row['unconfirmed_by_noise']:.1f} as unconfirmed."
        for row in tables.rows("search_accounting")
        if row["unconfirmed"]
    )


def _confirmed(ledger: pl.DataFrame, confirmed: pl.DataFrame) -> str:
    tried = f"{count(ledger.height, 'feature')} tried"
    if not ledger["ic_mean"].count():
        return f"Nothing could be measured: of {tried}, none has enough data to be scored."
    if confirmed.is_empty():
        return f"Nothing was found: of {tried}, none is confirmed by false-discovery control."
    clusters = confirmed["cluster"].n_unique()
    distinct = f", in {count(clusters, 'distinct cluster')}" if clusters < confirmed.height else ""
    verb = "is" if confirmed.height == 1 else "are"
    return (
        f"Of {tried}, {confirmed.height} {verb} confirmed by false-discovery control{distinct}. "
        f"Strongest: {_with_ic(confirmed)}."
    )


def _with_ic(rows: pl.DataFrame) -> str:
    strongest = rows.sort(-pl.col("ic_mean").abs(), "feature")["feature", "ic_mean"].rows()[:3]
    return listed(f"{name} (IC {number(ic)})" for name, ic in strongest)


def _regimes(tables: TableSource) -> Finding:
    fits = tables["regime_diagnostics"]
    found, folds = int(fits["regimes_found"].sum()), count(fits.height, "fold")
    separate = "states separate the variance of next-day returns"
    sentences = [
        f"The market's {separate} in {found} of {folds}."
        if found
        else f"No regimes were found: the market's {separate} in none of {folds}."
    ]
    tone: Tone = "found"
    headline = "Regimes found"
    if "ic_by_regime" in tables:
        headline, tone, sentence = _regime_effects(tables["ic_by_regime"])
        sentences.append(sentence)
    designs = [
        row
        for row in tables.rows("regime_design_summary")
        if row["design"] != "baseline" and row["difference_mean"] is not None
    ]
    if designs:
        better = sum(row["difference_mean"] < 0 for row in designs)
        sentences.append(
            f"In forecasting the market itself, {better or 'none'} of the {len(designs)} designs "
            "that use the regime had a lower mean error than the baseline"
            + (" (not tested)." if better else ".")
        )
    if 2 * found <= fits.height:
        headline, tone = "Regimes are in doubt" if found else "No regimes found", "nothing"
    return Finding("Regimes", headline, tone, sentences)


def _regime_effects(effects: pl.DataFrame) -> tuple[str, Tone, str]:
    tested, differing = (
        effects["p_value"].count(),
        effects.filter("fdr_sig").sort("p_value", "feature"),
    )
    if not tested:
        reason = "the validation windows hold too few periods or episodes of one state"
        return "Too little to test", "nothing", f"IC by regime was not tested: {reason}."
    if differing.is_empty():
        sentence = f"No feature's IC differs between the states beyond chance ({tested} tested)."
        return "No effect found", "nothing", sentence
    features = (
        f"{row['feature']} ({number(row['ic_calm'])} calm, {number(row['ic_volatile'])} volatile)"
        for row in differing.iter_rows(named=True)
    )
    sentence = f"The IC differs by state for {differing.height} of {tested}: {listed(features, 3)}."
    return f"Matter for {count(differing.height, 'feature')}", "found", sentence


def _models(tables: TableSource) -> Finding:
    scores = {row["model"]: row for row in tables.rows("model_scores")}
    sentences = [_model(row) for row in scores.values()]
    predicting = [name for name, row in scores.items() if _wins(row["ic_mean"], row["p_value"])]
    winners = [name for name in predicting if _beats_ridge(scores[name])]
    if "tree_nodes" in tables and "tree" in scores:
        sentences.append(_splits(tables["tree_nodes"]))
    if not predicting:
        sentences.insert(0, "No model predicts on validation periods beyond chance.")
        return Finding("Models", "No model predicts", "nothing", sentences)
    if winners:
        names = listed(_MODEL_NAMES[name] for name in winners).capitalize()
        headline = f"{names} beat{'s' * (len(winners) == 1)} ridge"
        return Finding("Models", headline, "found", sentences)
    headline = "Ridge is not beaten" if len(scores) > 1 else "Ridge predicts"
    return Finding("Models", headline, "nothing" if len(scores) > 1 else "found", sentences)


def _wins(size: float | None, p: float | None) -> bool:
    return size is not None and p is not None and size > 0 and p < LEVEL


def _beats_ridge(row: dict[str, Any]) -> bool:
    return _wins(row["ic_vs_ridge"], row["vs_ridge_p"])


def _model(row: dict[str, Any]) -> str:
    name = _MODEL_NAMES[row["model"]].capitalize()
    if row["ic_mean"] is None:
        return f"{name} could not be scored on any validation period."
    score = f"a validation IC of {number(row['ic_mean'])} ({p_value(row['p_value'])})"
    if row["model"] == "ridge" or row["ic_vs_ridge"] is None:
        return f"{name} has {score}."
    if row["ic_vs_ridge"] == 0:
        return f"{name} does not beat ridge: their ICs are the same."
    verdict = "beats" if _beats_ridge(row) else "does not beat"
    difference = f"a gap of {number(row['ic_vs_ridge'])} ({p_value(row['vs_ridge_p'])})"
    return f"{name} {verdict} ridge, with {score} and {difference}."


def _splits(nodes: pl.DataFrame) -> str:
    folds = count(nodes["fold"].n_unique(), "fold")
    used = (
        nodes.drop_nulls("split_feature").group_by("split_feature").agg(pl.col("fold").n_unique())
    )
    if used.is_empty():
        return f"The tree made no split in any of {folds}."
    rows = used.sort("fold", "split_feature", descending=[True, False]).rows()
    return f"The tree splits on {listed((f'{name} ({n} of {folds})' for name, n in rows), 3)}."


def _holdout(tables: TableSource) -> Finding:
    status = tables.rows("holdout_status")[0]
    seal, openings = status["seal"], status["openings"]
    headline: str
    tone: Tone
    if openings:
        kinds = [row["kind"] for row in tables.rows("holdout_openings")]
        moved = f", {kinds.count('seal_moved')} by moving the seal" * ("seal_moved" in kinds)
        times = "once" if openings == 1 else f"{openings} times"
        sentences = [f"The holdout, from {seal}, has been opened {times}{moved}."]
        headline, tone = f"Opened {times}", "warning" if openings > 1 or moved else "nothing"
    else:
        sentences = [f"The holdout, from {seal}, is sealed and has never been opened."]
        headline, tone = "Sealed", "found"
    if status["furthest_seal"] > seal:
        sentences.append(
            f"It is not untouched: its dates before {status['furthest_seal']} were once "
            "development data."
        )
        headline, tone = "Partly seen", "warning"
    if scores := tables.rows("holdout_scores"):
        models = (
            f"{row['model']} {number(row['ic_mean'])} "
            f"(validation {number(row['validation_ic_mean'])})"
            for row in scores
        )
        sentences.append(f"Holdout IC at opening {scores[0]['opening']}: {listed(models)}.")
        if not scores[0]["matches_study"]:
            sentences.append("The settings or data have changed since, so those scores are stale.")
            tone = "warning"
    held = [
        r for r in tables.rows("holdout_features") if r["confirmed"] and r["ic_mean"] is not None
    ]
    if held:
        kept = sum(row["ic_mean"] > 0 for row in held)
        sentences.append(
            f"{kept} of {count(len(held), 'confirmed feature')} kept their sign there."
        )
    return Finding("Holdout", headline, tone, sentences)
