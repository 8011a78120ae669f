"""Two studies side by side, in yearly figures: what `compare` prints, and its page."""

import html
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self
from urllib.parse import quote

import polars as pl

from panelgrove.best import LEVEL, Row, annual_return, best_model, sharpe_ratio
from panelgrove.records.comparison import Comparison, compare_studies
from panelgrove.records.finished import FinishedStudy
from panelgrove.report.findings import by_topic, first_screen
from panelgrove.report.findings.features import verdicts
from panelgrove.report.table_source import TableSource
from panelgrove.report.templating import PAGES, render

SIDES = ("first", "second")
MEASURES = {
    "fund": ("fund's tested return", "+.2%"),
    "ic": ("IC", "+.4f"),
    "net": ("paper net return", "+.2%"),
}
_TITLE = re.compile(r"<title>(.*?) · panelgrove</title>", re.DOTALL)
Columns = dict[str, tuple[str, str]]
_RETURNS = ("fund_scores", "portfolio_scores", "trials")
_FIGURES: Columns = {
    "model": ("model", ""),
    "study": ("study", ""),
    "annual": ("return/yr", "+.1%"),
    "basis": ("basis", ""),
    "sharpe": ("Sharpe", "+.2f"),
    "max_drawdown": ("drawdown", ".1%"),
    "capacity": ("capacity", "amount"),
}
_DECISIONS: Columns = {
    **{name: (name, "") for name in ("feature", *SIDES)},
    **{f"{side}_ic": (f"{side} IC", "+.4f") for side in SIDES},
}


@dataclass(frozen=True)
class SideBySide:
    """A comparison, with the tables of each study that it shows. None is the holdout's."""

    found: Comparison
    studies: Sequence[FinishedStudy]

    @classmethod
    def of(cls, first: Path, second: Path) -> Self:
        studies = FinishedStudy(first), FinishedStudy(second)
        return cls(compare_studies(first, second), studies)

    def _sources(self, *names: str) -> list[TableSource]:
        held = ({name: study.table(name) for name in names} for study in self.studies)
        return [TableSource({n: t for n, t in each.items() if t is not None}) for each in held]

    def headlines(self) -> list[str | None]:
        """What each study's best model earns on validation periods."""
        leads = (first_screen(by_topic(source))[0] for source in self._sources(*_RETURNS))
        return [lead.headline if lead else None for lead in leads]

    def tables(self) -> list[tuple[str, pl.DataFrame, Columns]]:
        """Each table that has rows, with its title and its columns' headings and formats."""
        settings = self.found.settings
        tables = [
            ("Settings that differ", settings, {name: (name, "") for name in settings.columns}),
            ("Decisions that changed", self.decisions(), _DECISIONS),
            ("Funds, over validation periods", *self._figures("fund_scores")),
            ("Paper portfolios, over validation periods", *self._figures("portfolio_scores")),
        ]
        tests = self._tests()
        for measure, (words, form) in MEASURES.items():
            rows, yearly = tests.filter(measure=measure), " a year" * (measure != "ic")
            columns = {"models": ("model", ""), "n_periods": ("dates", ",")}
            columns |= {name: (name, form) for name in (*SIDES, "difference")}
            columns |= {"t": ("t", "+.2f"), "p_holm": ("Holm p", "p")}
            columns |= {"reason": ("no test, as", "")} if rows["reason"].count() else {}
            tables.append((f"Mean {words}{yearly}, on common validation dates", rows, columns))
        return [table for table in tables if table[1].height]

    def conclusions(self) -> list[str]:
        """What the tables come to, in sentences."""
        found, changed = self.found, self.decisions()
        sentences = [f"They read {'the same' if found.same_data else 'different'} data files."]
        if found.settings.is_empty() and not found.notes:
            sentences.append("No setting differs.")
        if changed.is_empty() and (len(found.decisions) or not found.notes):
            sentences.append("No decision changed.")
        if moved := len({*found.decisions["feature"]} - {*changed["feature"]}):
            features = f"{moved:,} feature{'s' * (moved > 1)}"
            sentences.append(f"The evidence moved for {features} with the same decision.")
        significant = self._tests().filter(pl.col("p_holm") < LEVEL)
        for row in significant.iter_rows(named=True):
            words, side = MEASURES[row["measure"]][0], SIDES[row["difference"] > 0]
            sentences.append(f"The {words} of {row['models']} is higher in the {side} study.")
        if found.tests["p_holm"].count() and significant.is_empty():
            sentences.append(f"No difference is significant at {LEVEL:.0%}, after adjustment.")
        return sentences + [f"Note: {note}" for note in found.notes]

    def decisions(self) -> pl.DataFrame:
        """The features whose verdict differs. Costs count if both studies tested them."""
        for names in (("triage_ledger", "tradability"), ("triage_ledger",)):
            sources = self._sources(*names)
            if all(_has(source, "tradability", "net_spread_ex_small_p") for source in sources):
                break
        rows = []
        if all(_has(source, "triage_ledger", "feature", "note", "ic_mean") for source in sources):
            one, other = map(verdicts, sources)
            for name in (name for name in one | other if one.get(name) != other.get(name)):
                ics = (source.row_of("triage_ledger", name).get("ic_mean") for source in sources)
                rows.append((name, one.get(name), other.get(name), *ics))
        schema = {name: float if form else str for name, (_, form) in _DECISIONS.items()}
        return pl.DataFrame(rows, schema, orient="row")

    def _figures(self, table: str) -> tuple[pl.DataFrame, Columns]:
        rows = [
            {key: row.get(key) for key in _FIGURES}
            | {"study": side, "annual": annual_return(row), "sharpe": sharpe_ratio(row)}
            for side, source in zip(SIDES, self._sources(table), strict=True)
            for row in source.rows(table)
        ]
        schema = {name: float if form else str for name, (_, form) in _FIGURES.items()}
        frame = pl.DataFrame(rows, schema).sort("model", maintain_order=True)
        return frame if table == "fund_scores" else frame.drop("capacity"), _FIGURES

    def _tests(self) -> pl.DataFrame:
        """Returns are annualised by the factor that the first study's own figures used."""
        source, per_year = self._sources("portfolio_scores", "portfolio_returns")[0], None
        for row in source.rows("portfolio_scores"):
            if row["annual_gross"] and _has(source, "portfolio_returns", "model", "gross"):
                gross = source["portfolio_returns"].filter(model=row["model"])["gross"]
                per_year = row["annual_gross"] / gross.mean()
        one, other = pl.col("first_model"), pl.col("second_model")
        return self.found.tests.with_columns(
            pl.col(*SIDES, "difference") * pl.when(measure="ic").then(1.0).otherwise(per_year),
            models=pl.when(one == other).then(one).otherwise(pl.format("{} / {}", one, other)),
        )

    def _best_returns(self) -> pl.DataFrame | None:
        """The tested return of each study's best model, with the study in the model's name."""
        frames = []
        sources = self._sources(*_RETURNS, "fund_returns", "portfolio_returns")
        for side, source in zip(SIDES, sources, strict=True):
            funds = source.rows("fund_scores")
            best: Row = best_model(funds, source.rows("portfolio_scores")) or {}
            table = "fund_returns" if funds else "portfolio_returns"
            column = "active" if funds else best.get("basis", "net")
            if best and _has(source, table, "model", "timestamp", "earned", column):
                name = pl.lit(f"{side}: {best['model']}" + ", on paper" * (not funds))
                rows = source[table].filter(model=best["model"]).drop_nulls(column)
                frames.append(rows.select("timestamp", "earned", value=column, model=name))
        return pl.concat(frames) if any(map(len, frames)) else None

    def page(self, folder: Path | None = None) -> str:
        """One page that opens offline. Given the `folder` it goes in, it links to the studies'."""
        from panelgrove.report.charts.chart import with_narrow
        from panelgrove.report.charts.portfolios import compared_values

        chart = None
        if (returns := self._best_returns()) is not None:
            chart = with_narrow(compared_values(returns), partial(compared_values, returns))
        studies = [
            _described(study, folder) | {"side": side, "headline": headline}
            for study, side, headline in zip(self.studies, SIDES, self.headlines(), strict=True)
        ]
        return render("comparison.html", both=self, studies=studies, chart=chart)


def _described(study: FinishedStudy, seen_from: Path | None) -> Row:
    """A study's name, which only its report holds, its dates, and the addresses of its pages."""
    home = study.folder.resolve()
    there = [file for file in study.files if file in PAGES and (home / file).is_file()]
    report = (home / "report.html").read_text("utf-8", "replace") if "report.html" in there else ""
    there += ["report.html#trials"] * ('<section id="trials"' in report)
    pages = {address: words for address, words in PAGES.items() if address in there}
    title, folds = _TITLE.search(report), study.table("folds")
    return {
        "name": html.unescape(title[1]) if title else home.parent.name,
        "folder": f"{home.parent.name}/{home.name}",
        "folds": [] if folds is None else folds.to_dicts(),
        "links": _addressed(pages, home, seen_from) if seen_from else {},
    }


def _addressed(pages: dict[str, str], home: Path, seen_from: Path) -> dict[str, str]:
    """Relative addresses, which still work when both folders are moved or shared together."""
    try:
        way = quote(os.fsencode(Path(os.path.relpath(home, seen_from.resolve())).as_posix()))
    except ValueError:
        # Windows has no relative path from one drive to another.
        way = home.as_uri()
    return {f"{way}/{page}": words for page, words in pages.items()}


def _has(source: TableSource, table: str, *columns: str) -> bool:
    return table in source and {*columns} <= {*source[table].columns}
