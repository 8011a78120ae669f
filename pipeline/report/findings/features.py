"""Which features predict and can be traded, and whether the candidates add anything."""

import polars as pl

from panelgrove.best import Row, wins
from panelgrove.notes import CONFIRMED, LEAK, LOW_COVERAGE, STATUS, TOO_FEW_PERIODS, UNCONFIRMED
from panelgrove.report.findings.finding import FAILED, HELD_UP, Finding, KeyFigure, Tone, outcome
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import basis_points, count, listed, number

SURVIVES = "survives"
RANKS_ONLY = "ranks only"
NOT_AFTER_COSTS = "not after costs"
NEEDS_SMALL_FIRMS = "needs small firms"

MEANINGS = {
    SURVIVES: "Its spread after costs is beyond chance, also without small firms where the panel "
    "gives sizes.",
    NEEDS_SMALL_FIRMS: "Its spread after costs is beyond chance, but not without small firms.",
    NOT_AFTER_COSTS: "Its spread after costs is a loss, or could be chance.",
    RANKS_ONLY: "Even before costs, its spread does not significantly agree with its IC.",
}
"""What may become of a confirmed feature, from the best to the worst."""
_CANDIDATES_NAMED = 3


def about_features(tables: TableSource) -> Finding:
    ledger = tables["triage_ledger"]
    confirmed, leaks = ledger.filter(note=CONFIRMED), ledger.filter(note=LEAK)
    sentences = []
    if leaks.height:
        sentences.append(
            f"Suspected label leak in {count(leaks.height, 'feature')}, now stopped: "
            f"{_with_ic(leaks)}. An IC that large is seldom a forecast: check label.timing."
        )
    sentences.append(_confirmed(ledger, confirmed))
    headline = f"{confirmed.height or 'None'} of {ledger.height} confirmed"
    tone: Tone = "found" if confirmed.height else "nothing"
    label, standing = "Features confirmed", confirmed["feature"].to_list()
    if standing and has_costs(tables):
        survivors, tone, traded = _traded(tables)
        headline, sentences = f"{headline}; {survivors}", sentences + traded
        label = "Features survive"
        standing = [name for name, verdict in verdicts(tables).items() if verdict == SURVIVES]
    named = standing or confirmed["feature"].to_list()
    held = {name: went for name, went in _tested_on_holdout(tables).items() if name in named}
    if failed := [name for name, went in held.items() if went == FAILED]:
        headline += f"; {listed(failed, 2)} then failed on the holdout"
        tone = "warning" if standing else tone
    elif held and HELD_UP not in held.values():
        headline += "; the sign held on the holdout, but within chance"
    sentences += _ranks_only(tables, confirmed)
    if reversed_early := _reversed_before_validation(confirmed):
        which = listed(reversed_early, 2)
        sentences.append(
            f"The same sign in every validation window, but not always before: {which}."
        )
    if unconfirmed := ledger.filter(note=UNCONFIRMED)["feature"].to_list():
        steady = f"{count(len(unconfirmed), 'feature')} steady but not significant"
        sentences.append(f"Unconfirmed: {steady} ({listed(unconfirmed, 3)}).{by_noise(tables)}")
    reasons = {LOW_COVERAGE: "low coverage", TOO_FEW_PERIODS: "too few periods with enough firms"}
    sentences += [
        f"Not measured, for {reason}: {listed(names)}."
        for note, reason in reasons.items()
        if (names := ledger.filter(note=note)["feature"].to_list())
    ]
    if moved := [r["feature"] for r in tables.rows("ledger_changes") if r["change"] == "decision"]:
        sentences.append(f"Since the previous ledger, the decision changed for {listed(moved)}.")
    if leaks.height:
        headline, tone = count(leaks.height, "suspected leak"), "warning"
    about = sentences[0] if leaks.height or confirmed.is_empty() else f"{headline}."
    figure = KeyFigure(label, f"{len(standing)} of {ledger.height}", about, tone)
    return Finding("Features", headline, tone, sentences, [figure])


def _costs(tables: TableSource) -> str:
    """Where costs vary by firm, each feature pays a mean of its own."""
    rows = tables.rows("tradability")
    paid = sorted(row["cost"] for row in rows if row["cost"] is not None) or [None]
    low, high = basis_points(paid[0]), basis_points(paid[-1])
    words = f"costs of {low} a trade"
    if paid[0] != paid[-1]:
        words = f"costs that average {low if low == high else f'{low} to {high}'} a trade"
    return words + " (with borrowing fees on top)" * any(row.get("borrow") for row in rows)


def _traded(tables: TableSource) -> tuple[str, Tone, list[str]]:
    """The end of the headline, and what costs and small firms leave of the confirmed features."""
    found, sized = verdicts(tables), has_sizes(tables)

    def having(verdict: str) -> list[str]:
        return [feature for feature, its in found.items() if its == verdict]

    hurdles = " and the loss of small firms" * sized
    net = "annual_net_spread" + "_ex_small" * sized
    earned = {name: tables.row_of("tradability", name)[net] for name in having(SURVIVES)}
    best = sorted(earned, key=lambda name: -earned[name])
    held = _tested_on_holdout(tables)

    def figures(name: str) -> str:
        went = f"; IC on the holdout: {held[name]}" if name in held else ""
        return f"{name} ({number(earned[name], '+.1%')} net a year{went})"

    sentences = [f"Surviving {_costs(tables)}{hurdles}: {listed(map(figures, best), 5)}."]
    if best and sized:
        sentences[0] += " Returns are without small firms."
    sentences += [
        f"{words}: {listed(names, 3)}."
        for verdict, words in (
            (NEEDS_SMALL_FIRMS, "Beyond chance after costs, but only with small firms"),
            (NOT_AFTER_COSTS, "Not beyond chance after costs"),
        )
        if (names := having(verdict))
    ]
    if not sized:
        sentences.append("The study gives no sizes, so what small firms contribute is unknown.")
    verb = "survive" if len(best) > 1 else "survives"
    return f"{len(best) or 'none'} {verb} costs{hurdles}", "found" if best else "nothing", sentences


def _tested_on_holdout(tables: TableSource) -> dict[str, str]:
    """How each feature's IC went, if it was tested there under the study as it is now."""
    return {
        row["feature"]: outcome(row["ic_mean"], row["p_value"])
        for row in tables.rows("holdout_features")
        if row["matches_study"] and row["p_value"] is not None
    }


def _ranks_only(tables: TableSource, confirmed: pl.DataFrame) -> list[str]:
    if not (marked := ranks_only(confirmed)):
        return []
    sentence = (
        f"Ranks only: {listed(marked, 3)}. {'Each' if len(marked) > 1 else 'It'} orders firms, "
        "but the end that its IC favours does not earn significantly more than the other"
    )
    ics = dict(confirmed["feature", "ic_mean"].rows())
    spreads = {name: tables.row_of("tradability", name).get("spread") or 0 for name in marked}
    if losing := sum(ics[name] * spread < 0 for name, spread in spreads.items()):
        sentence += ", and" + f" for {losing} of them" * (len(marked) > 1) + " it earns less"
    return [sentence + "."]


def ranks_only(ledger: pl.DataFrame) -> list[str]:
    """The features that are marked so. A ledger stored without the column has none."""
    return ledger.filter("ranks_only")["feature"].to_list() if "ranks_only" in ledger else []


def _reversed_before_validation(ledger: pl.DataFrame) -> list[str]:
    if "overall_sign_consistency" not in ledger:
        return []
    rows = ledger.filter(pl.col("overall_sign_consistency") < 1, sign_consistency=1)
    shares = rows["feature", "overall_sign_consistency"].rows()
    return [f"{feature} ({share:.0%} of all windows)" for feature, share in shares]


def by_noise(tables: TableSource) -> str:
    """The sentence that goes wherever unconfirmed features are shown, with a space before it."""
    return "".join(
        f" Noise alone would pass about {row['unconfirmed_by_noise']:.1f} as unconfirmed."
        for row in tables.rows("search_accounting")
        if row["unconfirmed"]
    )


def _confirmed(ledger: pl.DataFrame, confirmed: pl.DataFrame) -> str:
    tried = f"{count(ledger.height, 'feature')} tried"
    if not ledger["ic_mean"].count():
        return f"Nothing could be measured: of {tried}, none has enough data to be scored."
    if "p_value" in ledger and not ledger["p_value"].count():
        return f"Nothing could be tested: of {tried}, each has a constant IC or too few horizons."
    if confirmed.is_empty():
        return f"Nothing was found: of {tried}, none is confirmed by false-discovery control."
    clusters = confirmed["cluster"].n_unique()
    distinct = f", or {clusters} if near-duplicates count once" * (clusters < confirmed.height)
    verb = "is" if confirmed.height == 1 else "are"
    return (
        f"Of {tried}, {confirmed.height} {verb} confirmed by false-discovery control{distinct}. "
        f"Largest IC, of either sign: {_with_ic(confirmed)}."
    )


def _with_ic(rows: pl.DataFrame) -> str:
    largest = rows.sort(-pl.col("ic_mean").abs(), "feature")["feature", "ic_mean"].rows()[:3]
    return listed(f"{name} (IC {number(ic)})" for name, ic in largest)


def verdicts(tables: TableSource) -> dict[str, str]:
    """Each feature's verdict, in the ledger's order."""
    trading = {row["feature"]: row for row in tables.rows("tradability")}
    sized = has_sizes(tables)
    return {
        row["feature"]: _verdict(row, trading.get(row["feature"], {}), sized)
        for row in tables.rows("triage_ledger")
    }


def has_costs(tables: TableSource) -> bool:
    return _measured(tables, "net_spread")


def has_sizes(tables: TableSource) -> bool:
    return _measured(tables, "spread_ex_small")


def _measured(tables: TableSource, column: str) -> bool:
    if "tradability" not in tables or column not in tables["tradability"]:
        return False
    return tables["tradability"][column].count() > 0


def _verdict(row: Row, trading: Row, sized: bool) -> str:
    if row["note"] != CONFIRMED:
        return STATUS[row["note"]]
    if row.get("ranks_only"):
        return RANKS_ONLY
    if trading.get("net_spread") is None:
        return STATUS[CONFIRMED]
    if not wins(trading["net_spread"], trading["net_spread_p"]):
        return NOT_AFTER_COSTS
    if sized and not wins(trading["net_spread_ex_small"], trading["net_spread_ex_small_p"]):
        return NEEDS_SMALL_FIRMS
    return SURVIVES


def about_candidates(tables: TableSource) -> Finding:
    rows = sorted(tables.rows("candidate_verdicts"), key=lambda row: not row["adds"])
    adding = [row["feature"] for row in rows if row["adds"]]
    sentences = [row["verdict"] for row in rows[:_CANDIDATES_NAMED]]
    if len(rows) > _CANDIDATES_NAMED:
        sentences.append(f"Of {count(len(rows), 'candidate')}, these add: {listed(adding)}.")
    headline = "No candidate is shown to add anything"
    if adding:
        verb = "adds" if len(adding) == 1 else "add"
        headline = f"{len(adding)} of {count(len(rows), 'candidate')} {verb} something"
    tone: Tone = "found" if adding else "nothing"
    about = f"Shown to add: {listed(adding, 2)}." if adding else f"{headline}."
    figure = KeyFigure("Candidates", f"{len(adding)} of {len(rows)}", about, tone)
    return Finding("Candidates", headline, tone, sentences, [figure])
