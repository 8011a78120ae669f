"""Charts of the models' portfolios: their value, and how costs wear them down."""

import polars as pl

from panelgrove.numerics.arithmetic import compounded
from panelgrove.report import svg
from panelgrove.report.charts.chart import Chart, blank
from panelgrove.report.charts.models import model_lines
from panelgrove.report.svg.axes import Dates, Numbers
from panelgrove.report.svg.plot import FULL, HALF, Plot
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import basis_points, listed, number

_HEIGHT = 230


def net_value(tables: TableSource, width: int = HALF) -> Chart:
    """The compounded value of each model's portfolio."""
    returns = tables["portfolio_returns"]
    basis = "net" if returns["net"].count() else "gross"
    title = f"The paper portfolios' value {'after' if basis == 'net' else 'before'} costs"
    if not returns[basis].count():
        return blank(title, "No portfolio has a return.", width)
    plot, ends = value_plot(returns, basis, width)
    caption = (
        "One unit long and one short, compounded over validation periods. Each period is predicted "
        "by a model fitted before it."
    )
    return Chart(title, caption, ends, plot.draw())


def compared_values(returns: pl.DataFrame, width: int = FULL) -> Chart:
    """The compounded `value` of the best model of each of two studies."""
    # The first line is the thicker, so that it still shows where the second covers it.
    plot, ends = value_plot(returns, "value", width, returns["model"][0])
    caption = "The tested return, compounded over each study's validation periods."
    return Chart("The value of each study's best model", caption, ends, plot.draw())


def value_plot(
    returns: pl.DataFrame,
    basis: str,
    width: int,
    best: str | None = None,
    benchmark: pl.DataFrame | None = None,
) -> tuple[Plot, str]:
    """A line of each model's value, the best one's the thickest, and where they end, in words."""
    by_model = returns.drop_nulls(basis).group_by("model", maintain_order=True)
    paths = {model: value_path(rows, basis) for (model,), rows in by_model}
    lines = [
        (m, paths[m], *line) for m, line in model_lines(returns["model"]).items() if m in paths
    ]
    if benchmark is not None:
        lines.insert(0, ("the benchmark", benchmark, svg.GREY, ""))
    every = pl.concat(path for _, path, *_ in lines)
    y = Numbers.over(every["value"], title="Value of 1", zero=False)
    plot = Plot(Dates.over(every["date"]), y, width, _HEIGHT)
    plot.rule(y=1)
    for name, path, colour, dash in lines:
        thickness = 2 if best is None else 3 if name == best else 1.5
        plot.line(path["date"], path["value"], colour, thickness, dash, name)
    ends = listed(f"{name} {path['value'][-1]:.2f}" for name, path, *_ in lines)
    return plot, f"One unit ends as {ends}."


def value_path(rows: pl.DataFrame, basis: str) -> pl.DataFrame:
    """The value after each return, from 1 at the first date of formation."""
    rows = rows.sort("earned")
    path = rows.select(date="earned", value=pl.Series(compounded(rows[basis].to_numpy())))
    start = rows.head(1).select(date="timestamp", value=1.0)
    # Where the features are lagged, a row is dated by the end of its own return.
    return pl.concat([start, path]) if start["date"][0] < path["date"][0] else path


def sharpe_by_cost(tables: TableSource, width: int = HALF) -> Chart:
    """Each portfolio's Sharpe ratio against a flat cost."""
    title = "Sharpe ratio against cost"
    costs = tables["portfolio_costs"]
    scored = costs.drop_nulls("sharpe_net")
    if scored.is_empty():
        return blank(title, "No portfolio has a known turnover and a Sharpe ratio.", width)
    x = Numbers.over(scored["cost_bps"], title="One-way cost, in basis points")
    plot = Plot(
        x, Numbers.over(scored["sharpe_net"], title="Net Sharpe ratio"), width, _HEIGHT - 18
    )
    plot.rule(y=0)
    described = []
    for model, (colour, dash) in model_lines(costs["model"]).items():
        if (rows := scored.filter(model=model)).is_empty():
            continue
        plot.line(rows["cost_bps"], rows["sharpe_net"], colour, 2, dash, model)
        ends = (
            f"{number(row['sharpe_net'], '.2f')} at {row['cost_bps']:g} bp"
            for row in rows[[0, -1]].iter_rows(named=True)
        )
        described.append(f"{model} from {' to '.join(ends)}")
    shares = (row["mean_cost"] for row in tables.rows("portfolio_scores"))
    paid = {basis_points(share): share for share in shares if share is not None}
    if len(paid) == 1:
        ((cost, share),) = paid.items()
        flat = tables.rows("portfolio_scores")[0].get("cost_model", "flat") == "flat"
        label = f"this study's {cost if flat else f'mean of {cost}'}"
        plot.rule(x=min(share * 10_000, x.stop), dash="2 3", label=label)
    caption = (
        "The same trades at one cost for every firm. A line meets zero at its break-even cost."
    )
    return Chart(title, caption, f"The Sharpe ratio goes, for {listed(described)}.", plot.draw())
