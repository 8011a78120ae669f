"""What the best model's portfolio earns after costs."""

from panelgrove.report.findings.finding import Finding, Tone
from panelgrove.report.findings.scores import (
    Row,
    annual_return,
    best_portfolio,
    costs_of,
    earns,
    portfolio_on_holdout,
)
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import basis_points, count, number, p_value


def about_portfolios(tables: TableSource) -> Finding:
    if (best := best_portfolio(tables)) is None:
        sentence = "No model's portfolio has a return that can be tested."
        return Finding("Portfolios", "No portfolio could be tested", "nothing", [sentence])
    basis, model, costs = best["basis"], best["model"], costs_of(best)
    held = portfolio_on_holdout(tables, model)
    paid = best["mean_cost"]
    at = "" if paid is None else f" of {basis_points(paid)} a trade"
    sentences = [_result(best, tables["portfolio_scores"].height, costs + at)]
    if earns(best):
        sentences += _strains(best) + _riskier(best, tables.rows("portfolio_scores"))
    else:
        sentences.insert(0, f"Measured {costs}, no model's portfolio earns beyond chance.")
    if any(row["model"] == model for row in tables.rows("prediction_accounting")):
        sentences.append("Its predictions came from a file, and may look ahead unseen.")
    if basis == "gross":
        sentences.append("The panel names no firms, so turnover and costs are unknown.")
    if missing := best["missing_labels"]:
        sentences.append(f"A return of zero stands in for {count(missing, 'missing label')}.")
    if held:
        sentences.append(_on_holdout(held))
    return Finding("Portfolios", *_headline(best, held), sentences)


def _headline(best: Row, held: Row | None) -> tuple[str, Tone]:
    if not earns(best):
        return "No model earns beyond chance", "nothing"
    earned = f"{number(annual_return(best), '.1%')} a year {costs_of(best)}"
    if held and held["matches_study"] and annual_return(held) is not None and not earns(held):
        later = number(annual_return(held), "+.1%")
        return f"{best['model']} earned {earned}, then {later} on the holdout", "warning"
    return f"{best['model']} earns {earned}", "found"


def _result(row: Row, models: int, costs: str) -> str:
    basis = row["basis"]
    which = f"The best of {models} models" if models > 1 else "The one model"
    adjusted = f", adjusted for {models} models" * (models > 1)
    return (
        f"{which}, {row['model']}, returns {number(annual_return(row), '+.1%')} a year {costs} "
        f"on validation periods ({_interval(row)}; {p_value(row['p_holm'])}{adjusted}), with a "
        f"Sharpe ratio of {number(row[f'sharpe_{basis}'], '.2f')}."
    )


def _interval(row: Row) -> str:
    low, high = (number(row[end], "+.1%") for end in ("annual_low", "annual_high"))
    return f"{row['confidence'] * 100:g}% interval {low} to {high}"


def _strains(row: Row) -> list[str]:
    """What could undo a portfolio that earns."""
    sentences = [f"Its worst fall from a peak was {number(row['max_drawdown'], '.1%')}."]
    if row["break_even_cost"] is not None:
        cost = basis_points(row["break_even_cost"])
        sentences.append(f"Costs of {cost} a trade would cancel its return.")
    if (sharpe := row[f"sharpe_{row['basis']}_ex_small"]) is not None:
        sentences.append(f"Without small firms its Sharpe ratio is {number(sharpe, '.2f')}.")
    return sentences


def _riskier(best: Row, scores: list[Row]) -> list[str]:
    """Why a model whose line ends higher is not the best."""
    top = max(filter(earns, scores), key=lambda row: annual_return(row) or 0)
    sharpe = number(top[f"sharpe_{top['basis']}"], ".2f")
    more = f"Another, {top['model']}, returns more, {number(annual_return(top), '+.1%')}"
    return [f"{more}, at a Sharpe ratio of {sharpe}."] * (top["model"] != best["model"])


def _on_holdout(row: Row) -> str:
    if (annual := annual_return(row)) is None:
        return "Its portfolio could not be scored on the holdout."
    tested = row["p_holm"] is not None
    test = (
        f"{_interval(row)}; adjusted {p_value(row['p_holm'])}"
        if tested
        else "too few periods to test"
    )
    stale = ", under settings or data that have changed since" * (not row["matches_study"])
    sentence = f"On the holdout it returned {number(annual, '+.1%')} a year ({test}){stale}."
    before = row[f"validation_annual_{row['basis']}"]
    if tested and before and row["annual_low"] < 0 < before < row["annual_high"]:
        sentence += " That interval holds both zero and the validation figure."
    return sentence
