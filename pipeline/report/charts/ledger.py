"""Charts that compare the features of a ledger."""

from datetime import date

import numpy as np
import polars as pl

from panelgrove.notes import CONFIRMED, STATUS, UNCONFIRMED
from panelgrove.report import svg
from panelgrove.report.charts.chart import Chart, blank
from panelgrove.report.findings.features import by_noise, ranks_only
from panelgrove.report.svg.axes import Categories, Numbers
from panelgrove.report.svg.plot import FULL, HALF, Plot
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import count, listed, number, p_value, some_of

NOT_SCORED = "No feature could be scored. Stopped features are left out."
RANKS_MARK = "\N{DAGGER}"
_COLOURS = {CONFIRMED: svg.BLUE, UNCONFIRMED: svg.ORANGE}
_BOUNDS = (-0.7, -0.4, -0.1, 0.1, 0.4, 0.7)
_WRITTEN_FROM = 0.3
"""Smaller correlations have a shade but no figure, so that the large ones stand out."""
_LEAST_WRITTEN_CELL = 26


def status_colour(note: str) -> str:
    return _COLOURS.get(note, svg.GREY)


def leading(ledger: pl.DataFrame, top: int) -> pl.DataFrame:
    """The features with the largest mean IC, either way. A stopped one is no discovery."""
    return _unstopped(ledger).sort(-pl.col("ic_mean").abs(), "feature").head(top)


def _unstopped(ledger: pl.DataFrame) -> pl.DataFrame:
    return ledger.drop_nulls("ic_mean").filter(pl.col("decision") != "STOP")


def feature_axis(ledger: pl.DataFrame) -> Categories:
    marked = set(ranks_only(ledger))
    return Categories.down(name + RANKS_MARK * (name in marked) for name in ledger["feature"])


def ranks_key(ledger: pl.DataFrame) -> str:
    """The sentence that explains the mark, if a row has it, with a space before it."""
    key = f" {RANKS_MARK} Ranks only: the spread in mean returns does not bear out the IC."
    return key * bool(ranks_only(ledger))


def ic_bars(plot: Plot, ledger: pl.DataFrame) -> None:
    """A bar of each row's mean IC, coloured by its note."""
    for slot, (feature, ic, p, note) in enumerate(
        ledger["feature", "ic_mean", "p_value", "note"].rows()
    ):
        tip = f"{feature}: IC {number(ic)}, {p_value(p)}"
        plot.bar(slot, ic, status_colour(note), tip=tip, label=STATUS[note])


def ranked_features(tables: TableSource, top: int = 20, width: int = HALF) -> Chart:
    """The leading features' mean ICs."""
    title, rows = "Features by the size of their mean IC", leading(tables["triage_ledger"], top)
    if rows.is_empty():
        return blank(title, NOT_SCORED, width)
    x = Numbers.over(rows["ic_mean"], rows["ci_low"], rows["ci_high"], title="Mean IC")
    plot = Plot(x, feature_axis(rows), width)
    ic_bars(plot, rows)
    for slot, (low, high) in enumerate(rows["ci_low", "ci_high"].rows()):
        plot.whisker(slot, low, high)
    plot.rule(x=0)
    values = (f"{name} {number(ic)}" for name, ic in rows.select("feature", "ic_mean").rows())
    ledger = tables["triage_ledger"]
    caption = (
        f"{some_of(rows.height, _unstopped(ledger).height, 'scored feature')}. "
        "A line is one feature's own interval; only the colour allows for the whole search."
    ) + by_noise(tables)
    caption += ranks_key(rows)
    if _unstopped(ledger).height < ledger["ic_mean"].count():
        caption += " Suspected leaks are left out."
    alt = (
        f"Bars of the mean IC of {count(rows.height, 'feature')}, of which "
        f"{rows['confirmed'].sum()} confirmed: {listed(values)}."
    )
    return Chart(title, caption, alt, plot.draw())


def earlier_windows(tables: TableSource, feature: str) -> list[tuple[date, date, float]]:
    """The first date, last date and mean IC of each window before the validation ones."""
    if "feature_history" not in tables:
        return []
    history = tables.of_feature("feature_history", feature)["start", "end", "ic_mean"].rows()
    start = min(tables.of_feature("feature_windows", feature)["val_start"], default=date.max)
    return [window for window in history if window[1] < start]


def window_strip(tables: TableSource, top: int = 20, width: int = HALF) -> Chart:
    """The leading features' IC in each window."""
    title = "Mean IC in each window"
    rows = leading(tables["triage_ledger"].drop_nulls("median_fold_ic"), top)
    if rows.is_empty():
        return blank(title, "No feature was scored in a validation window.", width)
    earlier = [earlier_windows(tables, feature) for feature in rows["feature"]]
    early_ics = [ic for windows in earlier for *_, ic in windows]
    x = Numbers.over(
        rows["worst_fold_ic"], rows["best_fold_ic"], early_ics, title="Mean IC in a window"
    )
    plot = Plot(x, feature_axis(rows), width)
    plot.rule(x=0)
    for slot, row in enumerate(rows.iter_rows(named=True)):
        windows = tables.of_feature("feature_windows", row["feature"])
        for label, colour, hollow, spans in (
            ("earlier", svg.SKY, True, earlier[slot]),
            ("validation", svg.GREY, False, windows["val_start", "val_end", "ic_mean"].rows()),
        ):
            tips = [f"{first} to {last}: {number(ic)}" for first, last, ic in spans]
            ics = [ic for *_, ic in spans]
            plot.dots(ics, [slot] * len(ics), colour, 3, hollow, tips, label)
        plot.line(
            [row["median_fold_ic"]] * 2, [slot - 0.35, slot + 0.35], svg.BLUE, 3, label="median"
        )
    plot.dots(rows["worst_fold_ic"], range(rows.height), svg.VERMILION, 4.5, True, label="worst")
    steady = rows.filter(sign_consistency=1)["feature"]
    caption = (
        f"The {count(rows.height, 'feature')} with the largest mean IC, of either sign. The median "
        "and the worst, which least favours the feature, are of the validation windows."
    ) + ranks_key(rows)
    alt = (
        f"A strip of window means for each of {count(rows.height, 'feature')}. "
        f"Those with the same sign in every validation window: {listed(steady)}."
    )
    return Chart(title, caption, alt, plot.draw())


def t_statistics(tables: TableSource, width: int = HALF) -> Chart:
    """Each feature's naive t against the one that decides."""
    title = "The naive t against the one that decides"
    rows = _unstopped(tables["triage_ledger"]).drop_nulls(["naive_t", "t"])
    if rows.is_empty():
        return blank(title, "No feature has a test.", width)
    x, y = (
        Numbers.over(rows["naive_t"], rows["t"], title=words)
        for words in ("t, were the periods independent", "t, allowing for dependence")
    )
    plot = Plot(x, y, width, 230)
    plot.line([x.start, x.stop], [x.start, x.stop], svg.GREY, 1, "4 3")
    for passes, label in ((False, "not a discovery"), (True, "passes false-discovery control")):
        part = rows.filter(fdr_sig=passes)
        tips = [f"{f}: {a:+.2f} and {b:+.2f}" for f, a, b in part["feature", "naive_t", "t"].rows()]
        colour = svg.BLUE if passes else svg.GREY
        plot.dots(part["naive_t"], part["t"], colour, 3.5, not passes, tips, label)
    shrunk = (rows["t"].abs() < rows["naive_t"].abs()).sum()
    caption = (
        "A point lies off the dashed line where the IC is correlated from period to period, or "
        "rests on the same firms throughout."
    )
    alt = (
        f"A scatter of {count(rows.height, 'feature')}. Dependence shrinks the t of {shrunk}, and "
        f"{rows['fdr_sig'].sum()} pass false-discovery control."
    )
    return Chart(title, caption, alt, plot.draw())


def correlated_pairs(tables: TableSource, top: int = 15, width: int = HALF) -> Chart:
    """The most correlated pairs of features."""
    title, every = "The most correlated pairs", tables["correlated_pairs"]
    if every.is_empty():
        return blank(title, "No two features are correlated enough to share a cluster.", width)
    kept = set(tables["triage_ledger"].filter("cluster_representative")["feature"])
    pairs = every.head(top).select("feature_a", "feature_b", "correlation").rows()
    short = svg.shorten_apart((name for pair in pairs for name in pair[:2]), 0.21 * width)
    labels = (" / ".join(short[name] + "*" * (name in kept) for name in pair[:2]) for pair in pairs)
    x = Numbers(-1 if any(pair[2] < 0 for pair in pairs) else 0, 1, "Mean rank correlation")
    plot, described = Plot(x, Categories.down(labels), width), []
    for slot, (a, b, value) in enumerate(pairs):
        described.append(f"{a} with {b} {value:+.2f}")
        plot.bar(slot, value, svg.BLUE if value > 0 else svg.ORANGE, tip=described[-1])
    plot.rule(x=0)
    caption = (
        f"{some_of(len(pairs), every.height, 'pair')} close enough to be near-duplicates. "
        "A star marks the feature that stands for its cluster."
    )
    return Chart(title, caption, f"Bars of correlations: {listed(described)}.", plot.draw())


def families(tables: TableSource, top: int = 20, width: int = HALF) -> Chart:
    """The strength of each family of features."""
    title, rows = "Strength by family", tables["family_strength"].head(top)
    if rows.is_empty():
        return blank(title, NOT_SCORED, width)
    x = Numbers.over(rows["mean_abs_ic"], title="Mean size of the members' IC").with_room(0.45)
    plot = Plot(x, Categories.down(rows["family"]), width)
    for slot, row in enumerate(rows.iter_rows(named=True)):
        colour = svg.BLUE if row["confirmed"] else svg.GREY
        plot.bar(slot, row["mean_abs_ic"], colour, tip=f"Largest IC: {row['strongest']}")
        plot.note(row["mean_abs_ic"], slot, f"{row['confirmed']} of {row['features']} confirmed")
    values = (f"{name} {size:.3f}" for name, size in rows["family", "mean_abs_ic"].rows())
    caption = "A description, not a test: members overlap, and even noise has a size above zero."
    if (hidden := tables["family_strength"].height - rows.height) > 0:
        caption += f" The weakest {hidden} are left out."
    return Chart(title, caption, f"Bars of mean absolute IC: {listed(values)}.", plot.draw())


def funnel(tables: TableSource, width: int = HALF) -> Chart:
    """How many features pass each step of the decision."""
    # On the page, a candidate is a feature that the study names as one.
    steps = (
        tables["funnel"].select(pl.col("step").replace("candidates", "tried"), "features").rows()
    )
    x = Numbers.over([n for _, n in steps], title="Features", whole=True).with_room(0.04)
    plot = Plot(x, Categories.down(step for step, _ in steps), width, 36 * len(steps) - 2)
    colours = {
        "confirmed or unconfirmed": svg.ORANGE,
        "confirmed": svg.BLUE,
        "distinct clusters": svg.BLUE,
    }
    for slot, (step, features) in enumerate(steps):
        plot.bar(slot, features, colours.get(step, svg.GREY))
        plot.note(features, slot, f"{features:,}", fill=svg.INK)
    caption = "Features left after each step. The last bar counts near-duplicates once."
    caption += by_noise(tables)
    for search in tables.rows("search_accounting"):
        if search.get("ranks_only"):
            caption += f" Ranks only: {search['ranks_only']} of the confirmed or unconfirmed."
    alt = f"A funnel: {listed((f'{n} {step}' for step, n in steps), len(steps))}."
    return Chart("From all features to the confirmed ones", caption, alt, plot.draw())


def spreads(tables: TableSource, top: int = 20, width: int = HALF) -> Chart:
    """The leading features' spreads."""
    title, every = (
        "Spreads: top group less bottom group",
        tables["tradability"].drop_nulls("annual_spread"),
    )
    if "triage_ledger" in tables:
        stopped = tables["triage_ledger"].filter(decision="STOP")
        every = every.join(stopped, on="feature", how="anti")
    rows = every.sort(-pl.col("annual_spread").abs(), "feature").head(top)
    if rows.is_empty():
        return blank(title, "No feature has both a top and a bottom group.", width)
    weighted = rows["annual_spread_vw"]
    x = Numbers.over(
        rows["annual_spread"], weighted, title="Return a year, before costs", percent=True
    )
    plot = Plot(x, Categories.down(rows["feature"]), width)
    for slot, row in enumerate(rows.iter_rows(named=True)):
        tip = f"{row['feature']}: {number(row['annual_spread'], '+.1%')} a year before costs"
        tip += f", {p_value(row['spread_p'])}"
        plot.bar(slot, row["annual_spread"], svg.SKY, tip=tip, label="equal-weighted")
    plot.rule(x=0)
    plot.dots(weighted, range(rows.height), svg.INK, 3.5, label="value-weighted")
    values = (f"{name} {spread:+.1%}" for name, spread in rows["feature", "annual_spread"].rows())
    caption = (
        f"{some_of(rows.height, every.height, 'spread')}, widest first, confirmed or not. Picking "
        "the widest flatters them: each card has the test, and the cost that would cancel it."
    )
    return Chart(title, caption, f"Bars of the annual spread: {listed(values)}.", plot.draw())


def correlation_matrix(tables: TableSource, top: int = 30, width: int = FULL) -> Chart:
    """The matrix of rank correlations between the leading features."""
    title, ledger = "Correlations between the features", tables["triage_ledger"]
    scored = leading(ledger, ledger.height)
    shown = scored.sort(~pl.col("confirmed"), maintain_order=True).head(top)
    if shown.height < 2:
        return blank(title, "Fewer than two features could be scored.", width)
    first_of_cluster = pl.col("index").min().over("cluster")
    names = shown.with_row_index().sort(first_of_cluster, "index")["feature"].to_list()
    place = {name: at for at, name in enumerate(names)}
    cells = tables["feature_correlations"].select(
        row=pl.col("feature_a").replace_strict(place, default=None),
        column=pl.col("feature_b").replace_strict(place, default=None),
        value="correlation",
    )
    cells = cells.drop_nulls().filter(pl.col("row") != pl.col("column"))
    rows, columns, values = (series.to_numpy() for series in cells)
    numbered = Categories.down(f"{name} ({at + 1})" for name, at in place.items())
    plot = Plot(Categories.across(range(1, len(names) + 1)), numbered, width)
    plot.shaded_cells(columns - 0.48, columns + 0.48, rows, values, np.array(_BOUNDS))
    if plot.width / len(names) >= _LEAST_WRITTEN_CELL:
        for row, column, value in cells.filter(pl.col("value").abs() >= _WRITTEN_FROM).rows():
            ink = svg.WHITE if abs(value) >= _BOUNDS[-1] else svg.INK
            plot.note(
                column, row, f"{value:.2f}".replace("0.", "."), "middle", fill=ink, font_size=11
            )
    caption = (
        f"{some_of(len(names), scored.height, 'scored feature')}, with each cluster together and "
        "the columns numbered as the rows are. A cell is the rank correlation within a date, "
        "averaged over dates. The table feature_correlations has every pair."
    )
    closest = cells.filter(pl.col("row") < pl.col("column")).sort(-pl.col("value").abs(), "row")
    pairs = (f"{names[a]} with {names[b]} {number(r, '+.2f')}" for a, b, r in closest.rows()[:3])
    return Chart(title, caption, f"A matrix. The closest pairs: {listed(pairs)}.", plot.draw())
