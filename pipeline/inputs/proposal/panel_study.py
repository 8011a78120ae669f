"""The study that `panelgrove init` writes for a panel, with the timing that its rows suggest."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from pydantic import ValidationError

from panelgrove.errors import InputError
from panelgrove.inputs.data_file import BATCH_CELLS
from panelgrove.inputs.label import read_label
from panelgrove.inputs.panel_source import open_panel
from panelgrove.inputs.proposal.file_roles import Files, assign_files
from panelgrove.inputs.proposal.guessing import Guess, market_columns
from panelgrove.inputs.proposal.writing import (
    FOLDS_COMMENT,
    HOLDOUT_SHARE,
    MOST_FOLDS,
    folds_and_holdout,
    name_line,
    relative_path,
    yaml_text,
)
from panelgrove.panel.calendar import DEVELOPMENT
from panelgrove.panel.checks import unique_keys
from panelgrove.panel.names import named_like_the_future
from panelgrove.panel.periods import Periods
from panelgrove.panel.timeline import build_timeline
from panelgrove.panel.timing import TimingSample, sampled
from panelgrove.panel.timing_check import move_limit, overlaps, strongest
from panelgrove.study import Study
from panelgrove.study.data import PERIODS_PER_YEAR
from panelgrove.study.files import FileSettings
from panelgrove.study.label import TIMINGS
from panelgrove.study.section import refusal

_TRAINING_YEARS = 10


@dataclass(frozen=True)
class LabelEvidence:
    """A timing and a horizon with their reasons. Each is None if the rows leave it open."""

    timing: str | None = None
    timing_reason: str = ""
    horizon: int | None = 1
    horizon_reason: str = ""


def propose_study(files: Sequence[Path], folder: Path, encoding: str | None = None) -> str:
    """A study of these data files, to be saved in `folder`.

    Its label has a timing only if the files' rows show one.
    """
    try:
        settings = FileSettings() if encoding is None else FileSettings(encoding=encoding)
    except ValidationError as error:
        raise refusal("--encoding is not valid", error) from error
    found = assign_files(files, settings)
    draft = yaml.safe_load(_study(found, folder, encoding, LabelEvidence("forward")))
    try:
        evidence = label_evidence(Study.model_validate(draft, context={"folder": folder.resolve()}))
    except (InputError, ValidationError):
        # The draft has a blank to fill in, or the file a fault that its first run will explain.
        evidence = LabelEvidence()
    return _study(found, folder, encoding, evidence)


def _study(files: Files, folder: Path, encoding: str | None, evidence: LabelEvidence) -> str:
    def source(path: Path) -> list[str]:
        encoded = [] if encoding is None else [f"  encoding: {yaml_text(encoding)}"]
        return [f"  path: {yaml_text(relative_path(path, folder))}", *encoded]

    panel, label, market = files.panel, files.label, files.market
    task = "choose" if evidence.timing is None else "above all"
    lines = [
        f"# Proposed from the data's columns. Check each line, and {task} label.timing.",
        name_line(panel.path),
        "",
        "panel:",
        *source(panel.path),
        *_panel(panel, own_label=label is None),
        *(
            f"  # {yaml_text(other.name)} is not used. panel.join adds a file's features."
            for other in files.others
        ),
        "",
        "label:",
        *([] if label is None else [*source(label.path), *_label_keys(label)]),
        *_label(label or panel, evidence, wide=label is not None and label.wide),
        "",
        "# A daily index series adds the regime stage.",
        *(
            ["# market: {path: market.csv, date: date, close: close, volatility_index: vix}"]
            if market is None
            else ["market:", *source(market.path), *_market(market)]
        ),
        "",
        *panel.liquidity,
        "",
    ]
    if files.factors is not None:
        lines += ["factors:", *source(files.factors), ""]
    if files.members is not None:
        lines += ["universe:", "  members:", *(f"  {line}" for line in source(files.members)), ""]
    return "\n".join([*lines, *_windows(panel, evidence.horizon or 1)]) + "\n"


def _label_keys(guess: Guess) -> list[str]:
    return [
        f"  date: {yaml_text(guess.date)}",
        "  layout: wide" if guess.wide else f"  entity: {yaml_text(guess.entity)}",
        "  # unmatched: allow  # If either file has keys that the other lacks.",
    ]


def _market(guess: Guess) -> list[str]:
    close, volatility, returns = market_columns(guess)
    return [
        f"  date: {yaml_text(guess.date)}",
        f"  close: {yaml_text(close)}",
        *["  returns: true  # Add `percent: true` if they are in percent."] * returns,
        *([] if volatility is None else [f"  volatility_index: {yaml_text(volatility)}"]),
    ]


def _comment(text: str) -> list[str]:
    return [f"  # {line}" for line in textwrap.wrap(text, 90)]


def _panel(guess: Guess, own_label: bool) -> list[str]:
    lines = [f"  date: {yaml_text(guess.date)}"]
    if guess.date_problem is not None:
        lines += _comment(guess.date_problem)
        lines += ["  date_format:"]
    absent = "  # No column seems to name the firm." if guess.entity is None else ""
    firms = ["  layout: wide  # A column for each firm. The label needs a file of its own."]
    lines += [
        *(
            [*firms, "  entity: firm"]
            if guess.wide
            else [f"  entity: {yaml_text(guess.entity)}{absent}"]
        ),
        f"  frequency: {guess.frequency or ''}  # One of {', '.join(PERIODS_PER_YEAR)}.",
    ]
    if guess.first_of_month:
        lines += [
            "  # Each date is the first of a month. With a market series, say whether a row's",
            "  # features are known at the start or the end of its period.",
            "  # known_at: end",
        ]
    optional = {"size": (guess.size, "market value"), "group": (guess.group, "sector")}
    for key, (column, meaning) in optional.items():
        setting = f"# {key}:" if column is None else f"{key}: {yaml_text(column)}"
        lines.append(f"  {setting}  # The {meaning} column, if there is one.")
    if guess.unread:
        lines += _comment(f"No features, as they do not hold numbers: {yaml_text(guess.unread)}")
    # Beside a label from another file, the panel's own return may still be a later one.
    exclude = [*guess.exclude, *([] if own_label or guess.label is None else [guess.label])]
    return [
        *lines,
        "  # Every other numeric column is a feature. Leave out identifiers and later returns.",
        f"  exclude: {yaml_text(exclude)}",
    ]


def _label(guess: Guess, evidence: LabelEvidence, wide: bool) -> list[str]:
    if wide:
        column = []
    elif guess.label is None:
        column = [
            "  column:  # No column is named like a return or a price. Name it here.",
            "  # path: returns.csv  # The label's file, if it is not the panel's.",
        ]
    else:
        column = [f"  column: {yaml_text(guess.label)}"]
    if guess.delisting is not None:
        # The setting is refused with a forward label, which the first draft always has.
        hidden = "" if evidence.timing == "same_period" else "# "
        column.append(f"  {hidden}delisting: {yaml_text(guess.delisting)}  # Compounded with it.")
    return [
        *column,
        "  # There is no default timing, since a wrong guess is a leak. The row dated t holds:",
        *(f"  #   {name}: {meaning}" for name, meaning in TIMINGS.items()),
        *_comment(evidence.timing_reason),
        f"  timing: {evidence.timing or ''}".rstrip(),
        *_comment(evidence.horizon_reason),
        f"  horizon: {evidence.horizon or ''}  # The periods over which the label is earned.",
    ]


def _windows(guess: Guess, horizon: int) -> list[str]:
    """Seal about the last tenth, and fit folds of a year's validation into the rest."""
    if guess.frequency is None:
        return [
            FOLDS_COMMENT,
            "folds: {count: 5, train: expanding, validation: 12}",
            "",
            "# The last periods, which nothing uses until `panelgrove holdout`.",
            "holdout: {last: 12}",
        ]
    periods = Periods.of(guess.frequency, guess.dates)
    numbers, year = periods.number(guess.dates), PERIODS_PER_YEAR[guess.frequency]
    span = int(numbers[-1] - numbers[0] + 1)
    sealed = max(2 * horizon, round(span * HOLDOUT_SHARE))
    # One horizon goes to the last label and one to the gap.
    usable = max(2, span - sealed - 2 * horizon)
    validation = max(1, min(max(year, 4), usable // 5))
    train = min(_TRAINING_YEARS * year, usable // 2)
    count = min(MOST_FOLDS, (usable - train) // validation)
    start = periods.first_day(numbers[-1:] - sealed + 1)[0]
    return folds_and_holdout(count, train, validation, start)


def label_evidence(study: Study) -> LabelEvidence:
    """Read the development rows of a study whose label is a column as it stands: `forward`."""
    source = open_panel(study)
    if study.panel.entity is None or unique_keys(source.keys, study.panel.path):
        return LabelEvidence()
    label = read_label(study, source=source)
    if unique_keys(label, study.label.path or study.panel.path):
        return LabelEvidence()
    rows = build_timeline(source.keys, label, study).rows.filter(part=DEVELOPMENT)
    if rows["label"].count() == 0:
        return LabelEvidence()
    sample = TimingSample(rows)
    previous = sample.autocorrelation(1)
    figure = f"A firm's value has a rank correlation of {previous.mean:+.2f} with its previous one"
    if previous.above(0.9) and (rows["label"] > 0).all():
        return LabelEvidence("price", f"{figure} and is always positive, as a price is.")
    horizon: int | None = sample.step
    reason = f"{figure}, so labels do not overlap." if previous.error < 0.05 else ""
    if overlaps(sample, study.label):
        horizon = sample.span()
        ending = f"over {horizon} periods" if horizon else "by a number of periods that is unclear"
        reason = f"{figure}, so labels overlap, {ending}."
    with TemporaryDirectory() as scratch:
        blocks = source.blocks(4 * BATCH_CELLS, Path(scratch))
        sample.read(sampled(block, sample.keys) for block in blocks)
    return LabelEvidence(*_timing(sample, study, horizon), horizon, reason)


def _timing(sample: TimingSample, study: Study, horizon: int | None) -> tuple[str | None, str]:
    steps = (horizon or 1) // sample.step
    own, following = (_moved(sample, study, lead, move_limit(None, steps)) for lead in (0, 1))
    named_forward = bool(named_like_the_future([study.label.column]))
    if own:
        seen = f"The column moves with {own[0]} in its own period"
        # One feature alone may be a leak beside a later return.
        agreed = len(own) > 1 or sample.size_growth(0).above(move_limit(None, steps))
        if agreed and horizon == 1 and not named_forward:
            return "same_period", f"{seen}, so it is that period's return."
        return None, f"{seen}. Either it is no later return, or that column holds the label."
    if not following:
        return None, "The data do not show when it is earned."
    seen = f"The column moves with {following[0]} in the next period and not in its own"
    if named_forward:
        return "forward", f"{seen}, and it is named like a later return."
    return None, f"{seen}, so it is forward or features_lagged. The data cannot tell which."


def _moved(sample: TimingSample, study: Study, lead: int, limit: float) -> list[str]:
    """What moves with the label, in words."""
    features = strongest(sample.rank_changes(lead), limit)
    moved = [f"the rank of {name!r} ({mean:+.2f})" for name, mean in features.items()]
    if (growth := sample.size_growth(lead)).above(limit):
        return [f"the growth of {study.panel.size!r} ({growth.mean:+.2f})", *moved]
    return moved
