"""What a report needs to say about the run behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Provenance:
    """The digests that reproduce a study, and the checks that it passed.

    Each check is its asset, its name, its description and how many times it ran. A report exists
    only if all of them passed.
    """

    settings_digest: str
    data_digest: str
    code_digest: str
    checks: Sequence[tuple[str, str, str, int]] = ()
    table_digests: Mapping[str, str] = field(default_factory=dict)
