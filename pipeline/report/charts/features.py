"""Charts of one feature, for its card, and of the few leading features side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.report import svg
from panelgrove.report.charts.chart import Chart, blank, chance_style
from panelgrove.report.charts.ledger import NOT_SCORED, earlier_windows, leading
from panelgrove.report.svg.axes import Categories, Dates, Numbers, positions
from panelgrove.report.svg.plot import FULL, HALF, ROW_HEIGHT, SMALL, Plot, panels
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import count, listed, number, p_value
from panelgrove.study.triage import TriageSettings

_CARD_HEIGHT = 130
_PICKED = " These features were picked for the size of their IC, which flatters them."
UNMEASURED = "Not measured for this feature."


def _leaders(tables: TableSource, most: int) -> list[str]:
    """The features with the largest IC: confirmed ones first, and then a family at a time."""
    if "triage_ledger" not in tables:
        return _leaders_without_ledger(tables["ic_timeseries"], most)
    ranked = leading(tables["triage_ledger"], tables["triage_ledger"].height)
    place = pl.int_range(pl.len()).over("family")
    return ranked.sort(~pl.col("confirmed"), place, maintain_order=True)["feature"][:most].to_list()


def _leaders_without_ledger(series: pl.DataFrame, most: int) -> list[str]:
    """The features with the largest IC that the default rules would not stop."""
    rules, size = TriageSettings(), pl.col("ic").mean().abs()
    kept = size <= rules.leak_ic
    if "n_rows" in series:
        kept &= pl.col("n_values").sum() >= rules.min_coverage * pl.col("n_rows").sum()
    means = series.group_by("feature").agg(size=size, kept=kept).filter("kept")
    return means.sort(-pl.col("size"), "feature")["feature"][:most].to_list()


def _chosen(tables: TableSource, features: Sequence[str] | None, most: int) -> list[str]:
    if features is None:
        return _leaders(tables, most)
    return [features] if isinstance(features, str) else list(features)


def require_known(tables: TableSource, features: Sequence[str] | str) -> None:
    """Refuse a name that is not a feature of these tables."""
    listings = ("triage_ledger", "candidate_tests")
    known = tables[next((name for name in listings if name in tables), "ic_timeseries")]["feature"]
    for feature in [features] if isinstance(features, str) else features:
        if feature not in known:
            names = listed(known.unique(maintain_order=True))
            raise InputError(f"There is no feature '{feature}'. Choose among {names}.")


def ic_series(
    tables: TableSource, features: Sequence[str] | None = None, width: int = 2 * SMALL
) -> Chart:
    """Each feature's IC over time."""
    title, names = "IC over time", _chosen(tables, features, 3)
    series = {n: tables.of_feature("ic_timeseries", n).sort("timestamp") for n in names}
    series = {name: rows for name, rows in series.items() if rows["ic"].count()}
    if not series:
        return blank(title, NOT_SCORED if features is None else UNMEASURED, width)
    x = Dates.over(*(rows["timestamp"] for rows in series.values()))
    plots, described = [], []
    for name, rows in series.items():
        heading, height = (name, 120) if len(series) > 1 else ("", 150)
        plot = Plot(x, Numbers.over(rows["ic"], title="IC"), width, height, heading, left=66)
        _draw_ic(plot, rows, tables.row_of("triage_ledger", name))
        described.append(f"{name}: {plot.remark}.")
        plots.append(plot)
    caption = (
        "The rank correlation with the label, period by period. The intervals are for the mean, "
        "not for a period."
    ) + _PICKED * (features is None)
    return Chart(title, caption, f"Lines of the IC. {' '.join(described)}", panels(plots))


def _draw_ic(plot: Plot, rows: pl.DataFrame, evidence: dict[str, Any]) -> None:
    days, ic = rows["timestamp"], rows["ic"]
    year = max(round(365.25 * (len(days) - 1) / (plot.x.stop - plot.x.start)), 2)
    mean = float(np.nanmean(positions(ic)))
    plot.line(days, ic, svg.GREY, 0.7, label="each period")
    plot.rule(y=0)
    words = [f"Mean {number(mean)} over {count(ic.count(), 'period')}"]
    if evidence.get("ci_low") is not None:
        low, high = evidence["ci_low"], evidence["ci_high"]
        plot.box(None, (low, high), svg.ORANGE, label="confidence interval", opacity=0.4)
        words.append(f"interval {number(low)} to {number(high)}")
    if evidence.get("bootstrap_low") is not None:
        low, high = evidence["bootstrap_low"], evidence["bootstrap_high"]
        for bound in (low, high):
            plot.rule(y=bound, colour=svg.INK, dash="4 4", width=0.8, label="bootstrap interval")
        words.append(f"bootstrap {number(low)} to {number(high)}")
    elif evidence.get("reason"):
        words.append(evidence["reason"].removesuffix("."))
    plot.remark = "; ".join(words)
    plot.rule(y=mean, colour=svg.VERMILION, label="mean")
    if len(days) > year:
        smooth = ic.rolling_mean(year, min_samples=(3 * year + 3) // 4)
        plot.line(days, smooth, svg.BLUE, 1.8, label="one-year average")


def group_shapes(
    tables: TableSource, features: Sequence[str] | None = None, width: int = FULL
) -> Chart:
    """The label in each quantile group of each feature."""
    title = "Label by group"
    shapes = {n: tables.of_feature("feature_shapes", n) for n in _chosen(tables, features, 6)}
    shapes = {name: rows for name, rows in shapes.items() if rows.height}
    if not shapes:
        return blank(title, NOT_SCORED if features is None else UNMEASURED, min(width, HALF))
    labels = [rows[c] for rows in shapes.values() for c in ("mean_label", "median_label")]
    y, columns = Numbers.over(*labels, percent=True), min(len(shapes), max(width // SMALL, 1))
    plots, described = [], []
    for name, rows in shapes.items():
        x = Categories.across(rows["group"], "Group, from the lowest values to the highest")
        plot = Plot(x, y, min(width // columns, HALF), _CARD_HEIGHT, name * (len(shapes) > 1))
        means = rows["mean_label"].to_list()
        for slot, mean in enumerate(means):
            plot.bar(slot, mean, svg.SKY, tip=number(mean, "+.2%"), label="mean")
        plot.rule(y=0)
        plot.line(range(rows.height), rows["median_label"], svg.INK, 1.2)
        plot.dots(range(rows.height), rows["median_label"], svg.INK, label="median firm")
        plots.append(plot)
        described.append(f"{name} goes from {means[0]:+.2%} to {means[-1]:+.2%}")
    caption = (
        "Over one horizon, with the firms grouped anew on each date. The IC tends to follow the "
        "median; a portfolio earns the mean."
    ) + _PICKED * (features is None)
    alt = f"Bars of the mean label, from the lowest group to the highest: {listed(described)}."
    return Chart(title, caption, alt, panels(plots, columns))


def feature_windows(tables: TableSource, feature: str, width: int = SMALL) -> Chart:
    """One feature's mean IC in each window."""
    title, rows = "IC by window", tables.of_feature("feature_windows", feature)
    earlier = earlier_windows(tables, feature)
    windows = earlier + rows["val_start", "val_end", "ic_mean"].rows()
    if not windows:
        return blank(title, UNMEASURED, width)
    x = Dates.over(pl.Series([windows[0][0], windows[-1][1]]))
    plot = Plot(x, Numbers.over([ic for *_, ic in windows]), width, _CARD_HEIGHT)
    overall = tables.row_of("triage_ledger", feature)["ic_mean"]
    agrees = [ic * overall > 0 for *_, ic in windows]
    for (first, last, ic), same in zip(windows, agrees, strict=True):
        colour, label = (svg.BLUE, "overall sign") if same else (svg.ORANGE, "other sign")
        if first == last:
            plot.line([first, first], [0, ic], colour, 2, label=label)
        else:
            plot.box((first, last), (0, ic), colour, f"{first} to {last}: {number(ic)}", label)
    plot.rule(y=0)
    caption = "The mean IC in each window."
    if earlier and rows.height:
        plot.rule(x=rows["val_start"][0], colour=svg.INK, dash="5 3")
        caption += " The validation windows follow the dashed line."
    alt = (
        f"{feature} has its overall sign in {sum(agrees[len(earlier) :])} of "
        f"{count(rows.height, 'validation window')}, and in {sum(agrees)} of all {len(windows)}."
    )
    return Chart(title, caption, alt, plot.draw())


def feature_spread(tables: TableSource, feature: str, width: int = SMALL) -> Chart:
    """One feature's spread over time."""
    title, rows = "Spread, summed over time", tables.of_feature("spread_timeseries", feature)
    # Labels of several periods overlap, so each date's portfolio holds a share of the money.
    horizon = tables.row_of("tradability", feature).get("horizon", 1)
    sums = {
        label: (rows[column].cum_sum() / horizon, colour, dash)
        for label, column, colour, dash in (
            ("equal-weighted", "spread", svg.BLUE, ""),
            ("value-weighted", "spread_vw", svg.ORANGE, "5 2"),
        )
        if rows[column].count()
    }
    if not sums:
        return blank(title, UNMEASURED, width)
    y = Numbers.over(*(total for total, *_ in sums.values()), percent=True)
    plot = Plot(Dates.over(rows["timestamp"]), y, width, _CARD_HEIGHT + 18)
    plot.rule(y=0)
    for label, (total, colour, dash) in sums.items():
        plot.line(rows["timestamp"], total, colour, dash=dash, label=label)
    ends = (f"{total.drop_nulls()[-1]:+.0%} {label}" for label, (total, *_) in sums.items())
    caption = "The top group's return less the bottom group's, before costs and not compounded."
    if horizon > 1:
        caption += f" Each date counts 1/{horizon}, as the labels overlap."
    return Chart(title, caption, f"The spread of {feature} sums to {listed(ends)}.", plot.draw())


def feature_decay(tables: TableSource, feature: str, width: int = SMALL) -> Chart:
    """One feature's IC against returns further ahead."""
    title, rows = "Decay of the IC", tables.of_feature("ic_decay", feature)
    if rows.is_empty():
        return blank(title, UNMEASURED, width)
    x = Categories.across(rows["lag"], "Periods ahead")
    plot = Plot(x, Numbers.over(rows["ic_mean"]), width, _CARD_HEIGHT)
    lags = rows["lag", "ic_mean", "p_value"].rows()
    for slot, (_, ic, p) in enumerate(lags):
        colour, label = chance_style(p)
        plot.bar(slot, ic, colour, tip=f"IC {number(ic)}, {p_value(p)}", label=label)
    plot.rule(y=0)
    ends = (f"{number(ic)} at lag {lag}" for lag, ic, _ in (lags[0], lags[-1]))
    caption = "The IC against the return of one later period."
    return Chart(title, caption, f"The IC of {feature} is {listed(ends)}.", plot.draw())


def feature_turnover(tables: TableSource, feature: str, width: int = SMALL) -> Chart:
    """One feature's turnover."""
    title, row = "Turnover", tables.row_of("tradability", feature)
    shares = {
        f"{leg}{words}": (share, colour)
        for kind, words, colour in (("", " group", svg.BLUE), ("_vw", ", by value", svg.ORANGE))
        for leg in ("top", "bottom")
        if (share := row.get(f"turnover_{leg}{kind}")) is not None
    }
    if not shares:
        return blank(title, UNMEASURED, width)
    x = Numbers(0, 1.15, "Share replaced at each rebalance", percent=True)
    plot = Plot(x, Categories.down(shares), width, 148)
    for slot, (share, colour) in enumerate(shares.values()):
        plot.bar(slot, share, colour, thickness=0.6)
        plot.note(share, slot, f"{share:.0%}", fill=svg.INK)
    values = "; ".join(f"{leg} {share:.0%}" for leg, (share, _) in shares.items())
    caption = "How much of each leg is replaced."
    return Chart(title, caption, f"Turnover of {feature}: {values}.", plot.draw())


def candidate_t(tables: TableSource, feature: str | None = None, width: int = HALF) -> Chart:
    """The t of a candidate alone and beside its controls. By default it is the first candidate."""
    title = "What is left beside the controls"
    if "candidate_tests" not in tables:
        return blank(title, "This study names no candidates.", width)
    feature = feature or next(iter(tables["candidate_tests"]["feature"]), "")
    own = tables.of_feature("candidate_tests", feature).drop_nulls("t")
    slopes = own.filter(test="fama_macbeth").with_columns(
        label=pl.concat_str(pl.lit("slope"), "case", "term", separator=" ", ignore_nulls=True)
    )
    alpha = own.filter(test="spanning").head(1).with_columns(label=pl.lit("spanning alpha"))
    rows = pl.concat([slopes, alpha.filter(term="(alpha)")])
    if rows.is_empty():
        return blank(title, "No test could be made.", width)
    x = Numbers.over(rows["t"], title="t")
    plot = Plot(x, Categories.down(rows["label"]), width, ROW_HEIGHT * rows.height)
    for slot, (t, p) in enumerate(rows.select("t", "p_value").iter_rows()):
        colour, label = chance_style(p)
        plot.bar(slot, t, colour, tip=f"t = {number(t, '+.2f')}, {p_value(p)}", label=label)
    plot.rule(x=0)
    ends = (f"{label} has t = {t:+.2f}" for label, t in rows[[0, -1]]["label", "t"].rows())
    caption = "A bar that shrinks beside a control shows what the candidate repeats."
    return Chart(title, caption, f"For {feature}, the {' and the '.join(ends)}.", plot.draw())
