"""What is said alike of a fund's return and of a paper portfolio's."""

from panelgrove.best import Row, annual_return, earns, sharpe_ratio
from panelgrove.report.findings.finding import KeyFigure, Tone
from panelgrove.report.fund_figures import held_nothing
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import count, model_name, model_subject, number, p_value

_BASES = {"net": "after costs", "gross": "before costs", "active": "over its benchmark after costs"}


def costs_of(row: Row) -> str:
    return _BASES[row["basis"]]


def is_fund(row: Row) -> bool:
    return "information_ratio" in row


def yearly(row: Row, form: str = "+.1%") -> str:
    """The tested return, and what kind of return it is."""
    return f"{number(annual_return(row), form)} a year {costs_of(row)}" + ", on paper" * (
        not is_fund(row)
    )


def owner(row: Row) -> str:
    """The model or its fund, to open a sentence."""
    return model_subject(row["model"]) + "'s fund" * is_fund(row)


def ratio_name(row: Row) -> str:
    return "information ratio" if row["basis"] == "active" else "Sharpe ratio"


def on_holdout(tables: TableSource, row: Row) -> Row | None:
    """The same fund's or portfolio's row of the holdout."""
    rows = tables.rows("holdout_fund_scores" if is_fund(row) else "holdout_portfolio_scores")
    return next((held for held in rows if held["model"] == row["model"]), None)


def too_short(best: Row, held: Row) -> bool:
    """Whether the holdout shows neither a return, nor less of one than validation did."""
    if not (earns(best) and held["matches_study"]) or earns(held) or held_nothing(held):
        return False
    return held["p_holm"] is None or held["annual_high"] >= annual_return(best)


def earning_headline(best: Row, held: Row | None) -> tuple[str, Tone]:
    earned = yearly(best, ".1%")
    later = annual_return(held) if held else None
    # Any change of a setting makes a holdout stale, which must not clear a loss from the headline.
    if held is None or later is None or earns(held) or (later > 0 and not held["matches_study"]):
        return f"{owner(best)} earns {earned}", "found"
    then = "held nothing" if held_nothing(held) else number(later, "+.1%")
    if not held["matches_study"]:
        went = f"{'returned ' * (not held_nothing(held))}{then} on the holdout"
        return f"{owner(best)} earns {earned}, but {went} before the study changed", "warning"
    headline = f"{owner(best)} earned {earned}, then {then} on the holdout"
    if too_short(best, held):
        return f"{headline}, which is too short to tell", "found" if later > 0 else "warning"
    return headline, "warning"


def of_search(headline: str, best: Row) -> str:
    """A headline says how many trials lie behind it."""
    return f"{headline} (allowing for {best['trials']} trials)" if "trials" in best else headline


def tested(row: Row, models: int) -> str:
    """The interval, which allows for one run's models but not for trials, and the p-value."""
    if row["p_holm"] is None:
        return "it could not be tested"
    low, high = (number(row[end], "+.1%") for end in ("annual_low", "annual_high"))
    interval = f"{row['confidence'] * 100:g}% interval {low} to {high}"
    adjusted = p_value(row["p_holm"]) + f", adjusted for {models} models" * (models > 1)
    if "trials" in row:
        adjusted = f"{p_value(row['p_search'])}, adjusted for {row['trials']} trials"
    excludes_zero = row["annual_low"] * row["annual_high"] >= 0
    if excludes_zero and row.get("p_search", row["p_holm"]) >= 1 - row["confidence"]:
        return f"taken alone, {interval}; but {adjusted}"
    return f"{interval}; {adjusted}"


def result(best: Row, scores: list[Row], costs: str, noun: str = "model") -> str:
    ratio, name = sharpe_ratio(best), ratio_name(best)
    which = f"The best of {count(len(scores), noun)} by {name}"
    if len(scores) == 1:
        which = f"The one {noun}"
    elif earns(best) and any((sharpe_ratio(row) or 0) > (ratio or 0) for row in scores):
        which = f"Of the {noun}s that earn beyond chance, the best by {name}"
    return (
        f"{which}, {model_name(best['model'])}, returns {number(annual_return(best), '+.1%')} a "
        f"year {costs} on validation periods ({tested(best, len(scores))})."
    ) + f" Its {name} is {number(ratio, '.2f')}." * (ratio is not None)


def worst_fall(row: Row) -> str:
    against = " against the benchmark" * (row["basis"] == "active")
    if not row["max_drawdown"]:
        return f"It lost money{against} in no period."
    return f"Its worst fall from a peak{against} was {number(row['max_drawdown'], '.1%')}."


def riskier(best: Row, scores: list[Row], when: str) -> list[str]:
    """Why a model whose line ends higher is not the best."""
    top = max(filter(earns, scores), key=lambda row: annual_return(row) or 0, default=best)
    if top["model"] == best["model"]:
        return []
    return [
        f"{owner(top)} returns more{when}, {number(annual_return(top), '+.1%')}, but with more "
        f"risk: its {ratio_name(top)} is {number(sharpe_ratio(top), '.2f')}."
    ]


def holdout_sentence(best: Row, held: Row, models: int) -> str:
    if (annual := annual_return(held)) is None:
        return "It could not be scored on the holdout."
    stale = ", under settings or data that have changed since" * (not held["matches_study"])
    if held_nothing(held):
        return f"On the holdout it held nothing{stale}."
    over = " over its benchmark" * (held["basis"] == "active")
    sentence = f"On the holdout it returned {number(annual, '+.1%')} a year{over} "
    sentence += f"({tested(held, models)}){stale}."
    if too_short(best, held):
        sentence += " The holdout is too short to tell zero from the validation figure."
    return sentence


def without_returns(row: Row) -> list[str]:
    """A position counts in every period for which it is held, so these are not the panel's rows."""
    if not row["missing_labels"]:
        return []
    return [
        f"In {count(row['missing_labels'], 'case')} a position had no return for the period, as "
        "when its firm had stopped trading, and earned zero."
    ]


def from_file(tables: TableSource, row: Row) -> list[str]:
    given = any(each["model"] == row["model"] for each in tables.rows("prediction_accounting"))
    return ["Its predictions came from a file, and may look ahead unseen."] * given


def return_figures(tables: TableSource, best: Row, models: int, tone: Tone) -> list[KeyFigure]:
    """The return and its Sharpe ratio, for the first screen."""
    label = "Over benchmark" if best["basis"] == "active" else f"{best['basis'].title()} return"
    test, name = tested(best, models), ratio_name(best)
    about = f"A year, for {model_name(best['model'])} ({test})."
    fall = worst_fall(best)
    if held_nothing(best):
        about, fall = f"{owner(best)} held nothing.", "It took no risk."
    about = " ".join([about, *from_file(tables, best)])
    label += " on paper" * (not is_fund(best))
    return [
        KeyFigure(label, number(annual_return(best), "+.1%"), about, tone),
        KeyFigure(name[0].upper() + name[1:], number(sharpe_ratio(best), ".2f"), fall, tone),
    ]
