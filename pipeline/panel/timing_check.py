"""The check `label_timing`, which refuses a timing or a horizon that the data contradict."""

from math import ceil, isfinite, sqrt

from panelgrove.panel.timing import MIRRORED, Correlation, TimingSample
from panelgrove.study import Study
from panelgrove.study.label import LabelSettings

_UNMOVED = 0.2
_NAMED = 5


def label_timing(sample: TimingSample, study: Study) -> str | None:
    """The label spans `label.horizon`, and nothing in its own row has moved with it."""
    problems = [_overlap(sample, study), _in_own_row(sample, study) or _late(sample, study)]
    if not any(problems):
        return None
    path = study.label.path or study.panel.path
    heading = f"{path}: the data contradict the timing of the label '{study.label.column}'."
    return "\n".join(filter(None, [heading, *problems]))


def can_tell_timing(sample: TimingSample, study: Study) -> bool:
    """Whether enough firms last through enough dates for `label_timing` to see a fault."""
    lag = ceil(study.label.horizon / sample.step)
    return isfinite(sample.autocorrelation(lag).mean) or any(
        isfinite(change.mean) for change in sample.rank_changes(0).values()
    )


def move_limit(given: float | None, horizon: int) -> float:
    """One period's move is a smaller part of a longer label, so the default limit falls."""
    return max(0.2, 0.4 / sqrt(horizon)) if given is None else given


def overlaps(sample: TimingSample, label: LabelSettings) -> Correlation | None:
    """The label's correlation with the one before its horizon, if they share returns."""
    lag = ceil(label.horizon / sample.step)
    found = sample.autocorrelation(lag)
    if not found.above(label.max_autocorrelation):
        return None
    # Lasting differences between firms correlate labels too, but a return still leaves on time. A
    # reversal can mimic that, so no longer span may fit better.
    fit, span = sample.ends_after(lag), (sample.span() or 0) // sample.step
    on_time = fit > MIRRORED and not (span > lag and sample.ends_after(span) > fit)
    return None if on_time else found


def strongest(found: dict[str, Correlation], limit: float) -> dict[str, float]:
    """The features beyond `limit` either way, the strongest first."""
    beyond = {name: each.mean for name, each in found.items() if each.beyond(limit)}
    return dict(sorted(beyond.items(), key=lambda item: -abs(item[1])))


def _overlap(sample: TimingSample, study: Study) -> str | None:
    label = study.label
    if (found := overlaps(sample, label)) is None:
        return None
    span = sample.span()
    known = span is not None and span > label.horizon and not label.from_later_rows
    remedy = f"Set label.horizon to the periods that it spans{f', likely {span}' * known}."
    if label.from_later_rows:
        remedy = (
            f"{label.timing} builds labels from single periods, so give such a column, or set "
            "label.timing: forward and label.horizon to the periods that this one spans."
        )
    return (
        f"A firm's label has a rank correlation of {found.mean:.2f} with its own, "
        f"{label.horizon} period{'s' * (label.horizon > 1)} earlier, so it spans more than "
        f"label.horizon: {label.horizon} and would reach into validation and the holdout. {remedy} "
        "If the correlation is real, raise label.max_autocorrelation."
    )


def _in_own_row(sample: TimingSample, study: Study) -> str | None:
    label = study.label
    steps = ceil(label.horizon / sample.step)
    moved = strongest(sample.rank_changes(0), move_limit(label.max_feature_correlation, steps))
    growth = sample.size_growth(0)
    grew = growth.above(move_limit(label.max_size_correlation, steps))
    if not (moved or grew):
        return None
    evidence, remedies, limits = [], [], []
    if moved:
        named = [f"'{name}' ({mean:+.2f})" for name, mean in list(moved.items())[:_NAMED]]
        more = f" and {len(moved) - _NAMED} more" * (len(moved) > _NAMED)
        evidence.append(f"the change in rank of {', '.join(named)}{more}")
        these = "these features hold" if len(moved) > 1 else "this feature holds"
        remedies.append(f"{these} the label: use panel.exclude")
        limits.append("label.max_feature_correlation")
    if grew:
        evidence.append(f"the growth of the size '{study.panel.size}' ({growth.mean:+.2f})")
        remedies.append("panel.size is from after the label began: lag it")
        limits.append("label.max_size_correlation")
    likely = (
        "Check label.timing, and that each row is dated when its features were known."
        if label.from_later_rows
        else "If the column is the return of the row's own period, set label.timing: same_period."
    )
    return (
        f"The label is rank-correlated with {' and with '.join(evidence)} since the previous "
        f"period, so its row already knows it. {likely} If the timing is right, "
        f"{'; and '.join(remedies)}. If the correlation is real, raise {' and '.join(limits)}."
    )


def _late(sample: TimingSample, study: Study) -> str | None:
    """A feature may skip a period, as momentum does. A whole panel with a return in it does not."""
    label = study.label
    if label.horizon > 1 or label.delay or sample.size_growth(1).above(_UNMOVED):
        return None
    copies = strongest(sample.levels(2), label.max_late_correlation)
    if not copies or strongest(sample.rank_changes(1), _UNMOVED):
        return None
    if len(strongest(sample.rank_changes(2), _UNMOVED)) < 2:
        return None
    name, mean = next(iter(copies.items()))
    likely = (
        "If the column is already the next period's return, set label.timing: forward; if the "
        "features are already lagged, features_lagged."
        if label.timing == "same_period"
        else "Check label.timing, and that the label was not shifted twice."
    )
    return (
        f"The label has a rank correlation of {mean:+.2f} with '{name}' two periods later, and "
        "moves no feature one period later. So it seems to be earned a period later than "
        f"label.timing: {label.timing} says. {likely} If every feature is lagged by a further "
        "period on purpose, set label.max_late_correlation: 1."
    )
