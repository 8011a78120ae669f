"""What the Dagster UI shows of a study: each asset's metadata, and the fate of published files."""

import logging
from base64 import b64encode
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import dagster as dg
import polars as pl

from panelgrove.assets.names import Names
from panelgrove.cache.code import module_digest
from panelgrove.cache.digest import value_digest
from panelgrove.cache.entry import Entry
from panelgrove.cache.runner import Runner
from panelgrove.cache.settings import settings_digest
from panelgrove.cache.store import slot
from panelgrove.resources.study import StudyRun

PREVIEW_ROWS = 10
PREVIEW_COLUMNS = 12
CHART_PIXELS = 1000
"""Dagster's dialog does not scale a picture, and cuts off a wider one."""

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
        metadata["dagster/column_schema"] = dg.TableSchema.from_name_type_dict(table.columns)
    for shown in [table for table in stage.previews if table in exported] or exported[:1]:
        first = entry.tables[shown].parts[0]
        head = entry.read_part(first, list(first.columns)[:PREVIEW_COLUMNS]).head(PREVIEW_ROWS)
        metadata[f"{shown} preview"] = _preview(head)
    for page in stage.pages:
        metadata[page] = _whereabouts(runner, page)
    return metadata | {"digest": entry.digest}


def data_version(runner: Runner, name: str) -> str:
    """The digest of a stage's result.

    Dagster gives one version to all the folds of a run. Theirs is therefore a digest of what they
    are computed from, which is the same whichever folds a run covers.
    """
    stage = runner.graph[name]
    if not stage.per_fold:
        return runner.require(name).digest
    inputs = [data_version(runner, need) for need in runner.graph.needs[name]]
    files = runner.sources.digest(stage.files(runner.study))
    own = runner.code[name], settings_digest(runner.study, stage.settings), files
    return value_digest([own, inputs])


def draw_charts(runner: Runner, name: str, folds: Sequence[int | None]) -> list[dict[str, Any]]:
    """Each fold's own picture. It is stored, so that a rerun does not draw it again."""
    chart = runner.graph[name].chart
    if chart is None:
        return [{} for _ in folds]

    def picture(fold: int | None) -> dict[str, Any]:
        tables = runner.tables(runner.graph.upstream(name), None if fold is None else [fold])
        place = slot(name, fold, "chart")
        fingerprint = value_digest([module_digest("panelgrove.report"), chart, tables.digests()])
        entry = runner.store.open(place, fingerprint)
        if entry is None:
            from panelgrove import report

            draft = Entry(folder=runner.store.scratch())
            drawn = report.chart(chart, tables).svg(max_width=CHART_PIXELS)
            draft.write_file("chart.svg", drawn.encode())
            entry = runner.store.publish(place, fingerprint, draft)
        image = b64encode((entry.folder / "chart.svg").read_bytes()).decode()
        markdown = f"![{chart.replace('_', ' ')}](data:image/svg+xml;base64,{image})"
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
            metadata = {"dagster/row_count": about["rows"], file: _whereabouts(run.runner, file)}
            yield versioned(names.key(table), metadata, about["digest"])
    if changes.withdrawn:
        files = ", ".join(Path(file).name for file in changes.withdrawn)
        message = f"These no longer match the study, and were withdrawn until a full run: {files}"
        log.warning(message)
        run_log.warning(message)
    for file in changes.withdrawn:
        if (asset := Path(file).stem) in graph.makers:
            note = "Withdrawn, since it no longer matches the study. Run the whole study."
            yield dg.AssetObservation(names.key(asset), note, metadata={file: note})


def versioned(key: dg.AssetKey, metadata: dict[str, Any], version: str) -> dg.AssetMaterialization:
    """The event for an asset that changed in a step that is not its own."""
    return dg.AssetMaterialization(key, metadata=metadata, tags={"dagster/data_version": version})


def _whereabouts(runner: Runner, file: str) -> str:
    """Words and no link, since the UI goes on showing this after the file has been withdrawn."""
    return f"In {runner.location.folder}, until a run finds that it no longer matches the study."


def _preview(frame: pl.DataFrame) -> dg.TableMetadataValue:
    """A table value, not Markdown, so that users' names stay text."""
    rows = frame.with_columns(pl.selectors.float().round_sig_figs(4)).iter_rows(named=True)
    cells = [{name: "" if v is None else f"{v!s:.200}" for name, v in row.items()} for row in rows]
    schema = dg.TableSchema([dg.TableColumn(name) for name in frame.columns])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in cells], schema)
