"""The tables about the holdout's state. Those of its scores follow from `Table.holdout`."""

from panelgrove.tables.table import DIGESTS, Table

_EVENT = {
    "kind, time, reason": "What happened, when and why",
    "seal": "The day on which the holdout then started",
    **DIGESTS,
}

HOLDOUT_STATUS = (
    Table(
        "holdout_status",
        "One row on the state of the holdout.",
        {
            "seal": "The day on which the holdout starts",
            "furthest_seal": "A later day if part of the holdout was once development data",
            "openings": "How often it has been opened",
        },
        preview=True,
    ),
    Table(
        "holdout_openings",
        "Each opening. It exists only once there has been one.",
        {
            "opening": "Its number",
            **_EVENT,
            "settings_run": "How many different sets of settings were run before it",
        },
        preview=True,
    ),
    Table("seal_advances", "Each move of a rolling seal.", _EVENT),
)
