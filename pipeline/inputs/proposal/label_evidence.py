"""The timing and the horizon that a file's own rows suggest, for a first draft of its study."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from panelgrove.inputs.data_file import BATCH_CELLS
from panelgrove.inputs.features import named_like_the_future
from panelgrove.inputs.label import read_label
from panelgrove.inputs.panel_source import open_panel
from panelgrove.panel.calendar import DEVELOPMENT
from panelgrove.panel.checks import unique_keys
from panelgrove.panel.timeline import build_timeline
from panelgrove.panel.timing import TimingSample, sampled
from panelgrove.panel.timing_check import move_limit, overlaps, strongest
from panelgrove.study import Study


@dataclass(frozen=True)
class LabelEvidence:
    """A timing and a horizon with their reasons. Each is None if the rows leave it open."""

    timing: str | None = None
    timing_reason: str = ""
    horizon: int | None = 1
    horizon_reason: str = ""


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
