"""The errors that end a run with a message instead of a traceback."""

import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A bad study, file or argument. The message gives the cause and the remedy."""


class Unsettled(InputError):
    """A file that can be read in several ways. `guess` holds the likeliest settings, for `init`."""

    def __init__(self, message: str, **guess: object) -> None:
        super().__init__(message)
        self.guess = guess


class UndeclaredSetting(InputError):
    """A stage read a setting that its fingerprint does not cover."""


class GuardError(RuntimeError):
    """A check found something that no input should be able to cause."""

    REMEDY = "Nothing was published. This is a fault in panelgrove: report it with the study file."


@contextmanager
def refusing_exit() -> Iterator[None]:
    """Make `sys.exit` in a user's code an error. It would end the run, perhaps with status 0."""
    try:
        yield
    except SystemExit as ending:
        frames = traceback.extract_tb(ending.__traceback__)
        where = next(
            frame for frame in reversed(frames) if not frame.filename.startswith("<frozen")
        )
        raise InputError(
            f"{where.filename}, line {where.lineno}, called exit({ending.code!r}) before the work "
            "was done. Return or raise an exception there instead."
        ) from ending


def suggestion(typed: str, known: Iterable[str], otherwise: str, cutoff: float = 0.6) -> str:
    """The remedy for an unknown name: the nearest known one, or `otherwise` if none is near."""
    nearest = get_close_matches(typed, known, n=1, cutoff=cutoff)
    return f"Did you mean '{nearest[0]}'?" if nearest else otherwise


def cause(error: BaseException) -> str:
    """What other people's code raised, on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300].rstrip('.')}"


def first_line(error: BaseException) -> str:
    """The start of a library's message, without the query plan or the trace that may follow it."""
    return str(error).partition("\n")[0][:300]
