"""Settings of when and where a study runs. None of them changes a result."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, field_validator

from panelgrove.study.section import Section


class ScheduleSettings(Section):
    cron: str | None = Field(None, description="When to rerun, as five cron fields.")
    timezone: str = Field("UTC", description="The IANA time zone of `cron`.")
    watch: bool = Field(True, description="Rerun when an input file or the study changes.")
    settle_seconds: int = Field(
        30, ge=1, description="How long changed files must stay the same before a rerun."
    )

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, OSError) as error:
            raise ValueError(f"unknown time zone '{name}'. Use one like Europe/London.") from error
        return name


class ComputeSettings(Section):
    threads: int | None = Field(None, ge=1, le=1024, description="Local threads; unset, all cores.")
    scheduler: str | None = Field(None, description="Address of a `dask.distributed` scheduler.")
