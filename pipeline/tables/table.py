"""The declaration of a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, get_args

from panelgrove.errors import InputError, suggestion

Timing = Literal["point_in_time", "realised", "training", "summary"]

OPENING_COLUMNS = {
    "opening": "The number of the opening that scored it",
    "settings_digest": "A digest of the settings at that opening",
    "data_digest": "A digest of the data at that opening",
    "matches_study": "False if the settings or the data have changed since",
}


@dataclass(frozen=True)
class Table:
    """A table that a stage publishes: its meaning, its timing and its chart.

    Changing a declaration's words or its chart draws the report again, and computes no table.

    Args:
        name: The name of its file in `tables/`, and of the argument that receives it.
        description: What it holds, in a sentence.
        columns: The meaning of each column. One key may list several, as in `"low, high"`, and
            may hold a `*`, which stands for any text.
        timing: When a row could be known, which the audit tests.
            `point_in_time`: at its `decision_time`, or else its `timestamp`.
            `realised`: once the label of its date is known.
            `training`: at the end of its fold's training window.
            `summary`: only at the seal, since it looks back over validation windows.
            Unset, a dated table is `realised`, an undated one that a fold makes without its
            predictions is `training`, and any other is a `summary`.
        outcomes: Columns that say what happened after the row's time, which the audit therefore
            compares at the seal alone. Unset, `label`, `target*`, `val_*` and `validation_*`.
        chart: The name of a built-in chart, or a function from the table to a chart.
        holdout: Whether opening the holdout also makes this table, as `holdout_<name>`. Text gives
            that table another name.
        compared: Columns whose validation figures stand beside the holdout's, by `model`.
        preview: Whether Dagster's UI shows its first rows. It shows the stage's first table if no
            other asks for that.
        unsealed: For a table that counts sealed rows too, a function that leaves those counts out.

    Example:
        >>> table = Table("hit_rates", "How often each model is right.", holdout=True)
        >>> table.in_holdout().name
        'holdout_hit_rates'
    """

    name: str
    description: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)
    _: KW_ONLY
    timing: Timing | None = None
    outcomes: Sequence[str] | None = None
    chart: str | Callable[[Any], Any] | None = None
    holdout: bool | str = False
    compared: Sequence[str] = ()
    preview: bool = False
    unsealed: Callable[[Any], Any] | None = None

    def __post_init__(self) -> None:
        if self.timing not in (None, *(timings := get_args(Timing))):
            hint = suggestion(str(self.timing), timings, f"Use one of {', '.join(timings)}.")
            raise InputError(f"The table '{self.name}' has no timing {self.timing!r}. {hint}")

    def in_holdout(self) -> "Table":
        """The declaration of this table's counterpart in the holdout."""
        columns = {names: meaning for names, meaning in self.columns.items() if names != "fold"}
        if self.compared:
            earlier = ", ".join(f"validation_{name}" for name in self.compared)
            columns[earlier] = "The same figures over the validation windows"
        return replace(
            self,
            name=self.holdout if isinstance(self.holdout, str) else f"holdout_{self.name}",
            description=f"`{self.name}` in the holdout.",
            columns=columns | OPENING_COLUMNS,
            timing="summary",
            chart=None,
            holdout=False,
            compared=(),
        )
