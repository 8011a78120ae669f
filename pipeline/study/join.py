"""Settings of the feature files that are joined to the panel."""

from panelgrove.study.files import FileSettings


class JoinSettings(FileSettings):
    """A further file of features."""
