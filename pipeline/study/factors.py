"""Settings of the file of factor returns."""

from panelgrove.study.files import FileSettings


class FactorSettings(FileSettings):
    """The `factors` section."""
