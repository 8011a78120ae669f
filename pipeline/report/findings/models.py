"""Which models predict."""

import math

from panelgrove.report.findings.finding import Finding, Row, Tone, model_scores, predicts, wins
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import count, listed, model_name, model_subject, number, p_value

_VARIABLES = {"p_volatile": "the probability of a volatile market"}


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
    if "tree" in scores and "tree_nodes" in tables and "recurring_splits" in tables:
        sentences.append(_splits(tables))
    if all(row["p_holm"] is None for row in scores.values()):
        sentences.insert(0, "No model could be tested on the validation periods.")
        return Finding("Models", "No model could be tested", "warning", sentences)
    if not predicting:
        sentences.insert(0, "No model predicts on validation periods beyond chance, by its IC.")
        return Finding("Models", "No model predicts the firms' order", "nothing", sentences)
    headline, tone = _headline(scores, predicting)
    if doubt := _holdout_doubt(tables, scores, predicting):
        headline, tone = doubt, "warning"
    return Finding("Models", headline, tone, sentences)


def _headline(scores: dict[str, Row], predicting: list[str]) -> tuple[str, Tone]:
    baseline = model_name(scores[predicting[0]]["baseline"])
    if winners := [name for name in predicting if _beats_baseline(scores[name])]:
        verb = "ranks" if len(winners) == 1 else "rank"
        return f"{model_subject(*winners)} {verb} firms better than {baseline}", "found"
    if len(scores) == 1:
        return f"{model_subject(*predicting)} predicts", "found"
    return f"No model ranks firms significantly better than {baseline}", "nothing"


def _holdout_doubt(tables: TableSource, scores: dict[str, Row], predicting: list[str]) -> str:
    """The headline if the holdout does not bear out what validation found."""
    held = [
        row
        for row in model_scores(tables, "holdout_scores")
        if row["matches_study"] and row["model"] in predicting and row["p_holm"] is not None
    ]
    if held and not any(map(predicts, held)):
        return "No model's validation IC is borne out on the holdout"
    winners = [row for row in held if _beats_baseline(scores[row["model"]])]
    if winners and not any(predicts(row) and _beats_baseline(row) for row in winners):
        baseline = model_name(winners[0]["baseline"])
        return f"No model's lead over {baseline} is borne out on the holdout"
    return ""


def _beats_baseline(row: Row) -> bool:
    return wins(row["ic_vs_baseline"], row["vs_baseline_p_holm"])


def _tested(size: float, p: float | None, reason: str | None) -> str:
    return f"{number(size)} ({p_value(p)}{f': {reason}' if p is None and reason else ''})"


def _model(row: Row) -> str:
    name, baseline = model_subject(row["model"]), model_name(row["baseline"])
    gap = row["ic_vs_baseline"]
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


def _splits(tables: TableSource) -> str:
    folds = count(tables["tree_nodes"]["fold"].n_unique(), "fold")
    splits = tables["recurring_splits"]["split_feature", "n_folds"].rows()
    used = [f"{_VARIABLES.get(name, name)} ({n} of {folds})" for name, n in splits]
    if not used:
        return f"The tree made no split in any of {folds}."
    return f"The tree splits on {listed(used, 3)}."
