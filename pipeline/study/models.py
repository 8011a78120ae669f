"""Which models a study fits, and to what."""

from typing import Literal

FitLabel = Literal["blend", "normal_scores", "winsorized", "demeaned"]
