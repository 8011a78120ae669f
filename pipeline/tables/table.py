"""The declaration of a table, and the columns that many tables share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, Literal, get_args

from panelgrove.errors import InputError, suggestion

Timing = Literal["point_in_time", "realised", "training", "summary"]
ChartOf = str | Callable[[Any], Any]
"""The name of a built-in chart, or a function from a table's rows to a chart."""

OWN = "own_"
"""What the names of the tables that a user's model gives begin with."""

FOLD = {"fold": "The fold, from 0 for the oldest"}
MODEL = {"model": "The model's name"}
FEATURE = {"feature": "The feature's name"}
PERIODS = {"n_periods": "The periods that count"}
MEAN_TEST = {"t, p_value": "The two-sided mean test"}
ROW_KEYS = {
    "timestamp, symbol": "The panel's date and firm",
    "decision_time": "The day on which the row's features were known",
}
DIGESTS = {"settings_digest, data_digest": "Digests of the settings and the data at that time"}
OPENING = {
    "opening": "The number of the opening that scored it",
    **DIGESTS,
    "matches_study": "False if the settings or the data have changed since",
}
"""What every table of the holdout's scores gains."""


@dataclass(frozen=True)
class Table:
    """The declaration of a table that a stage publishes: its meaning, its timing and its chart.

    A change of its words or of its chart draws the report again, and refits no model.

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
            compares at the seal alone.
        traded: Columns of a `realised` table that are fixed once the orders of their date are
            filled, such as costs. The audit then compares them before that date's label is known.
        chart: One chart or several. Each is a function from the table to a `Chart` or a Matplotlib
            figure, such as `Lines` and `Bars` of `panelgrove.report`, or a built-in chart's name.
        holdout: Whether opening the holdout also makes this table, as `holdout_<name>`. Text gives
            that table another name.
        compared: Columns whose validation figures stand beside the holdout's. The table must have
            one row for each `model`.
        preview: Whether Dagster's UI shows its first rows. It shows the stage's first table if no
            other asks for that.
        unsealed: For a table that counts sealed rows too, a function that leaves those counts out.

    Example:
        >>> table = Table("hits", columns={"low, high": "The interval"}, holdout=True)
        >>> table.meaning("low"), table.in_holdout().name
        ('The interval', 'holdout_hits')
    """

    name: str
    description: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)
    _: KW_ONLY
    timing: Timing | None = None
    outcomes: str | Sequence[str] = ("label", "target*", "val_*", "validation_*")
    traded: tuple[str, ...] = ()
    chart: ChartOf | Sequence[ChartOf] | None = None
    holdout: bool | str = False
    compared: str | Sequence[str] = ()
    preview: bool = False
    unsealed: Callable[[Any], Any] | None = None

    def __post_init__(self) -> None:
        if self.timing not in (None, *(timings := get_args(Timing))):
            hint = suggestion(str(self.timing), timings, f"Use one of {', '.join(timings)}.")
            raise InputError(f"The table '{self.name}' has no timing {self.timing!r}. {hint}")
        if not isinstance(self.columns, Mapping):
            raise InputError(f"Give the columns of '{self.name}' as {{'name': 'its meaning'}}.")
        if not all(isinstance(chart, str) or callable(chart) for chart in self.charts):
            raise InputError(
                f"The chart of '{self.name}' must be a function of the table, such as "
                "Lines('timestamp', 'value'), or the name of a built-in chart."
            )

    @property
    def charts(self) -> tuple[ChartOf, ...]:
        return _several(self.chart)

    @property
    def validation_names(self) -> dict[str, str]:
        """What the holdout's table calls the validation figure of each column in `compared`."""
        return {name: f"validation_{name}" for name in _several(self.compared)}

    def meaning(self, column: str) -> str | None:
        """A column's meaning. Its own name counts before a pattern."""
        meanings = {name: words for key, words in self.columns.items() for name in listed(key)}
        patterns = (words for name, words in meanings.items() if fnmatchcase(column, name))
        return meanings.get(column) or next(patterns, None)

    def without_outcomes(self, columns: Iterable[str]) -> list[str]:
        patterns = _several(self.outcomes)
        return [name for name in columns if not any(fnmatchcase(name, each) for each in patterns)]

    def in_holdout(self) -> "Table":
        """The declaration of this table's counterpart in the holdout."""
        columns = {key: words for key, words in self.columns.items() if key != "fold"}
        if earlier := ", ".join(self.validation_names.values()):
            columns[earlier] = "The same figures over the validation windows"
        return replace(
            self,
            name=self.holdout if isinstance(self.holdout, str) else f"holdout_{self.name}",
            columns=columns | OPENING,
            timing="summary",
            chart=tuple(filter(callable, self.charts)),
            holdout=False,
            compared=(),
        )


def listed(key: str) -> list[str]:
    """The names and patterns in a key of `Table.columns`."""
    return [name.strip() for name in key.split(",")]


def _several(given: Any) -> tuple[Any, ...]:
    return tuple(given) if isinstance(given, list | tuple) else () if given is None else (given,)
