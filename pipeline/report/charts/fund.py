"""Charts of the funds: their value, capacity, sources of return and risk."""

import math
from dataclasses import dataclass

import polars as pl

from panelgrove.best import Row, best_model
from panelgrove.errors import InputError
from panelgrove.report import svg
from panelgrove.report.charts.chart import Chart, blank
from panelgrove.report.charts.models import model_lines
from panelgrove.report.charts.portfolios import value_path, value_plot
from panelgrove.report.fund_figures import AT_RISK, held_nothing, per_year, periods_of
from panelgrove.report.svg.axes import Axis, Categories, Dates, Numbers
from panelgrove.report.svg.plot import HALF, Plot
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import amount, count, listed, model_name, number

_NO_FUND = "No fund has a return."
_NO_BOOK = "This fund held nothing."
_SIGNAL = "signal: "
_COSTS = ("spread", "impact", "borrow")


def _chosen(tables: TableSource, model: str | None) -> Row | None:
    """A model's row of `fund_scores`, by default the best one's, if it has a return."""
    funds = {row["model"]: row for row in tables["fund_scores"].iter_rows(named=True)}
    if model is not None and model not in funds:
        raise InputError(f"There is no fund of '{model}'. Choose one of {listed(funds)}.")
    row = funds[model] if model else best_model([*funds.values()], tables.rows("portfolio_scores"))
    return row if row and row["n_periods"] else None


def fund_value(tables: TableSource, width: int = HALF) -> Chart:
    """The compounded value of each model's fund, and of a long-only fund's benchmark."""
    title, returns = "The funds' value after costs", tables["fund_returns"].drop_nulls("net")
    if returns.is_empty():
        return blank(title, _NO_FUND, width)
    best = _chosen(tables, None) if "fund_scores" in tables else None
    leading = returns.filter(model=best["model"] if best else returns["model"][0])
    index = value_path(leading, "benchmark") if leading["benchmark"].count() else None
    plot, ends = value_plot(returns, "net", width, best["model"] if best else None, index)
    size = f", on capital of {amount(best['capital'])} in the data's currency" if best else ""
    caption = (
        f"Returns after spread, impact and borrowing{size}, compounded over validation periods. "
        "Each is predicted by a model fitted before it."
    )
    return Chart(title, caption, ends, plot.draw())


@dataclass(frozen=True)
class _Sizes(Axis):
    """Capital on a log scale, with a tick at each size that was run and has room for one."""

    sizes: tuple[float, ...] = ()

    def ticks(self, pixels: float, upright: bool) -> list[tuple[float, str]]:
        ticks: list[tuple[float, str]] = []
        for size in self.sizes:
            if (
                not ticks
                or (math.log(size) - ticks[-1][0]) / (self.stop - self.start) > 44 / pixels
            ):
                ticks.append((math.log(size), amount(size)))
        return ticks


def capacity_curve(tables: TableSource, width: int = HALF) -> Chart:
    """The Sharpe ratio of each fund's tested return against its capital."""
    title, every = "Capacity", tables["fund_capacity"]
    curves = every.drop_nulls("information_ratio").sort("capital")
    if curves.is_empty():
        return blank(title, "No fund has a Sharpe ratio at any size.", width)
    sizes = tuple(every["capital"].unique().sort())
    ends = math.log(sizes[0]) - 0.2, math.log(sizes[-1]) + 0.2
    relative = (curves["annual_active"] != curves["annual_net"]).any()
    ratio = "Information ratio" if relative else "Net Sharpe ratio"
    x = _Sizes(*ends, "Capital, in the data's currency", sizes)
    plot, described = Plot(x, Numbers.over(curves["information_ratio"], title=ratio), width), []
    plot.rule(y=0)
    for model, (colour, dash) in model_lines(every["model"]).items():
        if (rows := curves.filter(model=model)).is_empty():
            continue
        points = rows["capital"].log(), rows["information_ratio"]
        at = [
            f"{number(r, '.2f')} at {amount(c)}" for c, r in rows["capital", points[1].name].rows()
        ]
        plot.line(*points, colour, 2, dash, model)
        plot.dots(*points, colour, tips=[f"{model}: {each}" for each in at])
        described.append(f"{model} from {at[0]} to {at[-1]}")
    for fund in tables.rows("fund_scores")[:1]:
        plot.rule(x=math.log(fund["capital"]), dash="2 3", label="this study's capital")
    caption = (
        "Each fund is run again at each size, where it chooses other trades. Its capacity is the "
        "capital at which the ratio is half that of the smallest size."
    )
    return Chart(title, caption, f"The ratio goes, for {listed(described)}.", plot.draw())


def return_sources(
    tables: TableSource, model: str | None = None, top: int = 5, width: int = HALF
) -> Chart:
    """What each source adds to a fund's net return in a year. Lesser signals are pooled."""
    title = "Where the fund's return came from"
    if (fund := _chosen(tables, model)) is None or not fund["annual_gross"]:
        return blank(title, _NO_BOOK if fund and held_nothing(fund) else _NO_FUND, width)
    rows = tables["fund_attribution"].filter(model=fund["model"])
    means = rows.group_by("source", maintain_order=True).agg(pl.col("contribution").mean())
    scale = per_year(tables, fund)
    yearly = {source: mean * scale for source, mean in means.rows()}
    signals = sorted((s for s in yearly if s.startswith(_SIGNAL)), key=lambda s: -abs(yearly[s]))
    bars = {source: yearly[source] for source in ("market", "sectors", "styles", *signals[:top])}
    if rest := signals[top:]:
        bars[count(len(rest), "other signal")] = sum(yearly[source] for source in rest)
    bars |= {source: yearly[source] for source in ("selection", *_COSTS)}
    bars["net return"] = sum(yearly.values())
    x = Numbers.over(list(bars.values()), title="Return a year", percent=True).with_room(0.12)
    plot = Plot(x, Categories.down(bars), width)
    plot.rule(x=0)
    colours = dict.fromkeys(_COSTS, svg.ORANGE) | {"net return": svg.INK}
    shown = {source: format(part, "+z.1%") for source, part in bars.items()}
    for slot, (source, part) in enumerate(bars.items()):
        plot.bar(slot, part, colours.get(source, svg.BLUE), tip=f"{source}: {part:+z.2%}")
        plot.note(max(part, 0), slot, shown[source], fill=svg.INK)
    caption = (
        f"For {model_name(fund['model'])}. The bars add up to the last. Selection is what the "
        "market, sectors, styles and signals leave unexplained."
    )
    alt = "; ".join(f"{source} {part}" for source, part in shown.items())
    return Chart(title, caption, f"A year: {alt}.", plot.draw())


def risk_forecasts(tables: TableSource, model: str | None = None, width: int = HALF) -> Chart:
    """Each period's return, between twice the deviation that was forecast for it."""
    title = "Forecast and realised risk"
    if (fund := _chosen(tables, model)) is None:
        return blank(title, _NO_FUND, width)
    rows = periods_of(tables, fund).with_columns(
        realised=AT_RISK, bound=2 * pl.col("forecast_volatility")
    )
    if (held := rows.filter(pl.col("bound") > 0)).is_empty():
        return blank(
            title, _NO_BOOK if held_nothing(fund) else "This fund took no risk of its own.", width
        )
    what = "Gross, over the benchmark" if fund["basis"] == "active" else "Gross return"
    y = Numbers.over(rows["realised"], rows["bound"], -rows["bound"], title=what, percent=True)
    plot = Plot(Dates.over(rows["timestamp"]), y, width)
    plot.rule(y=0)
    for bound in (rows["bound"], -rows["bound"]):
        plot.line(rows["timestamp"], bound, svg.INK, 1.3, label="two forecast deviations")
    beyond = pl.col("realised").abs() > pl.col("bound")
    inside, outside = held.filter(~beyond), held.filter(beyond)
    plot.dots(inside["timestamp"], inside["realised"], svg.BLUE, 2.5, label="within them")
    plot.dots(outside["timestamp"], outside["realised"], svg.VERMILION, label="beyond them")
    alt = f"Of {count(held.height, 'return')}, {outside.height} fell beyond the lines."
    caption = f"For {model_name(fund['model'])}. {alt} With right forecasts, about 1 in 20 would."
    return Chart(title, caption, alt, plot.draw())
