"""One stage's work on one fold, or on the whole study."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from panelgrove.cache.entry import Entry
from panelgrove.errors import InputError
from panelgrove.panel.fold import Fold
from panelgrove.study import Study


@dataclass(frozen=True)
class Check:
    """An asset check. A result that fails a blocking one is never stored."""

    name: str
    description: str
    error: type[Exception] = InputError
    """What a failure raises, which says whether the input or the program is at fault."""
    blocking: bool = True
    """If false, a failure is a warning, which is stored with the result."""

    @property
    def warning_key(self) -> str:
        """Where a result's metadata holds this check's warning."""
        return f"warning of {self.name}"

    @property
    def idle_key(self) -> str:
        """Where that metadata says that the check had nothing to judge."""
        return f"outcome of {self.name}"


@dataclass
class Build:
    """All that a stage can reach, and so all that its fingerprint covers. A worker can get one."""

    settings: Study
    inputs: Mapping[str, Entry]
    """A per-fold input holds this build's fold, or every fold if this build has none."""
    draft: Entry
    scratch: Path
    fold: Fold | None
    files: list[Path]
    state: Any
    _whole_study: Study = field(repr=False)
    outcomes: dict[str, str | None] = field(default_factory=dict)

    def check(self, check: Check, problem: str | None, *, judged: bool = True) -> None:
        """Record a check's outcome. A blocking problem ends the build, and drops its draft.

        A check that had nothing to be `judged` is not reported, since it has not passed either.
        """
        self.outcomes[check.name] = problem
        if problem is None and not judged:
            self.show({check.idle_key: "nothing to judge"})
        if problem is not None:
            if check.blocking:
                raise check.error(problem)
            self.show({check.warning_key: problem})

    def show(self, metrics: Mapping[str, int | float | str | None]) -> None:
        """Add figures to the asset's metadata in the UI."""
        self.draft.metrics |= metrics

    def refuse_early(self, test: Callable[[Study], object]) -> None:
        """Let `test` raise over settings that only later stages read. Its result is dropped."""
        test(self._whole_study)
