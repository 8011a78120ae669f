"""What the best model's fund earns after costs, at what size, and with what risk."""

from panelgrove.best import LEVEL, Row, annual_return, best_model, earns
from panelgrove.notes import NOT_DOLLARS
from panelgrove.report.findings import returns
from panelgrove.report.findings.finding import Finding, KeyFigure, Tone
from panelgrove.report.fund_figures import held_nothing, risk_test, showed_no_skill
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import MISSING, amount, count, listed, model_name, number


def about_fund(tables: TableSource) -> Finding:
    funds, paper = tables.rows("fund_scores"), tables.rows("portfolio_scores")
    if not funds or (best := best_model(funds, paper)) is None:
        return _not_run(tables)
    held = returns.on_holdout(tables, best)
    headline, tone = _headline(best, held, funds)
    sentences = []
    if not earns(best) and any(row["p_holm"] is not None for row in funds):
        over = " over its benchmark" * (best["basis"] == "active")
        sentences.append(f"After costs, no model's fund earns{over} beyond chance.")
    capacity = _capacity(tables, best, tone)
    if best["n_periods"] and not held_nothing(best):
        sentences.append(returns.result(best, funds, returns.costs_of(best)))
        sentences += _book(tables, best)
    if earns(best):
        sentences += [returns.worst_fall(best), capacity.sentence]
    if held and best["n_periods"] and not held_nothing(best):
        models = len(tables.rows("holdout_fund_scores"))
        sentences.append(returns.holdout_sentence(best, held, models))
    if earns(best):
        sentences += returns.riskier(best, funds, " in validation" if held else "")
    sentences += _idle(tables, funds, best)
    figures = [*returns.return_figures(tables, best, len(funds), tone), capacity]
    headline = returns.of_search(headline, best)
    return Finding("Fund", headline, tone, sentences or ["No fund has a return."], figures)


def about_limits(tables: TableSource) -> Finding | None:
    """A warning if the best model's fund could not keep to its limits."""
    best = best_model(tables.rows("fund_scores"), tables.rows("portfolio_scores"))
    if best is None or not best.get("limits_broken"):
        return None
    broken = tables["fund_returns"].filter(model=best["model"])["limits_broken"].drop_nulls()
    names = dict.fromkeys(name for each in broken for name in each.split("; "))
    sentence = (
        f"{returns.owner(best)} broke a limit in {count(len(broken), 'period')}, because holdings "
        f"could not be traded fast enough: {listed(names, 3)}."
    )
    return Finding("Fund", "Limits gave way", "warning", [sentence])


def _not_run(tables: TableSource) -> Finding:
    volumes = {row.get("volume") for row in tables.rows("portfolio_scores")}
    why = "No model scored a firm whose volume is known."
    if "not_dollars" in volumes:
        why = NOT_DOLLARS
    elif not volumes:
        why = (
            "No model gave a score, or the volumes were set aside as not in US dollars, which "
            "liquidity.per_dollar settles."
        )
    return Finding("Fund", "No fund was run", "warning", [why])


def _headline(best: Row, held: Row | None, funds: list[Row]) -> tuple[str, Tone]:
    annual, long_only = annual_return(best) or 0, best["basis"] == "active"
    if earns(best):
        return returns.earning_headline(best, held)
    if all(map(held_nothing, funds)):
        return "No model's fund found anything to hold", "nothing"
    if all(row["p_holm"] is None for row in funds):
        return "No fund could be tested", "nothing"
    if annual < 0:
        loses = "trails its benchmark by" if long_only else "loses"
        loss = number(-annual, ".1%")
        return f"Even the best model's fund {loses} {loss} a year after costs", "nothing"
    earn = "beats its benchmark" if long_only else "earns"
    return f"No model's fund {earn} beyond chance", "nothing"


def _book(tables: TableSource, fund: Row) -> list[str]:
    """Its size and costs, the test of its risk, and what weakens its figures."""
    spread, impact, borrow, gross, net = (
        number(fund[f"annual_{part}"], ".1%")
        for part in ("spread", "impact", "borrow", "gross", "net")
    )
    paid = [f"spreads take {spread}", f"market impact {impact}"]
    paid += [f"borrowing {borrow}"] * (fund["basis"] != "active")
    sentences = [
        f"Its capital is {amount(fund['capital'])}, in the data's currency. From a gross return of "
        f"{gross} a year, {listed(paid)}, which leaves {net}."
    ]
    if test := risk_test(tables, fund):
        sentences.append(
            f"Its volatility was {fund['risk_ratio']:.2f} times the forecast. Over "
            f"{count(test['risk_periods'], 'period')}, {1 - LEVEL:.0%} of such ratios fall between "
            f"{test['risk_low']:.2f} and {test['risk_high']:.2f} by chance"
            + (
                "."
                if test["forecasts"] == "within chance"
                else f", so forecasts were {test['forecasts']}."
            )
        )
    return sentences + returns.without_returns(fund) + returns.from_file(tables, fund)


def _idle(tables: TableSource, funds: list[Row], best: Row) -> list[str]:
    """The funds that took no bets, and those that did worse than one which held nothing."""
    unskilled = [row for row in funds if showed_no_skill(tables, row)]
    did = "only tracked the benchmark" if best["basis"] == "active" else "held nothing"
    groups = {
        f"{did}, because the scores' record never showed skill": unskilled,
        "held nothing": [row for row in funds if held_nothing(row) and row not in unskilled],
        "lost money after costs": [
            row for row in funds if held_nothing(best) and (annual_return(row) or 0) < 0
        ],
    }
    names = {words: [model_name(row["model"]) for row in rows] for words, rows in groups.items()}
    return [
        f"The fund{'s' * (len(models) > 1)} of {listed(models)} {words}."
        for words, models in names.items()
        if models
    ]


def _capacity(tables: TableSource, fund: Row, tone: Tone) -> KeyFigure:
    curve = [row for row in tables.rows("fund_capacity") if row["model"] == fund["model"]]
    curve.sort(key=lambda row: row["capital"])
    if not earns(fund):
        return KeyFigure("Capacity", MISSING, "No return is shown that size could wear down.")
    if len(curve) < 2 or (curve[0]["information_ratio"] or 0) <= 0:
        why = "one size was run" if len(curve) < 2 else "it earns nothing at the smallest size"
        return KeyFigure("Capacity", MISSING, f"Its capacity is not measured, since {why}.")
    size = amount(fund["capacity"] or curve[-1]["capital"])
    half = "half" if fund["capacity"] else "still over half"
    sentence = (
        f"At {size} in the data's currency, its {returns.ratio_name(fund)} is {half} that at "
        f"{amount(curve[0]['capital'])}."
    )
    return KeyFigure("Capacity", size if fund["capacity"] else f"over {size}", sentence, tone)
