"""What the best model's portfolio earns after costs."""

from typing import Any

from panelgrove.report.findings.finding import Finding
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import basis_points, count, number, p_value

LEVEL = 0.05
"""The level, after Holm's adjustment, at which a portfolio is said to earn."""

Row = dict[str, Any]


def about_portfolios(tables: TableSource) -> Finding:
    scores = tables.rows("portfolio_scores")
    tested = [row for row in scores if row["p_holm"] is not None]
    if not tested:
        sentence = "No model's portfolio has a return that can be tested."
        return Finding("Portfolios", "No portfolio could be tested", "nothing", [sentence])
    best = max(tested, key=lambda row: (_earns(row), row[f"sharpe_{row['basis']}"]))
    basis, model = best["basis"], best["model"]
    costs = "after costs" if basis == "net" else "before costs"
    paid = best["mean_cost"]
    at = "" if paid is None else f" of {basis_points(paid)} a trade"
    sentences = [_result(best, len(scores), costs + at)]
    if _earns(best):
        headline = f"{model} earns {best[f'annual_{basis}']:.1%} a year {costs}"
        sentences += _strains(best)
    else:
        headline = "No model earns beyond chance"
        sentences.insert(0, f"Measured {costs}, no model's portfolio earns beyond chance.")
    if any(row["model"] == model for row in tables.rows("prediction_accounting")):
        sentences.append("Its predictions came from a file, and may look ahead unseen.")
    if basis == "gross":
        sentences.append("The panel names no firms, so turnover and costs are unknown.")
    if missing := best["missing_labels"]:
        sentences.append(f"A return of zero stands in for {count(missing, 'missing label')}.")
    sentences += [
        _on_holdout(row) for row in tables.rows("holdout_portfolio_scores") if row["model"] == model
    ]
    return Finding("Portfolios", headline, "found" if _earns(best) else "nothing", sentences)


def _earns(row: Row) -> bool:
    return row["t"] > 0 and row["p_holm"] < LEVEL


def _result(row: Row, models: int, costs: str) -> str:
    basis = row["basis"]
    which = f"The best of {models} models" if models > 1 else "The one model"
    adjusted = f", adjusted for {models} models" * (models > 1)
    return (
        f"{which}, {row['model']}, returns {number(row[f'annual_{basis}'], '+.1%')} a year {costs} "
        f"on validation periods ({_interval(row)}; {p_value(row['p_holm'])}{adjusted}), with a "
        f"Sharpe ratio of {number(row[f'sharpe_{basis}'], '.2f')}."
    )


def _interval(row: Row) -> str:
    low, high = (number(row[end], "+.1%") for end in ("annual_low", "annual_high"))
    return f"{row['confidence'] * 100:g}% interval {low} to {high}"


def _strains(row: Row) -> list[str]:
    """What could undo a portfolio that earns."""
    sentences = [f"Its worst fall from a peak was {row['max_drawdown']:.0%}."]
    if row["break_even_cost"] is not None:
        cost = basis_points(row["break_even_cost"])
        sentences.append(f"Costs of {cost} a trade would cancel its return.")
    if (sharpe := row[f"sharpe_{row['basis']}_ex_small"]) is not None:
        sentences.append(f"Without small firms its Sharpe ratio is {sharpe:.2f}.")
    return sentences


def _on_holdout(row: Row) -> str:
    if (annual := row[f"annual_{row['basis']}"]) is None:
        return "Its portfolio could not be scored on the holdout."
    test = "too few periods to test" if row["p_value"] is None else _interval(row)
    stale = ", under settings or data that have changed since" * (not row["matches_study"])
    return f"On the holdout it returned {number(annual, '+.1%')} a year ({test}){stale}."
