"""Settings of when and where a study runs. None of them changes a result."""

from pydantic import Field, field_validator

from panelgrove.study.files import TimeZone
from panelgrove.study.section import Section


class ScheduleSettings(Section):
    """When the UI reruns the study."""

    cron: str | None = Field(None, description="When to rerun, as five cron fields.")
    timezone: TimeZone = Field("UTC", description="The IANA time zone of `cron`.")
    watch: bool = Field(True, description="Rerun when an input file or the study changes.")
    settle_seconds: int = Field(
        30, ge=1, description="How long changed files must stay the same before a rerun."
    )

    @field_validator("cron")
    @classmethod
    def _five_fields(cls, cron: str | None) -> str | None:
        if cron is not None and len(cron.split()) != 5:
            raise ValueError(f"give five fields, such as '0 6 * * 1-5', not '{cron}'.")
        return cron


class ComputeSettings(Section):
    """The threads or the cluster that a run uses."""

    threads: int | None = Field(None, ge=1, le=1024, description="Local threads; unset, all cores.")
    scheduler: str | None = Field(None, description="Address of a `dask.distributed` scheduler.")
