"""Which of several data files is the panel, which the label and which the market index."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from panelgrove.inputs.proposal.guessing import Guess

_VOLATILITY = re.compile(r"vix.*|vstoxx|volatility_index", re.IGNORECASE)
_INDEX_RETURN = re.compile(r"sprtrn|[ve]wret[dx]|mkt([-_]?rf)?|ret|returns?", re.IGNORECASE)
_ABOUT_RETURNS = re.compile(r"ret|price|close|label", re.IGNORECASE)


@dataclass(frozen=True)
class Files:
    """The data files by their role in the study. `others` have none."""

    panel: Guess
    label: Guess | None
    market: Guess | None
    others: list[Guess]


def assign_files(guesses: Sequence[Guess]) -> Files:
    """The label is in the narrowest file that has one. The first of the rest is the panel."""
    rest = list(guesses)

    def take(fitting: list[Guess]) -> Guess | None:
        if len(rest) < 2 or not fitting:
            return None
        return rest.pop([each is fitting[0] for each in rest].index(True))

    market = take([g for g in rest if g.row_per_date and g.numeric and not g.wide])
    long = sorted((g for g in reversed(rest) if g.label), key=lambda g: len(g.numeric))
    wide = sorted(
        (g for g in reversed(rest) if g.wide), key=lambda g: not _ABOUT_RETURNS.search(g.path.name)
    )
    widest = max(rest, key=lambda g: 1 if g.wide else len(g.numeric))
    # A file with both the most features and a label is a whole panel.
    apart = [g for g in long if g is not widest or len(g.numeric) <= 2 or len(rest) == 2]
    label = take([*apart, *wide])
    return Files(rest[0], label, market, rest[1:])


def market_columns(guess: Guess) -> tuple[str, str | None, bool]:
    """The index's column, the volatility index's if there is one, and whether it holds returns."""
    volatility = next(filter(_VOLATILITY.fullmatch, guess.numeric), None)
    levels = [c for c in guess.numeric if re.search("close|price|level|spindx", c, re.IGNORECASE)]
    returns = list(filter(_INDEX_RETURN.fullmatch, guess.numeric))
    rest = [column for column in guess.numeric if column != volatility]
    return [*levels, *returns, *rest, *guess.numeric][0], volatility, bool(returns and not levels)
