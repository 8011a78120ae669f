"""Which models predict."""

import math

import polars as pl

from panelgrove.report.findings.finding import Finding, Tone
from panelgrove.report.findings.scores import Row, model_scores, predicts, wins
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import (
    count,
    listed,
    number,
    p_value,
)

_BUILT_IN = {
    "ridge": "ridge",
    "tree": "the tree",
    "frontier": "the frontier model",
    "forest": "the forest",
    "boost": "boosting",
}


def about_models(tables: TableSource) -> Finding:
    scores = {row["model"]: row for row in model_scores(tables)}
    predicting = [name for name, row in scores.items() if predicts(row)]
    sentences = [_model(row) for row in scores.values()]
    if len(scores) > 1 and "p_holm" in tables["model_scores"].columns:
        sentences.append(f"These p-values are adjusted for trying {count(len(scores), 'model')}.")
    if "portfolio_scores" in tables:
        sentences.append(
            "The IC measures how well a model ranks firms. It ignores the size of returns and the "
            "cost of trading, so it need not agree with what the portfolios earn."
        )
    if files := dict.fromkeys(row["model"] for row in tables.rows("prediction_accounting")):
        sentences.append(
            f"The predictions of {listed(files)} were made elsewhere, so neither the folds nor the "
            "audit can show that they are free of look-ahead."
        )
    if "tree_nodes" in tables and "tree" in scores:
        sentences.append(_splits(tables["tree_nodes"]))
    if all(row["p_holm"] is None for row in scores.values()):
        sentences.insert(0, "No model could be tested on the validation periods.")
        return Finding("Models", "No model could be tested", "warning", sentences)
    if not predicting:
        sentences.insert(0, "No model predicts on validation periods beyond chance, by its IC.")
        return Finding("Models", "No model predicts the firms' order", "nothing", sentences)
    return Finding("Models", *_headline(tables, scores, predicting), sentences)


def _headline(
    tables: TableSource, scores: dict[str, Row], predicting: list[str]
) -> tuple[str, Tone]:
    held = [
        row
        for row in model_scores(tables, "holdout_scores")
        if row["matches_study"] and row["model"] in predicting and row["p_holm"] is not None
    ]
    if held and not any(map(predicts, held)):
        return "No model's IC is borne out on the holdout", "warning"
    baseline = _name(scores[predicting[0]]["baseline"])
    if winners := [name for name in predicting if _beats_baseline(scores[name])]:
        verb = "ranks" if len(winners) == 1 else "rank"
        return f"{_subject(*winners)} {verb} firms better than {baseline}", "found"
    if len(scores) == 1:
        return f"{_subject(*predicting)} predicts", "found"
    return f"No model ranks firms significantly better than {baseline}", "nothing"


def _name(model: str) -> str:
    return _BUILT_IN.get(model, model)


def _subject(*models: str) -> str:
    """Names that open a sentence. A user's own keeps its letters as they are."""
    names = listed(map(_name, models))
    return names[0].upper() + names[1:] if models[0] in _BUILT_IN else names


def _beats_baseline(row: Row) -> bool:
    return wins(row["ic_vs_baseline"], row["vs_baseline_p_holm"])


def _tested(size: float, p: float | None, reason: str | None) -> str:
    return f"{number(size)} ({p_value(p)}{f': {reason}' if p is None and reason else ''})"


def _model(row: Row) -> str:
    name, baseline, gap = _subject(row["model"]), _name(row["baseline"]), row["ic_vs_baseline"]
    if row["ic_mean"] is None:
        return f"{name} could not be scored on any validation period."
    score = f"a validation IC of {_tested(row['ic_mean'], row['p_holm'], row.get('reason'))}"
    if row["coverage"] < 1:
        score += f" on {math.floor(100 * row['coverage'])}% of the rows"
    if gap is None:
        return f"{name} has {score}."
    if gap == 0:
        return f"{name} does not beat {baseline}: their ICs are the same."
    difference = _tested(gap, row["vs_baseline_p_holm"], row.get("vs_baseline_reason"))
    if _beats_baseline(row) and not predicts(row):
        return f"{name} does not predict, with {score}, although {baseline} does worse."
    verdict = "beats" if _beats_baseline(row) else "does not beat"
    if row["vs_baseline_p_holm"] is None:
        verdict = "could not be tested against"
    return f"{name} {verdict} {baseline}, with {score} and a gap of {difference}."


def _splits(nodes: pl.DataFrame) -> str:
    folds = count(nodes["fold"].n_unique(), "fold")
    used = (
        nodes.drop_nulls("split_feature").group_by("split_feature").agg(pl.col("fold").n_unique())
    )
    if used.is_empty():
        return f"The tree made no split in any of {folds}."
    rows = used.sort("fold", "split_feature", descending=[True, False]).rows()
    return f"The tree splits on {listed((f'{name} ({n} of {folds})' for name, n in rows), 3)}."
