"""Charts of the market's regimes, and of what they are good for."""

from datetime import date
from typing import Any

import polars as pl

from panelgrove.errors import InputError
from panelgrove.report import svg
from panelgrove.report.charts.chart import Chart, blank
from panelgrove.report.charts.features import UNMEASURED
from panelgrove.report.svg.axes import Categories, Dates, Numbers
from panelgrove.report.svg.plot import HALF, SMALL, Plot, panels
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import count, listed, number, p_value, some_of, spaced

_ERROR_AXIS = "Error against the baseline; left is better"
_GAP_LINES = {
    True: (svg.INK, 2.5, "", "differs"),
    False: (svg.GREY, 1, "", "could be chance"),
    None: (svg.GREY, 1, "2 3", "not tested"),
}
_RELATIVE_ERROR = "Root mean squared error, relative to the same estimator without the regime."


def state_name(state: int, states: int) -> str:
    return "calm" if state == 0 else "volatile" if state == states - 1 else f"state {state}"


def _state_colour(name: str) -> str:
    return {"calm": svg.BLUE, "volatile": svg.VERMILION}.get(name, svg.GREY)


def _n_states(tables: TableSource) -> int:
    name = next(
        (n for n in ("regime_states", "regime_errors") if n in tables), "regime_probabilities"
    )
    return max(2, 1 + max(tables[name]["state"], default=0))


def _one_model(table: pl.DataFrame, estimator: str | None, design: str) -> tuple[str, pl.DataFrame]:
    """A design's rows for one estimator, by default the last."""
    pairs = table.select("estimator", "design").unique(maintain_order=True).rows()
    estimator = estimator or (pairs[-1][0] if pairs else "")
    if pairs and (estimator, design) not in pairs:
        choices = listed(map(" with ".join, pairs), len(pairs))
        raise InputError(f"There is no '{estimator}' with '{design}'. Choose among {choices}.")
    return f"{spaced(estimator)}, {spaced(design)}", table.filter(
        estimator=estimator, design=design
    )


def regime_probability(
    tables: TableSource, fold: int | None = None, width: int = 2 * SMALL
) -> Chart:
    """Several folds' validation days end to end, or one fold's training and validation days."""
    title, days = "The market and its volatile state", tables["regime_probabilities"]
    fold = tables.only_fold("regime_probabilities") if fold is None else fold
    if fold is None:
        days = days.filter(part="validation").sort("timestamp")
        scope = "Validation days only, each filtered by its own fold's model from the past alone."
    else:
        days = tables.of_fold("regime_probabilities", fold)[1].sort("timestamp")
        title = f"Fold {fold}: the market and its volatile state"
        scope = "The fold's model was fitted on the days before the dashed line."
    if days.is_empty():
        return blank(title, "There are no validation days.", width)
    days = days.with_columns(volatile=pl.col("state") == _n_states(tables) - 1)
    x, plots = Dates.over(days["timestamp"]), []
    if "market_features" in tables:
        close = days.join(tables["market_features"], "timestamp", "left", maintain_order="left")
        close = close.drop_nulls("close")
        price = Plot(
            x, Numbers.over(close["close"], title="Close", zero=False), width, 170, left=68
        )
        for span in _volatile_spans(days):
            price.box(span, None, svg.VERMILION, label="volatile state", opacity=0.2)
        price.line(close["timestamp"], close["close"], svg.INK, 1.1, label="close")
        plots.append(price)
    chance = Plot(x, Numbers(0, 1, "Probability"), width, 90, left=plots[0].left if plots else 0)
    chance.rule(y=0.5, colour=svg.GREY, dash="4 3")
    chance.line(
        days["timestamp"],
        days["p_volatile"],
        svg.VERMILION,
        1.1,
        label="probability of the volatile state",
    )
    plots.append(chance)
    training = days.filter(part="train")["timestamp"]
    for plot in plots if len(training) else ():
        plot.rule(x=training[-1], colour=svg.INK, dash="5 3", label="training ends")
    alt = (
        f"From {days['timestamp'][0]} to {days['timestamp'][-1]} the market is in the volatile "
        f"state on {days['volatile'].sum():,} of {count(days.height, 'day')}, in "
        f"{count(len(_volatile_spans(days)), 'episode')}."
    )
    return Chart(title, scope, alt, panels(plots))


def _volatile_spans(days: pl.DataFrame) -> list[tuple[date, date]]:
    """Each episode, up to the next day that is shown if its fold has one."""
    day = pl.col("timestamp")
    return (
        days.with_columns(until=day.shift(-1).over("fold").fill_null(day))
        .group_by(pl.col("volatile").rle_id().alias("episode"), maintain_order=True)
        .agg(day.first(), pl.col("until").last(), pl.col("volatile").first())
        .filter("volatile")
        .select("timestamp", "until")
        .rows()
    )


def design_errors(tables: TableSource, width: int = HALF) -> Chart:
    """The error of each design of the market's forecasts."""
    title, scores = "Does the regime improve the market forecast?", tables["regime_designs"]
    baseline = scores.filter(design="baseline").select("fold", "estimator", baseline="rmse")
    changes = (
        scores.filter(pl.col("design") != "baseline")
        .join(baseline, on=["fold", "estimator"], maintain_order="left")
        .select("fold", "estimator", "design", change=pl.col("rmse") / pl.col("baseline") - 1)
        .filter(pl.col("change").is_finite())
    )
    if changes.is_empty():
        return blank(title, "No validation day has a target.", width)
    if (fold := tables.only_fold("regime_designs")) is not None:
        return _one_folds_design_errors(changes, fold, width)
    groups = changes.partition_by("estimator", "design", as_dict=True)
    x = Numbers.over(changes["change"], title=_ERROR_AXIS, percent=True)
    labels = [f"{spaced(estimator)}, {spaced(design)}" for estimator, design in groups]
    plot, described = Plot(x, Categories.down(labels), width, 40 * len(groups)), []
    plot.rule(x=0)
    for slot, rows in enumerate(groups.values()):
        tips = [f"Fold {fold}: {change:+.1%}" for fold, change in rows["fold", "change"].rows()]
        plot.dots(rows["change"], [slot] * rows.height, svg.GREY, 3.5, tips=tips, label="fold")
        plot.line([rows["change"].mean()] * 2, [slot - 0.3, slot + 0.3], svg.BLUE, 3, label="mean")
        described.append(f"{labels[slot]} in {(rows['change'] < 0).sum()} of {rows.height}")
    caption = f"{_RELATIVE_ERROR} The folds share training days, so this carries no test."
    alt = f"Folds in which each design beats the baseline: {'; '.join(described)}."
    return Chart(title, caption, alt, plot.draw())


def _one_folds_design_errors(changes: pl.DataFrame, fold: int, width: int) -> Chart:
    labels = [", ".join(map(spaced, pair)) for pair in changes["estimator", "design"].rows()]
    x = Numbers.over(changes["change"], title=_ERROR_AXIS, percent=True).with_room(0.22)
    plot, described = Plot(x, Categories.down(labels), width, 34 * len(labels)), []
    for slot, change in enumerate(changes["change"]):
        colour, label = (svg.BLUE, "better") if change < 0 else (svg.ORANGE, "no better")
        shown = number(change, "+.1%")
        plot.bar(slot, change, colour, tip=shown, label=f"{label} than the baseline")
        plot.note(max(change, 0), slot, shown, fill=svg.INK)
        described.append(f"{labels[slot]} {shown}")
    plot.rule(x=0)
    title = f"Fold {fold}: does the regime improve the market forecast?"
    alt = f"Bars of each design's error against the baseline's: {'; '.join(described)}."
    return Chart(title, f"{_RELATIVE_ERROR} One fold is weak evidence.", alt, plot.draw())


def forecast_errors(
    tables: TableSource,
    fold: int | None = None,
    estimator: str | None = None,
    design: str = "regime_as_feature",
    width: int = HALF,
) -> Chart:
    """The errors of one design's forecasts."""
    days, scope = tables["regime_forecasts"], "Every validation day"
    if fold is not None:
        days, scope = tables.of_fold("regime_forecasts", fold)[1], f"Fold {fold}"
    model, days = _one_model(days.drop_nulls("target"), estimator, design)
    title = "Forecast errors by state"
    if days.is_empty():
        return blank(title, "No validation day has a target.", width)
    days = days.with_columns(error=pl.col("forecast") - pl.col("target"))
    y = Numbers.over(days["error"], title="Error, in percent")
    plot, described = Plot(Dates.over(days["timestamp"]), y, width, 180), []
    plot.rule(y=0)
    for (state,), rows in sorted(days.partition_by("state", as_dict=True).items()):
        name = state_name(state, _n_states(tables))
        plot.dots(rows["timestamp"], rows["error"], _state_colour(name), 1.5, label=name)
        error, target = rows.select(
            (pl.col("error") ** 2).mean().sqrt(), pl.col("target").std(ddof=0)
        ).row(0)
        described.append(f"{name} {error:.2f} against {target:.2f} ({count(rows.height, 'day')})")
    errors = f"Typical error against the market's own standard deviation: {'; '.join(described)}."
    alt = f"A scatter of daily forecast errors. {errors}"
    return Chart(title, f"{scope}; {model}. {errors}", alt, plot.draw())


def importances(
    tables: TableSource,
    fold: int | None = None,
    estimator: str | None = None,
    design: str = "regime_as_feature",
    width: int = HALF,
) -> Chart:
    """The features that a design relies on."""
    fold, rows = tables.of_fold("regime_importances", fold)
    model, rows = _one_model(rows, estimator, design)
    title, rows = "What the market forecast used", rows.sort(-pl.col("importance"), "feature")
    if rows.is_empty():
        return blank(title, "The estimator reports no importances.", width)
    x = Numbers.over(rows["importance"], title="Share of importance", percent=True)
    plot, shares = (
        Plot(x, Categories.down(rows["feature"]), width),
        rows["feature", "importance"].rows(),
    )
    for slot, (name, share) in enumerate(shares):
        colour, label = (
            (svg.VERMILION, "regime") if name == "p_volatile" else (svg.SKY, "other inputs")
        )
        plot.bar(slot, share, colour, tip=f"{share:.1%}", label=label)
    caption = (
        f"Fold {fold}; {model}. It shows what the fit leaned on in training, not what forecasts."
    )
    alt = f"Bars of importance: {listed(f'{name} {share:.0%}' for name, share in shares)}."
    return Chart(title, caption, alt, plot.draw())


def ic_by_regime(tables: TableSource, top: int = 15, width: int = HALF) -> Chart:
    """The leading features' IC in each state."""
    title, every = (
        "IC in calm and in volatile markets",
        tables["ic_by_regime"].drop_nulls("difference"),
    )
    rows = every.sort("p_value", -pl.col("difference").abs(), "feature", nulls_last=True).head(top)
    if rows.is_empty():
        return blank(title, "The validation periods do not include both states.", width)
    x = Numbers.over(rows["ic_calm"], rows["ic_volatile"], title="Mean IC in validation periods")
    plot = Plot(x, Categories.down(rows["feature"]), width)
    plot.rule(x=0)
    tips = []
    for slot, row in enumerate(rows.iter_rows(named=True)):
        style = _GAP_LINES[None if row["p_value"] is None else row["fdr_sig"]]
        plot.line([row["ic_calm"], row["ic_volatile"]], [slot, slot], *style)
        tips.append(f"{row['feature']} {_by_state(row)}")
    plot.dots(rows["ic_calm"], range(rows.height), svg.BLUE, 4, tips=tips, label="calm")
    plot.dots(rows["ic_volatile"], range(rows.height), svg.VERMILION, 4, True, tips, "volatile")
    caption = some_of(rows.height, every.height, "gap")
    untested = [note for note in rows["note"] if note]
    if len(untested) == rows.height:
        caption += f", widest first. Noise leaves gaps too. {untested[0]}"
    else:
        caption += (
            ", clearest first. Noise leaves gaps too: only a heavy line passes false-discovery "
            "control."
        )
        caption += f" A dotted line has no test. {untested[0]}" if untested else ""
    alt = f"{every['fdr_sig'].sum()} of {every.height} features differ by state. {listed(tips, 3)}."
    return Chart(title, caption, alt, plot.draw())


def feature_regimes(tables: TableSource, feature: str, width: int = SMALL) -> Chart:
    """One feature's IC in each state."""
    title, row = "IC by regime", tables.row_of("ic_by_regime", feature)
    states = [c.removeprefix("ic_") for c in row if c.startswith("ic_") and row[c] is not None]
    if not states:
        return blank(title, UNMEASURED, width)
    x = Categories.across(
        (f"{spaced(state)} ({row[f'periods_{state}']})" for state in states),
        "State (validation periods)",
    )
    plot = Plot(x, Numbers.over([row[f"ic_{state}"] for state in states]), width, 148)
    for slot, state in enumerate(states):
        ic = row[f"ic_{state}"]
        plot.bar(slot, ic, _state_colour(state), tip=number(ic), thickness=0.5)
    plot.rule(y=0)
    verdict = "The gap is beyond chance" if row["fdr_sig"] else "The gap could be chance"
    caption = row["note"] or f"{verdict} ({p_value(row['fdr_p'])} after false-discovery control)."
    return Chart(title, caption, f"The IC of {feature} is {_by_state(row)}.", plot.draw())


def _by_state(row: dict[str, Any]) -> str:
    return f"{number(row['ic_calm'])} calm and {number(row['ic_volatile'])} volatile"
