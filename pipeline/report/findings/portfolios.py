"""What the best paper portfolio earns after costs."""

from panelgrove.best import Row, best_model, earns
from panelgrove.notes import NOT_DOLLARS
from panelgrove.report.findings import returns
from panelgrove.report.findings.finding import Finding, Tone
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import basis_points, count, number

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
    scores, leads = tables.rows("portfolio_scores"), not tables.rows("fund_scores")
    if (best := best_model([], scores)) is None:
        sentence = "No model's portfolio has a return that can be tested."
        return Finding("Portfolios", "No portfolio could be tested", "nothing", [sentence])
    basis, costs = best["basis"], returns.costs_of(best)
    held = returns.on_holdout(tables, best)
    paid = best["mean_cost"]
    level = "of" if best.get("cost_model", "flat") == "flat" else "that average"
    at = "" if paid is None else f" {level} {basis_points(paid)} a trade"
    noun = "model" if leads else "paper portfolio"
    sentences = [returns.result(best, scores, costs + at, noun)]
    if earns(best):
        sentences += _strains(best)
    else:
        sentences.insert(
            0, f"Measured {costs}, no model's {'portfolio' if leads else noun} earns beyond chance."
        )
    sentences += returns.from_file(tables, best)
    if basis == "gross":
        sentences.append("The panel names no firms, so turnover and costs are unknown.")
    else:
        sentences += _charged(best)
    sentences += returns.without_returns(best)
    if gone := best.get("never_returned"):
        sentences.append(
            f"It held {count(gone, 'firm')} that stopped trading and did not return, each counted "
            "at its last price. A loss of 30% on each would change its return by "
            f"{number(best['annual_delisting_effect'], '+.2%')} a year."
        )
    if held:
        models = len(tables.rows("holdout_portfolio_scores"))
        sentences.append(returns.holdout_sentence(best, held, models))
    sentences += returns.riskier(best, scores, " in validation" if held else "")
    tone: Tone
    headline, tone = f"No {noun} earns beyond chance", "nothing"
    if earns(best):
        headline, tone = returns.earning_headline(best, held)
    if not leads:
        return Finding("Portfolios", headline, "nothing", sentences)
    figures = returns.return_figures(tables, best, len(scores), tone)
    return Finding("Portfolios", returns.of_search(headline, best), tone, sentences, figures)


def _charged(row: Row) -> list[str]:
    """What the costs were, and what they leave out. A table stored earlier does not say."""
    kind = row.get("cost_model")
    charged = [_CHARGED[kind]] if kind in _CHARGED else []
    if kind in ("flat", "column") and row["volume"] == "known":
        charged = ["Those are the costs that the study sets, in place of each firm's spread."]
    return charged + _VOLUME.get(row.get("volume", ""), [])


def _strains(row: Row) -> list[str]:
    """What could undo a portfolio that earns."""
    sentences = [returns.worst_fall(row)]
    if row["break_even_cost"] is not None:
        cost = basis_points(row["break_even_cost"])
        sentences.append(f"Costs of {cost} a trade would cancel its return.")
    if (sharpe := row[f"sharpe_{row['basis']}_ex_small"]) is not None:
        sentences.append(f"Without small firms its Sharpe ratio is {number(sharpe, '.2f')}.")
    return sentences
