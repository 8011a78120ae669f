"""One topic of the findings."""

from dataclasses import dataclass
from typing import Literal

Tone = Literal["found", "nothing", "warning"]


@dataclass(frozen=True)
class Finding:
    """A topic's headline and sentences. The tone colours its card on the page."""

    topic: str
    headline: str
    tone: Tone
    sentences: list[str]
