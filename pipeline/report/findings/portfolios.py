"""What the best model's portfolio earns after costs."""

from panelgrove.notes import NOT_DOLLARS
from panelgrove.report.findings.finding import (
    Finding,
    Row,
    Tone,
    annual_return,
    best_portfolio,
    costs_of,
    earns,
    portfolio_on_holdout,
    sharpe_ratio,
)
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import (
    basis_points,
    count,
    model_name,
    model_subject,
    number,
    p_value,
)

_NEVER_FELL = "It lost money in no period."
_CHARGED = {
    "spread": "Each firm pays its own half spread, and short positions a borrowing fee. Market "
    "impact, which grows with capital, is left out.",
    "impact": "Each firm pays its own half spread and market impact, and short positions a "
    "borrowing fee.",
}
_PAPER = "This is a paper return, since what a trade of real size costs depends on volume."
_VOLUME = {
    "unknown": [_PAPER, "Name its column as liquidity.volume, or as prices.volume for daily bars."],
    "not_dollars": [_PAPER, NOT_DOLLARS],
}


def about_portfolios(tables: TableSource) -> Finding:
    if (best := best_portfolio(tables)) is None:
        sentence = "No model's portfolio has a return that can be tested."
        return Finding("Portfolios", "No portfolio could be tested", "nothing", [sentence])
    basis, model, costs = best["basis"], best["model"], costs_of(best)
    held = portfolio_on_holdout(tables, model)
    paid = best["mean_cost"]
    level = "of" if best.get("cost_model", "flat") == "flat" else "that average"
    at = "" if paid is None else f" {level} {basis_points(paid)} a trade"
    scores = tables.rows("portfolio_scores")
    sentences = [_result(best, scores, costs + at)]
    if earns(best):
        sentences += _strains(best)
    else:
        sentences.insert(0, f"Measured {costs}, no model's portfolio earns beyond chance.")
    if any(row["model"] == model for row in tables.rows("prediction_accounting")):
        sentences.append("Its predictions came from a file, and may look ahead unseen.")
    if basis == "gross":
        sentences.append("The panel names no firms, so turnover and costs are unknown.")
    else:
        sentences += _charged(best)
    if missing := best["missing_labels"]:
        sentences.append(f"A return of zero stands in for {count(missing, 'missing label')}.")
    if gone := best.get("never_returned"):
        sentences.append(
            f"It held {count(gone, 'firm')} that stopped trading and did not return, each counted "
            "at its last price. A loss of 30% on each would change its return by "
            f"{number(best['annual_delisting_effect'], '+.2%')} a year."
        )
    if held:
        sentences.append(_on_holdout(held))
    if earns(best):
        sentences += _riskier(best, scores, " in validation" if held else "")
    return Finding("Portfolios", *_headline(best, held), sentences)


def _charged(row: Row) -> list[str]:
    """What the costs were, and what they leave out. A table stored earlier does not say."""
    kind = row.get("cost_model")
    charged = [_CHARGED[kind]] if kind in _CHARGED else []
    if kind in ("flat", "column") and row["volume"] == "known":
        charged = ["Those are the costs that the study sets, in place of each firm's spread."]
    return charged + _VOLUME.get(row.get("volume", ""), [])


def _headline(best: Row, held: Row | None) -> tuple[str, Tone]:
    if not earns(best):
        return "No model earns beyond chance", "nothing"
    subject = model_subject(best["model"])
    earned = f"{number(annual_return(best), '.1%')} a year {costs_of(best)}"
    earned += ", on paper" * (best.get("volume") in _VOLUME and best["basis"] == "net")
    if held and held["matches_study"] and annual_return(held) is not None and not earns(held):
        later = number(annual_return(held), "+.1%")
        return f"{subject} earned {earned}, then {later} on the holdout", "warning"
    return f"{subject} earns {earned}", "found"


def _result(best: Row, scores: list[Row], costs: str) -> str:
    models, sharpe = len(scores), sharpe_ratio(best)
    which = f"The best of {models} models by Sharpe ratio" if models > 1 else "The one model"
    if any(row["p_holm"] is not None and sharpe_ratio(row) > sharpe for row in scores):
        which = "Of the models that earn beyond chance, the best by Sharpe ratio"
    adjusted = f", adjusted for {models} models" * (models > 1)
    return (
        f"{which}, {model_name(best['model'])}, returns {number(annual_return(best), '+.1%')} a "
        f"year {costs} on validation periods ({_interval(best)}; {p_value(best['p_holm'])}"
        f"{adjusted}). Its Sharpe ratio is {number(sharpe, '.2f')}."
    )


def _interval(row: Row) -> str:
    low, high = (number(row[end], "+.1%") for end in ("annual_low", "annual_high"))
    return f"{row['confidence'] * 100:g}% interval {low} to {high}"


def _strains(row: Row) -> list[str]:
    """What could undo a portfolio that earns."""
    fall = number(row["max_drawdown"], ".1%")
    sentences = [f"Its worst fall from a peak was {fall}." if row["max_drawdown"] else _NEVER_FELL]
    if row["break_even_cost"] is not None:
        cost = basis_points(row["break_even_cost"])
        sentences.append(f"Costs of {cost} a trade would cancel its return.")
    if (sharpe := row[f"sharpe_{row['basis']}_ex_small"]) is not None:
        sentences.append(f"Without small firms its Sharpe ratio is {number(sharpe, '.2f')}.")
    return sentences


def _riskier(best: Row, scores: list[Row], when: str) -> list[str]:
    """Why a model whose line ends higher is not the best."""
    top = max(filter(earns, scores), key=lambda row: annual_return(row) or 0)
    if top["model"] == best["model"]:
        return []
    return [
        f"{model_subject(top['model'])} returns more{when}, {number(annual_return(top), '+.1%')}, "
        f"but with more risk: its Sharpe ratio is {number(sharpe_ratio(top), '.2f')}."
    ]


def _on_holdout(row: Row) -> str:
    if (annual := annual_return(row)) is None:
        return "Its portfolio could not be scored on the holdout."
    tested = row["p_holm"] is not None
    test = (
        f"{_interval(row)}; adjusted {p_value(row['p_holm'])}"
        if tested
        else "it could not be tested"
    )
    stale = ", under settings or data that have changed since" * (not row["matches_study"])
    sentence = f"On the holdout it returned {number(annual, '+.1%')} a year ({test}){stale}."
    before = row[f"validation_annual_{row['basis']}"]
    if tested and before and row["annual_low"] < 0 < before < row["annual_high"]:
        sentence += " The holdout is too short to tell zero from the validation figure."
    return sentence
