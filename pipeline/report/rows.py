"""The rows of the page's tables that draw on several of the study's, or put words to them."""

from typing import Any

from panelgrove.best import Row, annual_return
from panelgrove.notes import STATUS
from panelgrove.report.findings.features import MEANINGS, verdicts
from panelgrove.report.findings.finding import model_scores, outcome
from panelgrove.report.findings.returns import too_short
from panelgrove.report.fund_figures import held_nothing, risk_test, showed_no_skill
from panelgrove.report.table_source import TableSource

_ORDER = [*MEANINGS, *STATUS.values()]
_GROSS = (
    *("annual_spread", "annual_spread_vw", "annual_spread_ex_small", "annual_alpha"),
    *("spread_t", "spread_vw_t", "spread_ex_small_t", "alpha_t"),
)
_ROW_REASONS = {
    "development_labelled": "development, with a label",
    "development_no_label_row": "development, with no row in the label file",
    "development_label_missing": "development, with a missing label",
    "straddles_seal": "straddling the seal",
    "holdout_labelled": "holdout, with a label",
    "holdout_unlabelled": "holdout, without a label",
    "after_holdout": "after the holdout",
}


def feature_rows(tables: TableSource) -> list[Row]:
    """The ledger's rows with their verdicts, and the returns of the side that the IC favours."""
    found = verdicts(tables)
    trading = {row["feature"]: row for row in tables.rows("tradability")}
    held = holdout_features(tables)
    alphas = _alphas(tables)
    rows = []
    for row in tables.rows("triage_ledger"):
        name, ic = row["feature"], row["ic_mean"]
        figures = {"verdict": found[name], "place": _ORDER.index(found[name])}
        # A stopped feature is no discovery, whatever it would earn.
        if row["decision"] != "STOP":
            figures |= as_bought(trading.get(name, {}) | alphas.get(name, {}), ic)
        # Among the rest, some would seem to hold up by chance.
        if row["decision"] == "PROCEED":
            figures["holdout"] = held.get(name, {}).get("outcome")
        rows.append(figures | row)
    return rows


def holdout_features(tables: TableSource) -> dict[str, Row]:
    """Each feature's row of the holdout, with its side, status and outcome in words."""
    return {
        row["feature"]: row
        | {
            "buys": side(row["direction"]),
            "status": STATUS[row["note"]] + ", ranks only" * bool(row.get("ranks_only")),
            "outcome": outcome(row["ic_mean"], row["p_value"]),
        }
        for row in tables.rows("holdout_features")
        if row["direction"] is not None
    }


def holdout_models(tables: TableSource) -> list[Row]:
    rows = model_scores(tables, "holdout_scores")
    return [row | {"outcome": outcome(row["ic_mean"], row["p_holm"])} for row in rows]


def holdout_returns(tables: TableSource, name: str) -> list[Row]:
    """The funds or paper portfolios on the holdout, each with its outcome."""
    validation = {row["model"]: row for row in tables.rows(name.removeprefix("holdout_"))}

    def went(row: Row) -> str:
        if held_nothing(row):
            return "held nothing"
        if row["model"] in validation and too_short(validation[row["model"]], row):
            return "too short to tell"
        return outcome(annual_return(row), row["p_holm"])

    return [row | {"outcome": went(row)} for row in tables.rows(name)]


def fund_rows(tables: TableSource) -> list[Row]:
    """Each fund's scores, with the test of its risk, and why it took no bets or has no test."""

    def note(row: Row) -> str | None:
        said = ["held nothing"] * held_nothing(row) + ["no skill shown"] * showed_no_skill(
            tables, row
        )
        return ": ".join(said) or row["unavailable"]

    return [
        row | {"forecasts": None, "note": note(row)} | risk_test(tables, row)
        for row in tables.rows("fund_scores")
    ]


def row_accounting(tables: TableSource) -> list[Row]:
    """Where the panel's rows went, in words, and their total."""
    counts = tables["row_accounting"]
    rows = [
        {"reason": _ROW_REASONS.get(why, why), "rows": n}
        for why, n in counts["reason", "rows"].rows()
    ]
    return [*rows, {"reason": "all rows", "rows": counts["rows"].sum()}]


def fault_counts(tables: TableSource) -> list[Row]:
    """The price faults of each kind and action. They are counted, as the report names no firm."""
    counts = tables["price_faults"].group_by("kind", "action").len("jumps")
    return counts.sort("kind", "action").to_dicts()


def side(direction: int) -> str:
    return "high" if direction > 0 else "low"


def _alphas(tables: TableSource) -> dict[str, Row]:
    return {
        row["feature"]: {"annual_alpha": row["annual_alpha"], "alpha_t": row["t"]}
        for row in tables.rows("factor_alphas")
        if (row["factors"], row["weights"]) == ("all", "equal")
    }


def as_bought(trading: Row, ic: float | None) -> Row:
    """A feature's figures, with its gross spreads and alpha turned to the side that is bought."""
    if not trading or ic is None:
        return {}
    direction = -1 if ic < 0 else 1
    signed = {key: direction * trading[key] for key in _GROSS if trading.get(key) is not None}
    return trading | signed | {"buys": side(direction)}


def portfolio_years(tables: TableSource, basis: str) -> dict[str, list[Any]]:
    """A row per year and a column per model. Columns are numbered, as a model may have any name."""
    years = tables["portfolio_years"]
    models = {model: n for n, model in enumerate(years["model"].unique(maintain_order=True))}
    rows: dict[int, dict[Any, Any]] = {}
    for row in years.sort("year").iter_rows(named=True):
        cells = rows.setdefault(row["year"], row | dict.fromkeys(models.values()))
        cells[models[row["model"]]] = row[basis]
    columns = [("year", "Year", ""), ("n_periods", "Periods", ",")]
    return {
        "rows": list(rows.values()),
        "columns": [*columns, *((n, model, "+.1%") for model, n in models.items())],
    }
