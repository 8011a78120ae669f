"""What one study's assets, jobs and resources are called, so that two can stand together."""

from collections.abc import Sequence
from dataclasses import dataclass

import dagster as dg

from panelgrove.cache.stage import require_name


@dataclass(frozen=True)
class Names:
    prefix: tuple[str, ...] = ()

    @classmethod
    def under(cls, key_prefix: str | Sequence[str] | None) -> "Names":
        parts = key_prefix.split("/") if isinstance(key_prefix, str) else key_prefix or ()
        for part in parts:
            require_name(f"_{part}")
        return cls(tuple(parts))

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, asset])

    def of(self, name: str) -> str:
        """The name of a job, an op, a group, a schedule or a sensor."""
        return "_".join([*self.prefix, name])

    def resource(self, name: str) -> str:
        return f"panelgrove_{self.of(name)}"
