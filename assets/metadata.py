"""What Dagster is told of a study: its assets' metadata, versions and checks, and its files."""

import logging
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import dagster as dg
import polars as pl

from panelgrove.assets.names import Names
from panelgrove.assets.publishing import chart_digest
from panelgrove.cache.code import module_digest
from panelgrove.cache.digest import value_digest
from panelgrove.cache.entry import Entry
from panelgrove.cache.graph import Graph
from panelgrove.cache.runner import Outcome, Runner
from panelgrove.cache.settings import settings_digest
from panelgrove.cache.stage import Stage
from panelgrove.cache.store import slot
from panelgrove.resources.dagster_internals import check_targets, provenance_tags
from panelgrove.resources.study import StudyRun
from panelgrove.study import Study
from panelgrove.tables import Table

PREVIEW_ROWS = 10
PREVIEW_COLUMNS = 12
CHART_PIXELS = 1000
"""Dagster's dialog does not scale a picture, and cuts off a wider one."""
_VERSION = "dagster/data_version"

log = logging.getLogger(__name__)


def describe(runner: Runner, name: str, entry: Entry) -> dict[str, Any]:
    """Only exported tables are previewed: the inputs hold sealed rows."""
    stage = runner.graph[name]
    metadata: dict[str, Any] = {**entry.metrics}
    exported = stage.exported(entry.tables)
    main = next((table for table in (name, *exported) if table in entry.tables), None)
    if main is not None:
        table = entry.tables[main]
        metadata["dagster/row_count"] = table.rows
        metadata["dagster/column_schema"] = _schema(stage.table(main), table.columns)
    for shown in [table for table in stage.previews if table in exported] or exported[:1]:
        first = entry.tables[shown].parts[0]
        head = entry.read_part(first, list(first.columns)[:PREVIEW_COLUMNS]).head(PREVIEW_ROWS)
        metadata[f"{shown} preview"] = _preview(head)
    for page in stage.pages:
        metadata[page] = _whereabouts(runner)
    return metadata | {"digest": entry.digest}


def _schema(table: Table, columns: Mapping[str, str]) -> dg.TableSchema:
    return dg.TableSchema(
        [dg.TableColumn(name, kind, table.meaning(name)) for name, kind in columns.items()]
    )


def view_names(stage: Stage) -> list[str]:
    """A stage's tables besides the one of its own name, each of which is a virtual asset."""
    return [table for table in stage.exports or () if table != stage.name]


def code_versions(study: Study, graph: Graph, code: Mapping[str, str]) -> dict[str, str]:
    """Dagster marks only the asset whose version moved, so each covers those above it."""
    versions: dict[str, str] = {}
    for name, stage in graph.items():
        own = code[name], settings_digest(study, stage.settings)
        versions[name] = value_digest([own, [versions[need] for need in graph.needs[name]]])
    return versions


def data_version(runner: Runner, name: str) -> str:
    """The digest of a stage's result.

    Dagster gives one version to all the folds of a run. Theirs is therefore a digest of what they
    are computed from, which is the same whichever folds a run covers.
    """
    stage = runner.graph[name]
    if not stage.per_fold:
        return runner.require(name).digest
    inputs = [data_version(runner, need) for need in runner.graph.needs[name]]
    files = runner.files_digest(stage)
    own = runner.code[name], settings_digest(runner.study, stage.settings), files
    return value_digest([own, inputs])


def outcome_metadata(
    runner: Runner, name: str, outcomes: Sequence[Outcome]
) -> dict[str | None, dict[str, Any]]:
    """The metadata of a stage that was brought up to date, by partition."""
    metadata, charts = {}, draw_charts(runner, name, [outcome.fold for outcome in outcomes])
    for outcome, chart in zip(outcomes, charts, strict=True):
        assert outcome.entry is not None
        described = describe(runner, name, outcome.entry) | {"computed": outcome.computed}
        metadata[outcome.partition] = described | chart
    return metadata


def check_evaluations(
    stage: Stage, key: dg.AssetKey, outcomes: Sequence[Outcome], instance: dg.DagsterInstance | None
) -> list[dg.AssetCheckEvaluation]:
    """An event for each check that ran. `instance` has the materializations that they vouch for."""
    targets = check_targets(instance, key, len(outcomes)) if instance and stage.checks else {}
    blocking = {check.name: check.blocking for check in stage.checks}
    return [
        dg.AssetCheckEvaluation(
            key,
            name,
            passed=problem is None,
            description=problem,
            blocking=blocking[name],
            severity=dg.AssetCheckSeverity.ERROR if blocking[name] else dg.AssetCheckSeverity.WARN,
            partition=outcome.partition,
            target_materialization_data=targets.get(outcome.partition),
        )
        for outcome in outcomes
        for name, problem in outcome.checks.items()
    ]


def stage_events(
    runner: Runner,
    names: Names,
    instance: dg.DagsterInstance,
    name: str,
    outcomes: Sequence[Outcome],
) -> Iterator[dg.AssetMaterialization | dg.AssetCheckEvaluation]:
    """What a stage's own step would have recorded, for one that another step brought up to date.

    Each event must be logged before the next is asked for.
    """
    stage, key = runner.graph[name], names.key(name)
    parents = map(names.key, [*runner.graph.needs[name], *stage.after])
    code = code_versions(runner.study, runner.graph, runner.code)[name]
    tags = provenance_tags(instance, code, parents) | {_VERSION: data_version(runner, name)}
    for partition, metadata in outcome_metadata(runner, name, outcomes).items():
        yield dg.AssetMaterialization(key, metadata=metadata, partition=partition, tags=tags)
    yield from check_evaluations(stage, key, outcomes, instance)


def describe_view(runner: Runner, table: str) -> tuple[dict[str, Any], str]:
    """A view's metadata and data version, which are those of the table that its stage holds."""
    stage = runner.graph[runner.graph.makers[table]]
    if (held := runner.require(stage.name).tables.get(table)) is None:
        return {"dagster/row_count": 0}, "absent"
    schema = _schema(stage.table(table), held.columns)
    return {"dagster/row_count": held.rows, "dagster/column_schema": schema}, held.digest


def view_event(runner: Runner, names: Names, table: str) -> dg.AssetMaterialization:
    metadata, version = describe_view(runner, table)
    return dg.AssetMaterialization(names.key(table), metadata=metadata, tags={_VERSION: version})


def draw_charts(runner: Runner, name: str, folds: Sequence[int | None]) -> list[dict[str, Any]]:
    """Each fold's own picture. It is stored, so that a rerun does not draw it again."""
    if (table := runner.graph[name].charted) is None:
        return [{} for _ in folds]
    chart = table.charts[0]
    code = module_digest("panelgrove.report"), chart_digest(chart)

    def picture(fold: int | None) -> dict[str, Any]:
        tables = runner.tables(runner.graph.upstream(name), None if fold is None else [fold])
        if table.name not in tables:
            return {}
        place = slot(name, fold, "chart")
        fingerprint = value_digest([code, table.description, tables.digests()])
        entry = runner.store.open(place, fingerprint)
        if entry is None:
            from panelgrove.report.charts.catalog import draw

            draft = Entry(folder=runner.store.scratch())
            drawn = draw(table, chart, tables).svg(max_width=CHART_PIXELS)
            draft.write_file("chart.svg", drawn.encode())
            entry = runner.store.publish(place, fingerprint, draft)
        image = b64encode((entry.folder / "chart.svg").read_bytes()).decode()
        markdown = f"![{table.name.replace('_', ' ')}](data:image/svg+xml;base64,{image})"
        return {"chart": dg.MetadataValue.md(markdown)}

    return [picture(fold) for fold in folds]


def publication_events(
    run: StudyRun, names: Names, run_log: logging.Logger
) -> Iterator[dg.AssetMaterialization | dg.AssetObservation]:
    """Publish, and tell Dagster of each table that was written and each file that was withdrawn."""
    changes, graph = run.publish(), run.runner.graph
    for file, about in changes.written.items():
        table = Path(file).stem
        whole = run.runner.is_current(about["asset"])
        if whole and "rows" in about and table in graph.makers and table not in graph:
            metadata = describe_view(run.runner, table)[0] | {file: _whereabouts(run.runner)}
            tags = {_VERSION: about["digest"]}
            yield dg.AssetMaterialization(names.key(table), metadata=metadata, tags=tags)
    if changes.withdrawn:
        files = ", ".join(Path(file).name for file in changes.withdrawn)
        message = f"These no longer match the study, and were withdrawn until a full run: {files}"
        log.warning(message)
        run_log.warning(message)
    for file in changes.withdrawn:
        if (asset := Path(file).stem) in graph.makers:
            note = "Withdrawn, since it no longer matches the study. Run the whole study."
            yield dg.AssetObservation(names.key(asset), note, metadata={file: note})


def _whereabouts(runner: Runner) -> str:
    """Words and no link, since the UI shows this whether or not the file has been published."""
    return (
        f"Published to {runner.location.folder} if all of the study in this run passed, and kept "
        "until a run finds that it no longer matches the study."
    )


def _preview(frame: pl.DataFrame) -> dg.TableMetadataValue:
    """A table value, not Markdown, so that users' names stay text."""
    rows = frame.with_columns(pl.selectors.float().round_sig_figs(4)).iter_rows(named=True)
    cells = [{name: "" if v is None else f"{v!s:.200}" for name, v in row.items()} for row in rows]
    schema = dg.TableSchema([dg.TableColumn(name) for name in frame.columns])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in cells], schema)
