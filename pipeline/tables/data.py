"""The tables about the data: where its rows went, its firms, its signals and its folds."""

from panelgrove.tables.table import FOLD, ROW_KEYS, Table

LABELED_PANEL = (
    Table(
        "row_accounting",
        "What became of each of the panel's rows.",
        {
            "reason": "The part that the rows fell in, or why they were left out",
            "rows": "How many rows",
        },
        timing="summary",
        unsealed=lambda rows: rows.filter(rows["reason"].str.starts_with("development")),
    ),
    Table(
        "firms_per_period",
        "One row on the width of the panel.",
        {
            "periods": "The development periods",
            "thinnest, typical, widest": "The least, the median and the most firms in a period",
        },
        timing="summary",
    ),
    Table(
        "firm_exits",
        "How many firms leave the panel in each year.",
        {
            "year": "The calendar year",
            "firms, left": "The firms seen, and those that had their last label",
            "firm_years": "The time for which they were observed",
            "exit_rate": "`left` over `firm_years`",
        },
        timing="summary",
    ),
)

JOIN_ACCOUNTING = (
    Table(
        "join_accounting",
        "How much of each joined file was used.",
        {
            "file": "The file's place in `panel.join`, from 1",
            "columns": "The features that it gives",
            "reason": "What became of rows of the file, or of the panel",
            "rows": "How many rows",
        },
        timing="summary",
        unsealed=lambda rows: rows.drop("rows"),
    ),
)

SIGNALS = (
    Table(
        "signals",
        "The signals from daily prices, for each development row.",
        {**ROW_KEYS, "*": "Each signal, as a value and not as a rank"},
        timing="point_in_time",
    ),
    Table(
        "price_faults",
        "Each false or doubtful jump in the daily prices before the seal.",
        {
            "timestamp, symbol": "The day of the jump, and the firm",
            "kind": "`split`, `change of unit`, `bad tick`, `unexplained jump`, `reused ticker` "
            "or `long gap`",
            "action": "`mended` if the day's true return is known, `left out` if it is not, and "
            "`kept` if the jump may be real",
            "ratio": "The close over the one before it, as the file has them",
            "activity": "The lesser of the shares and the money traded, each over its median in "
            "the 21 bars before",
            "back_on": "The day on which the close was back at its old level, if it was",
        },
        timing="summary",
    ),
)

FOLDS = (
    Table(
        "folds",
        "The windows of each fold. Every bound is inclusive.",
        {
            **FOLD,
            "train_start, train_end, val_start, val_end": "The panel dates of its two windows",
            "fit_from, fit_to": "The training window's first and last decision times",
            "score_from, score_to": "The days of a daily series that belong to validation",
        },
        timing="summary",
        chart="fold_timeline",
    ),
)
