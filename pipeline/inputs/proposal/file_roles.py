"""Which of the files given to `panelgrove init` is the panel, the label, the market and so on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from panelgrove.errors import InputError
from panelgrove.inputs.data_file import DataFile
from panelgrove.inputs.factors import named_like_factors, read_factors
from panelgrove.inputs.members import member_columns
from panelgrove.inputs.names import FIRMS
from panelgrove.inputs.proposal.guessing import HEADERS, Guess, guess_roles
from panelgrove.study.factors import FactorSettings
from panelgrove.study.files import FileSettings

_ABOUT_RETURNS = re.compile(r"ret|price|close|label", re.IGNORECASE)
_WIDEST_SIDE_FILE = 20


@dataclass(frozen=True)
class Files:
    """The data files by their role in the study. `others` have none."""

    panel: Guess
    label: Guess | None
    market: Guess | None
    others: list[Path]
    factors: Path | None
    members: Path | None


def assign_files(paths: Sequence[Path], settings: FileSettings) -> Files:
    """Each file's role. The label is in the narrowest that has one, and the panel comes first."""
    apart: dict[str | None, list[Path]] = {"factors": [], "members": [], None: []}
    for path in paths:
        apart[_side_role(path, settings)].append(path)
    if not apart[None]:
        apart = {"factors": [], "members": [], None: list(paths)}
    rest = [guess_roles(path, settings) for path in apart[None]]

    def take(fitting: list[Guess]) -> Guess | None:
        if len(rest) < 2 or not fitting:
            return None
        return rest.pop([each is fitting[0] for each in rest].index(True))

    series = [g for g in rest if g.row_per_date and g.numeric and not g.wide]
    # An index must be daily, so a slower series is of use only as factors.
    slower = [g for g in series if g.frequency not in ("daily", None)]
    market = take([g for g in series if g.frequency in ("daily", None)])
    unused = [taken.path for g in slower if (taken := take([g]))]
    factors = [*apart["factors"], *(path for path in unused if _reads_as_factors(path, settings))]
    long = sorted((g for g in reversed(rest) if g.label), key=lambda g: len(g.numeric))
    wide = sorted(
        (g for g in reversed(rest) if g.wide), key=lambda g: not _ABOUT_RETURNS.search(g.path.name)
    )
    widest = max(rest, key=lambda g: 1 if g.wide else len(g.numeric))
    # A file with both the most features and a label is a whole panel.
    alone = [g for g in long if g is not widest or len(g.numeric) <= 2 or len(rest) == 2]
    label, panel = take([*alone, *wide]), rest[0]
    if label is not None:
        panel, label = _on_shared_firms(panel, label, settings)
    sides = [next(iter(found), None) for found in (factors, apart["members"])]
    used = [guess.path for guess in (panel, label, market) if guess] + sides
    return Files(panel, label, market, [path for path in paths if path not in used], *sides)


def _side_role(path: Path, settings: FileSettings) -> str | None:
    """`factors` for a file with their names, and `members` for one of only firms and dates."""
    file = DataFile(path, settings, "panel", HEADERS)
    roles = member_columns(file, {})
    if "entity" not in roles:
        fits = len(file.columns) <= _WIDEST_SIDE_FILE and named_like_factors(file.columns)
        return "factors" if fits and _reads_as_factors(path, settings) else None
    if not {"date", "start"} & roles.keys() or len(file.columns) > _WIDEST_SIDE_FILE:
        return None
    known = {*roles.values(), *map(file.find, FIRMS)}
    further = [c for c in file.columns if c not in known and "name" not in c.casefold()]
    return None if (file.numeric(further) if "start" in roles else further) else "members"


def _reads_as_factors(path: Path, settings: FileSettings) -> bool:
    try:
        read_factors(FactorSettings(path=path, encoding=settings.encoding))
    except InputError:
        return False
    return True


def _on_shared_firms(panel: Guess, label: Guess, settings: FileSettings) -> tuple[Guess, Guess]:
    """Of several identifiers, take the pair by which the two files meet."""

    def choices(guess: Guess) -> dict[str | None, set[str]]:
        if guess.wide:
            return {None: {column.lstrip("0") for column in guess.numeric}}
        return dict(guess.identifiers.items())

    shares = {
        (one, other): len(ours & theirs) / max(1, len(ours))
        for one, ours in choices(panel).items()
        for other, theirs in choices(label).items()
    }
    good = (pair for pair, share in shares.items() if share >= 0.8 * max(shares.values()))
    first, second = (
        guess if firm in (None, guess.entity) else guess_roles(guess.path, settings, firm)
        for guess, firm in zip((panel, label), next(good, (None, None)), strict=True)
    )
    return first, second
