"""One topic of the findings."""

from dataclasses import dataclass
from typing import Literal

Tone = Literal["found", "nothing", "warning"]


@dataclass(frozen=True)
class Finding:
    topic: str
    headline: str
    tone: Tone
    sentences: list[str]
