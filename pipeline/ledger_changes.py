"""How one ledger differs from another. It stands apart, since `evaluation` is slow to import."""

import polars as pl

_COMPARED = ("decision", "note", "ic_mean", "n_periods")


def ledger_changes(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """A row for each feature that was added or removed, or whose decision or evidence moved.

    Args:
        before: The earlier `triage_ledger`.
        after: The later one.
    """

    def side(ledger: pl.DataFrame, name: str) -> pl.DataFrame:
        return ledger.select("feature", pl.col(_COMPARED).name.suffix(f"_{name}"))

    def moved(*columns: str) -> pl.Expr:
        return pl.any_horizontal(
            pl.col(f"{c}_before").ne_missing(pl.col(f"{c}_after")) for c in columns
        )

    change = (
        pl.when(pl.col("decision_before").is_null())
        .then(pl.lit("added"))
        .when(pl.col("decision_after").is_null())
        .then(pl.lit("removed"))
        .when(moved("decision", "note"))
        .then(pl.lit("decision"))
        .when(moved("ic_mean", "n_periods"))
        .then(pl.lit("evidence"))
    )
    pairs = [f"{column}_{when}" for column in _COMPARED for when in ("before", "after")]
    return (
        side(before, "before")
        .join(side(after, "after"), on="feature", how="full", coalesce=True)
        .select("feature", change.alias("change"), *pairs)
        .drop_nulls("change")
        .sort(pl.col("change") == "evidence", "change", "feature")
    )
