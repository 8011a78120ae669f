"""The errors that end a run with a message instead of a traceback."""


class InputError(ValueError):
    """A bad study, file or argument. The message gives the cause and the remedy."""


class GuardError(RuntimeError):
    """A check found something that no input should be able to cause."""

    REMEDY = "Nothing was published. This is a fault in panelgrove: report it with the study file."
