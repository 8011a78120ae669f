"""The errors that end a run with a message instead of a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A bad study, file or argument. The message gives the cause and the remedy."""


class UndeclaredSetting(InputError):
    """A stage read a setting that its fingerprint does not cover."""


class GuardError(RuntimeError):
    """A check found something that no input should be able to cause."""

    REMEDY = "Nothing was published. This is a fault in panelgrove: report it with the study file."


def suggestion(typed: str, known: Iterable[str], otherwise: str, cutoff: float = 0.6) -> str:
    """The remedy for an unknown name: the nearest known one, or `otherwise` if none is near."""
    nearest = get_close_matches(typed, known, n=1, cutoff=cutoff)
    return f"Did you mean '{nearest[0]}'?" if nearest else otherwise
