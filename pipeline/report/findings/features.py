"""Which features were confirmed."""

import polars as pl

from panelgrove.notes import (
    CONFIRMED,
    LEAK,
    LOW_COVERAGE,
    TOO_FEW_PERIODS,
    UNCONFIRMED,
)
from panelgrove.report.findings.finding import Finding
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import (
    count,
    listed,
    number,
)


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
    if unconfirmed := ledger.filter(note=UNCONFIRMED)["feature"].to_list():
        steady = f"{count(len(unconfirmed), 'feature')} steady but not significant"
        sentences.append(f"Unconfirmed: {steady} ({listed(unconfirmed, 3)}).{by_noise(tables)}")
    if marked := ranks_only(ledger):
        sentences.append(
            f"Ranks only: {listed(marked)}. Each orders firms, but its spread in mean returns does "
            "not significantly agree with its IC."
        )
    if reversed_early := _reversed_before_validation(ledger):
        sentences.append(
            f"The same sign in every validation window, but not before: {listed(reversed_early)}."
        )
    reasons = {LOW_COVERAGE: "low coverage", TOO_FEW_PERIODS: "too few periods"}
    sentences += [
        f"Not measured, for {reason}: {listed(names)}."
        for note, reason in reasons.items()
        if (names := ledger.filter(note=note)["feature"].to_list())
    ]
    if moved := [r["feature"] for r in tables.rows("ledger_changes") if r["change"] == "decision"]:
        sentences.append(f"Since the previous ledger, the decision changed for {listed(moved)}.")
    if leaks.height:
        return Finding("Features", f"{count(leaks.height, 'suspected leak')}", "warning", sentences)
    headline = f"{confirmed.height or 'None'} of {ledger.height} confirmed"
    return Finding("Features", headline, "found" if confirmed.height else "nothing", sentences)


def ranks_only(ledger: pl.DataFrame) -> list[str]:
    """The features that are marked so. A ledger stored without the column has none."""
    return ledger.filter("ranks_only")["feature"].to_list() if "ranks_only" in ledger else []


def _reversed_before_validation(ledger: pl.DataFrame) -> list[str]:
    if "overall_sign_consistency" not in ledger:
        return []
    rows = ledger.filter(
        pl.col("overall_sign_consistency") < 1, decision="PROCEED", sign_consistency=1
    )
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
    distinct = f", in {count(clusters, 'distinct cluster')}" if clusters < confirmed.height else ""
    verb = "is" if confirmed.height == 1 else "are"
    return (
        f"Of {tried}, {confirmed.height} {verb} confirmed by false-discovery control{distinct}. "
        f"Strongest: {_with_ic(confirmed)}."
    )


def _with_ic(rows: pl.DataFrame) -> str:
    strongest = rows.sort(-pl.col("ic_mean").abs(), "feature")["feature", "ic_mean"].rows()[:3]
    return listed(f"{name} (IC {number(ic)})" for name, ic in strongest)
