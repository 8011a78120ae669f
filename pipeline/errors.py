"""The error that a user can fix."""


class InputError(ValueError):
    """A bad study, file or argument. The message gives the cause and the remedy."""
