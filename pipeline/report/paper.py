"""Tables for papers: sorted portfolios, Fama-MacBeth regressions and the GRS test."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from panelgrove.errors import InputError
from panelgrove.evaluation.candidates.paper import INTERCEPT, Benchmarks, paper_estimates
from panelgrove.evaluation.candidates.sorts import Sample
from panelgrove.evaluation.notebook import given_factors
from panelgrove.numerics.inference import newey_west_lags
from panelgrove.panel.frames import Frame
from panelgrove.panel.names import matching
from panelgrove.panel.panel import Panel
from panelgrove.report.typesetting import Layout, Line, Number, as_excel, as_html, as_latex
from panelgrove.study.triage import TriageSettings

_UNITS = {"daily": "day", "weekly": "week", "monthly": "month", "quarterly": "quarter"}
_P_ROW = "p-value"


@dataclass(frozen=True, repr=False)
class PaperTables:
    """The estimates as Polars frames, with returns as decimals, and their printed layouts.

    Example:
        >>> tables.to_excel("tables.xlsx")  # doctest: +SKIP
    """

    sorts: pl.DataFrame
    fama_macbeth: pl.DataFrame
    grs: pl.DataFrame
    layouts: list[Layout]

    @classmethod
    def of(
        cls,
        sample: Sample,
        controls: Mapping[str, Sequence[str]],
        factors: pl.DataFrame | None,
        market: str | None,
        excess: bool,
    ) -> "PaperTables":
        """The tables of each key of `controls`. The rest is as in `Benchmarks.of`."""
        benchmarks = Benchmarks.of(sample, factors, market, excess)
        tables = paper_estimates(sample, controls, benchmarks)
        layouts = [
            layout(feature, rows, sample, benchmarks)
            for feature in controls
            for layout, table in zip((_sorts, _fama_macbeth, _grs), tables.values(), strict=True)
            if len(rows := table.filter(feature=feature))
        ]
        return cls(**tables, layouts=layouts)

    def to_latex(self, path: str | Path | None = None) -> str:
        """A `table` environment for each, which needs no package. With a `path`, also a file."""
        text = as_latex(self.layouts)
        if path is not None:
            Path(path).write_text(text, encoding="utf-8")
        return text

    def to_excel(self, path: str | Path | None = None) -> bytes:
        """A workbook with a sheet for each kind of table. With a `path`, also a file."""
        content = as_excel(self.layouts)
        if path is not None:
            Path(path).write_bytes(content)
        return content

    def __repr__(self) -> str:
        return f"PaperTables({'; '.join(layout.title for layout in self.layouts)})"

    def _repr_html_(self) -> str:
        return as_html(self.layouts)


def paper_tables(
    panel: Panel,
    signals: str | Sequence[str],
    *,
    controls: str | Sequence[str] = (),
    factors: "Frame | str | Path | Mapping[str, Any] | None" = None,
    groups: int = 5,
    breakpoints: str | None = None,
    excess_label: bool = False,
) -> PaperTables:
    """Each signal's sorted portfolios, Fama-MacBeth regressions and GRS tests, as journals print.

    Args:
        panel: The rows. Value weights need its `size`.
        signals: The features to sort on, by name or glob.
        controls: The features that join a signal in the Fama-MacBeth regressions.
        factors: Factor returns, as `triage` takes them. Without them there is no alpha and no GRS
            test. Their column `RF` is taken off each portfolio's return.
        groups: The number of portfolios.
        breakpoints: The firms that set the breakpoints: a value of the panel's `group`, or a 0/1
            feature. By default, all firms.
        excess_label: Whether the label is net of the risk-free rate already.

    Example:
        >>> import panelgrove as pg
        >>> frame = pg.simulate_market(firms=50, months=24).panel
        >>> panel = pg.Panel(frame, date="timestamp", entity="symbol", label="next_return")
        >>> pg.paper_tables(panel, "momentum").sorts["group"].to_list()
        ['1', '2', '3', '4', '5', 'spread']
    """
    if not isinstance(panel, Panel):
        raise InputError("paper_tables takes a Panel. Make one with Panel(frame, date=, label=).")
    chosen, named = (
        matching([names] if isinstance(names, str) else names, panel.features, role)
        for role, names in (("signals", signals), ("controls", controls))
    )
    if not chosen:
        raise InputError("signals is empty. Name at least one of the panel's features.")
    sample = Sample(panel, TriageSettings.of(groups=groups, breakpoints=breakpoints))
    known, section = given_factors(factors, panel, "timestamp", risk_free=True)
    market, excess = (section.market, section.excess_label) if section else (None, False)
    against = {signal: [name for name in named if name != signal] for signal in chosen}
    return PaperTables.of(sample, against, known, market, excess or excess_label)


def _sorts(feature: str, rows: pl.DataFrame, sample: Sample, benchmarks: Benchmarks) -> Layout:
    groups, known = rows["group"].unique(maintain_order=True), benchmarks.risk_free is not None
    between = groups[1:-2].to_list()
    header = ["", *(["Low", *between, "High"] if len(groups) > 2 else groups[:-1]), "H-L"]
    lines: list[Line] = []
    for letter, ((weights,), own) in zip("AB", _parts(rows, "weights"), strict=False):
        lines.append(f"Panel {letter}: {weights.capitalize()}-weighted")
        for (model,), part in _parts(own, "factors"):
            cells = groups.to_frame().join(part, on="group", how="left", maintain_order="left")
            name = f"{_model(model, benchmarks)} alpha"
            name = ("Excess return" if known else "Return") if model == "none" else name
            lines += [*_estimates(name, cells), _numbers(_P_ROW, cells["p_value"], 3)]
        lines.append(_numbers("Firms", cells["firms"], 0))
    subset = sample.settings.breakpoints
    among = f"the firms marked {subset}" if subset else "all firms"
    note = (
        f"Each {_unit(sample)}, firms are sorted on {feature} into {sample.settings.groups} "
        f"portfolios, with breakpoints from {among}. Returns are in percent {_per(sample)}, "
        "before trading costs. "
        + "The risk-free rate is not taken off. " * (not known)
        + _factors(benchmarks)
        + _sample_note(rows, sample)
    )
    return Layout("Sorts", f"Portfolios sorted on {feature}", header, lines, note)


def _fama_macbeth(feature: str, rows: pl.DataFrame, sample: Sample, _: Benchmarks) -> Layout:
    first = rows.unique("regression", keep="first", maintain_order=True)
    terms = [*dict.fromkeys(term for term in rows["term"] if term != INTERCEPT), INTERCEPT]
    lines: list[Line] = []
    for term in terms:
        own = rows.filter(term=term)
        cells = first.select("regression").join(own, "regression", "left", maintain_order="left")
        lines += _estimates("Intercept" if term == INTERCEPT else term, cells)
        lines += [_numbers(_P_ROW, cells["p_value"], 3)] * (term == feature)
    lines += [
        None,
        _numbers("Mean R² (%)", 100 * first["r_squared"], 2),
        _numbers("Mean adjusted R² (%)", 100 * first["adjusted_r_squared"], 2),
        _numbers("Firms", first["firms"], 0),
        _numbers("Periods", first["n_periods"], 0),
    ]
    note = (
        f"Each {_unit(sample)}, returns in percent {_per(sample)} are regressed on the firms' "
        "ranks, centred and scaled to a range of 1. A missing rank counts as 0. The table gives "
        "the mean slopes. " + _sample_note(rows, sample)
    )
    header = ["", *(f"({number})" for number in first["regression"])]
    return Layout("Fama-MacBeth", f"Fama-MacBeth regressions on {feature}", header, lines, note)


def _grs(feature: str, rows: pl.DataFrame, sample: Sample, benchmarks: Benchmarks) -> Layout:
    lines: list[Line] = []
    for letter, ((weights,), own) in zip("AB", _parts(rows, "weights"), strict=False):
        lines.append(f"Panel {letter}: {weights.capitalize()}-weighted")
        for model, f, p, alpha, *counts in own.drop("feature", "weights").rows():
            numbers = zip((f, p, alpha and 100 * alpha, *counts), (2, 3, 2, 0, 0), strict=True)
            lines.append([_model(model, benchmarks), *(Number(*each) for each in numbers)])
    tested = "the portfolios' excess returns"
    if benchmarks.risk_free is None:
        tested = "each portfolio's return less the lowest portfolio's"
    note = (
        f"The F-test of Gibbons, Ross and Shanken (1989) that the alphas of {tested} are all zero. "
        f"Alphas are in percent {_per(sample)}. {_factors(benchmarks)}"
        + "Only periods whose returns do not overlap are used."
        * (sample.panel.spec.horizon > 1)
    )
    header = ["Model", "GRS", "p", "Mean |alpha|", "Portfolios", "Periods"]
    return Layout("GRS", f"GRS tests of portfolios sorted on {feature}", header, lines, note)


def _parts(rows: pl.DataFrame, key: str) -> Iterator[tuple[Any, pl.DataFrame]]:
    return iter(rows.partition_by(key, as_dict=True).items())


def _numbers(name: str, values: pl.Series, digits: int, bracketed: bool = False) -> Line:
    return [name, *(Number(value, digits, bracketed) for value in values)]


def _estimates(name: str, cells: pl.DataFrame) -> list[Line]:
    return [_numbers(name, 100 * cells["estimate"], 2), _numbers("", cells["hac_t"], 2, True)]


def _model(model: str, benchmarks: Benchmarks) -> str:
    return "CAPM" if model == "market" else f"{len(benchmarks.names)}-factor"


def _factors(benchmarks: Benchmarks) -> str:
    return f"Factors: {', '.join(benchmarks.names)}. " if benchmarks.names else ""


def _unit(sample: Sample) -> str:
    return _UNITS.get(sample.panel.spec.frequency, "year")


def _per(sample: Sample) -> str:
    horizon = sample.panel.spec.horizon
    return f"a {_unit(sample)}" if horizon == 1 else f"over {horizon} {_unit(sample)}s"


def _sample_note(rows: pl.DataFrame, sample: Sample) -> str:
    """Rows that cover fewer periods may have fewer lags."""
    dates, counts = sample.panel.dates, rows["n_periods"].filter(rows["n_periods"] > 0).sort()
    lags = [newey_west_lags(n, sample.panel.spec.horizon) for n in counts.to_list() or [0]]
    periods, used = (_span(each) for each in (counts.to_list() or [0], lags))
    return (
        f"Newey-West t-statistics with {used} lags are in parentheses. The p-value is from a "
        "cosine test, which also clusters by any firm identifier, and takes the signal alone. "
        f"The estimates cover {periods} of the {_unit(sample)}s from {dates[0]} to {dates[-1]}."
    )


def _span(counts: list[int]) -> str:
    return " to ".join(map(str, dict.fromkeys((counts[0], counts[-1]))))
