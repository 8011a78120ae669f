"""report.html: one page that needs nothing else."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from panelgrove.notes import DECISIONS, NOTE_MESSAGES, STATUS
from panelgrove.report import rows, wording
from panelgrove.report.candidates import candidate_parts
from panelgrove.report.charts.catalog import CHARTS
from panelgrove.report.charts.chart import Chart, with_narrow
from panelgrove.report.findings import by_topic, first_screen
from panelgrove.report.findings.features import MEANINGS, by_noise, verdicts
from panelgrove.report.findings.trials import listing
from panelgrove.report.own_tables import own_tables
from panelgrove.report.svg.plot import FULL, HALF, SMALL
from panelgrove.report.table_source import TableSource
from panelgrove.report.templating import read_template, render
from panelgrove.study import Study
from panelgrove.study.portfolio import FLAT_COST_BPS
from panelgrove.tables import Table


@dataclass(frozen=True)
class Provenance:
    """The digests that reproduce a study, and the checks that it passed.

    Each check is its asset, its name, its description and how many times it had something to
    judge. A report exists only if none of them failed.
    """

    settings_digest: str
    data_digest: str
    code_digest: str
    checks: Sequence[tuple[str, str, str, int]] = ()
    table_digests: Mapping[str, str] = field(default_factory=dict)


def render_report(
    tables: Mapping[str, pl.DataFrame],
    study: Study,
    provenance: Provenance,
    own: Sequence[Table] = (),
) -> str:
    """The page for a finished study. The same tables always give the same text.

    Args:
        tables: The study's tables, by name.
        study: Its settings are written out on the page.
        provenance: The digests and checks of the run.
        own: The declarations of the user's own tables, which get a section.
    """
    source, script = TableSource(tables), read_template("report.js")
    return render(
        "report.html",
        study=study,
        provenance=provenance,
        tables=source,
        findings=by_topic(source),
        first_screen=first_screen,
        by_noise=by_noise(source),
        chart=partial(_chart, source),
        candidates=candidate_parts(source),
        trial_rows=partial(listing, source),
        own=own_tables(own, tables, firms=False),
        settings=_settings(study),
        clusters=_clusters(source["triage_ledger"]),
        portfolio_years=partial(rows.portfolio_years, source),
        feature_rows=partial(rows.feature_rows, source),
        as_bought=rows.as_bought,
        holdout_models=partial(rows.holdout_models, source),
        holdout_returns=partial(rows.holdout_returns, source),
        fund_rows=partial(rows.fund_rows, source),
        fault_counts=partial(rows.fault_counts, source),
        held_features=rows.holdout_features(source),
        row_accounting=rows.row_accounting(source),
        verdicts=verdicts(source),
        flat_cost_bps=FLAT_COST_BPS,
        decisions=DECISIONS,
        meanings=MEANINGS,
        statuses=STATUS,
        messages={note: wording.plain(words) for note, words in NOTE_MESSAGES.items()},
        FULL=FULL,
        HALF=HALF,
        SMALL=SMALL,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _chart(tables: TableSource, name: str, **options: Any) -> Chart:
    draw = partial(CHARTS[name], tables, **options)
    drawn = draw()
    half_width = name != "tree" and drawn.drawing.width == HALF
    return with_narrow(drawn, draw) if half_width else drawn


def _clusters(ledger: pl.DataFrame) -> dict[int, list[str]]:
    """Each cluster's members, its representative first."""
    members = ledger.drop_nulls("cluster").sort(~pl.col("cluster_representative"), "feature")
    return dict(members.group_by("cluster").agg("feature").iter_rows())


def _settings(study: Study) -> str:
    """A study file with every default written out, less what is private to one machine."""
    settings = study.model_dump(exclude={"compute", "schedule"})
    settings["stages"] = [Path(name).name for name in study.stages]
    return yaml.safe_dump(
        _portable(settings), sort_keys=False, allow_unicode=True, default_flow_style=None
    )


def _portable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _portable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_portable(item) for item in value]
    return value.name if isinstance(value, Path) else value
