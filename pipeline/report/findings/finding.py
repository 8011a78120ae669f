"""What a finding is, and how scores are read on validation periods and on the holdout."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from panelgrove.best import Row, wins
from panelgrove.report.table_source import TableSource

HELD_UP, WITHIN_CHANCE, FAILED, UNTESTED = "held up", "within chance", "failed", "not tested"


def outcome(size: float | None, p: float | None) -> str:
    """How something that should be positive went on the holdout."""
    if size is not None and size <= 0:
        return FAILED
    if size is None or p is None:
        return UNTESTED
    return HELD_UP if wins(size, p) else WITHIN_CHANCE


def fell_short(size: float, t: float | None, before: float | None) -> bool:
    """Whether a holdout's figure is not positive, or is two standard errors below validation's."""
    return size <= 0 or bool(t and before and size + 2 * size / t < before)


def model_scores(tables: TableSource, name: str = "model_scores") -> list[Row]:
    """The models' rows, filled in where a stored one has no baseline or adjusted p-value."""
    return [
        {
            "baseline": "ridge",
            "coverage": 1.0,
            "p_holm": row.get("p_value"),
            "ic_vs_baseline": row.get("ic_vs_ridge"),
            "vs_baseline_p_holm": row.get("vs_ridge_p"),
            **row,
        }
        for row in tables.rows(name)
    ]


def predicts(row: Row) -> bool:
    return wins(row["ic_mean"], row["p_holm"])


Tone = Literal["found", "nothing", "warning"]


@dataclass(frozen=True)
class KeyFigure:
    """A figure of the first screen and of the terminal, with its one sentence."""

    label: str
    value: str
    sentence: str
    tone: Tone = "nothing"


@dataclass(frozen=True)
class Finding:
    """A topic's headline and sentences. The tone colours its card on the page.

    Its `figures` join the row of the first screen. A warning without any is a notice above it.
    """

    topic: str
    headline: str
    tone: Tone
    sentences: list[str]
    figures: Sequence[KeyFigure] = ()
