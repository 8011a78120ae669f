"""Whether there are regimes, and whether they matter."""

from panelgrove.notes import CONFIRMED
from panelgrove.report.findings.finding import Finding, KeyFigure, Tone
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import count, listed, number, p_value

_UNTESTED = "Whether an IC differs by state was not tested"


def about_regimes(tables: TableSource) -> Finding:
    fits = tables["regime_diagnostics"]
    found, folds = int(fits["regimes_found"].sum()), count(fits.height, "fold")
    differ = "the market's calm and volatile states differ significantly in next-day volatility"
    sentences = [
        f"In {found} of {folds}, {differ}."
        if found
        else f"No regimes were found: in none of {folds} do {differ}."
    ]
    tone: Tone = "found"
    headline = "Regimes found"
    if "ic_by_regime" in tables:
        headline, tone, sentence = _regime_effects(tables)
        sentences.append(sentence)
    designs = [
        row
        for row in tables.rows("regime_design_summary")
        if row["design"] != "baseline" and row["difference_mean"] is not None
    ]
    if designs:
        better = sum(row["difference_mean"] < 0 for row in designs)
        sentences.append(
            f"In forecasting the market itself, {better or 'none'} of {len(designs)} ways of using "
            "the regime had a lower mean error than ignoring it"
            + (" (not tested)." if better else ".")
        )
    if 2 * found <= fits.height:
        headline, tone = "Regimes are in doubt" if found else "No regimes found", "nothing"
    untested = "ic_by_regime" not in tables or not tables["ic_by_regime"]["p_value"].count()
    value = "Untested" if untested else "Yes" if tone == "found" else "No sign"
    figure = KeyFigure("Regimes matter", value, f"{headline}.", tone)
    return Finding("Regimes", headline, tone, sentences, [figure])


def _regime_effects(tables: TableSource) -> tuple[str, Tone, str]:
    effects = tables["ic_by_regime"]
    tested, differing = (
        effects["p_value"].count(),
        effects.filter("fdr_sig").sort("p_value", "feature"),
    )
    if not tested:
        reasons = (row.get("note") for row in effects.iter_rows(named=True))
        reason = next(filter(None, reasons), "No test.")
        return "Too little to test", "nothing", reason.replace("No test", _UNTESTED)
    if differing.is_empty():
        sentence = f"No feature's IC differs between the states beyond chance ({tested} tested)."
        return "No IC is shown to differ by regime", "nothing", sentence
    features = (
        f"{row['feature']} ({number(row['ic_calm'])} calm, {number(row['ic_volatile'])} volatile; "
        f"{p_value(row['fdr_p'])})"
        for row in differing.iter_rows(named=True)
    )
    sentence = (
        f"The IC differs by state for {differing.height} of {tested}, after false-discovery "
        f"control: {listed(features, 3)}."
    )
    others = {row["feature"] for row in tables.rows("triage_ledger") if row["note"] != CONFIRMED}
    if doubtful := [name for name in differing["feature"] if name in others]:
        sentence += (
            f" Over all periods, {listed(doubtful, 3)} {'is' if len(doubtful) == 1 else 'are'} not "
            "significant, so this is a lead to test on new data."
        )
    if len(doubtful) == differing.height:
        return f"A lead only, for {count(len(doubtful), 'feature')}", "nothing", sentence
    return f"The IC of {count(differing.height, 'feature')} differs by regime", "found", sentence
