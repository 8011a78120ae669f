"""Which models predict."""

import math

from panelgrove.best import Row, wins
from panelgrove.report.findings.finding import (
    Finding,
    KeyFigure,
    Tone,
    fell_short,
    model_scores,
    predicts,
)
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import count, listed, model_name, model_subject, number, p_value

_TREES = ("tree", "forest", "boost")
_VARIABLES = {"p_volatile": "the probability of a volatile market"}


def about_models(tables: TableSource) -> Finding:
    scores = {row["model"]: row for row in model_scores(tables)}
    predicting = [name for name, row in scores.items() if predicts(row)]
    sentences = [_model(row) for row in scores.values()]
    if len(scores) > 1 and "p_holm" in tables["model_scores"].columns:
        sentences.append(f"These p-values are adjusted for trying {count(len(scores), 'model')}.")
    if recalling := [name for name, row in scores.items() if _only_recalls(row)]:
        sentences.append(
            f"The IC of {listed(map(model_name, recalling))} could be chance once each firm's own "
            "returns in training are allowed for, so it may come from telling firms apart."
        )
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
    elif not predicting:
        sentences.insert(0, "No model predicts on validation periods beyond chance, by its IC.")
    headline, tone = _verdict(tables, scores, "model")
    if stopped := [name for name, row in scores.items() if row.get("stopped")]:
        headline, tone = f"Stopped as a suspected leak: {listed(stopped)}", "warning"
    figure = KeyFigure(
        "Models that predict", f"{len(predicting)} of {len(scores)}", f"{headline}.", tone
    )
    if trees := {n: row for n, row in scores.items() if n in _TREES and n != row["baseline"]}:
        words, colour = _verdict(tables, trees, "tree model")
        better = any(predicts(row) and _beats_baseline(row) for row in trees.values())
        value = "No sign" if not better else "Yes" if colour == "found" else "In doubt"
        value = value if any(row["p_holm"] is not None for row in trees.values()) else "Untested"
        figure = KeyFigure("Trees matter", value, f"{words}.", colour if better else "nothing")
    return Finding("Models", headline, tone, sentences, [figure])


def _verdict(tables: TableSource, scores: dict[str, Row], noun: str) -> tuple[str, Tone]:
    """The headline for these models: what validation found, and what the holdout left of it."""
    if all(row["p_holm"] is None for row in scores.values()):
        return f"No {noun} could be tested", "warning"
    if not (predicting := [name for name, row in scores.items() if predicts(row)]):
        return f"No {noun} predicts the firms' order", "nothing"
    baseline = model_name(scores[predicting[0]]["baseline"])
    winners = [name for name in predicting if _beats_baseline(scores[name])]
    tone: Tone = "found"
    if winners:
        verb = "ranks" if len(winners) == 1 else "rank"
        headline = f"{model_subject(*winners)} {verb} firms better than {baseline}"
    elif tables["model_scores"].height == 1:
        headline = f"{model_subject(*predicting)} predicts"
    else:
        headline, tone = f"No {noun} ranks firms significantly better than {baseline}", "nothing"
    held = [
        row
        for row in model_scores(tables, "holdout_scores")
        if row["matches_study"] and row["model"] in predicting and row["p_holm"] is not None
    ]
    if held and all(_fell(row, scores, "ic_mean", "t") for row in held):
        return f"No {noun}'s validation IC is borne out on the holdout", "warning"
    leads = [row for row in held if row["model"] in winners]
    if leads and all(_fell(row, scores, "ic_vs_baseline", "vs_baseline_t") for row in leads):
        return f"No {noun}'s lead over {baseline} is borne out on the holdout", "warning"
    shown = [predicts(row) and _beats_baseline(row) for row in leads] or [*map(predicts, held)]
    if shown and not any(shown) and tone == "found":
        headline += "; the holdout is too short to tell"
    return headline, tone


def _fell(held: Row, scores: dict[str, Row], size: str, t: str) -> bool:
    """Whether the holdout leaves a figure within chance, and below that of validation."""
    stands = predicts(held) if size == "ic_mean" else _beats_baseline(held)
    return not stands and fell_short(held[size] or 0, held.get(t), scores[held["model"]][size])


def _only_recalls(row: Row) -> bool:
    if row.get("net_of_history_p") is None or not wins(row["ic_mean"], row["p_value"]):
        return False
    return not wins(row["ic_net_of_history"], row["net_of_history_p"])


def _beats_baseline(row: Row) -> bool:
    return wins(row["ic_vs_baseline"], row["vs_baseline_p_holm"])


def _tested(size: float, p: float | None, reason: str | None) -> str:
    return f"{number(size)} ({p_value(p)}{f': {reason}' if p is None and reason else ''})"


def _model(row: Row) -> str:
    name, baseline = model_subject(row["model"]), model_name(row["baseline"])
    gap = row["ic_vs_baseline"]
    if row.get("stopped"):
        return f"{name} was {row['reason']}. It is not scored or traded."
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
