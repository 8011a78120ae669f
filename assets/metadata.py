"""What the Dagster UI shows of a materialization."""

from base64 import b64encode
from typing import Any

import dagster as dg
import polars as pl

from panelgrove.cache.digest import code_digest, value_digest
from panelgrove.cache.entry import Entry
from panelgrove.cache.runner import Outcome, Runner, slot
from panelgrove.cache.stage import Stage

PREVIEW_ROWS = 10
PREVIEW_COLUMNS = 12


def describe(stage: Stage, outcome: Outcome) -> dict[str, Any]:
    """Only exported tables are previewed: the inputs hold sealed rows."""
    entry = outcome.entry
    assert entry is not None
    metadata: dict[str, Any] = {"computed": outcome.computed, **entry.figures}
    main = next((name for name in (stage.name, *stage.exports) if name in entry.tables), None)
    if main is not None:
        table = entry.tables[main]
        metadata["dagster/row_count"] = table.rows
        metadata["dagster/column_schema"] = dg.TableSchema.from_name_type_dict(table.columns)
    if stage.exports:
        first = entry.tables[stage.exports[0]].parts[0]
        head = entry.read_part(first, list(first.columns)[:PREVIEW_COLUMNS]).head(PREVIEW_ROWS)
        metadata[f"{stage.exports[0]} preview"] = _preview(head)
    for name in entry.files:
        metadata[name] = dg.MetadataValue.path(entry.folder.parents[2] / name)
    return metadata | {"digest": entry.digest}


def main_chart(runner: Runner, stage: Stage, folds: list[int] | None) -> dict[str, Any]:
    """One picture of the run's folds. It is stored, so that a rerun does not draw it again."""
    if stage.chart is None:
        return {}
    tables = runner.tables(runner.upstream(stage.name), folds)
    fingerprint = value_digest([code_digest(), [tables.stored(table).digest for table in tables]])
    entry = runner.store.open(slot(stage.name, "chart"), fingerprint)
    if entry is None:
        from panelgrove.report import chart

        draft = Entry(folder=runner.store.scratch())
        draft.write_file("chart.png", chart(stage.chart, tables).png())
        entry = runner.store.publish(slot(stage.name, "chart"), fingerprint, draft)
    picture = b64encode((entry.folder / "chart.png").read_bytes()).decode()
    markdown = f"![{stage.chart.replace('_', ' ')}](data:image/png;base64,{picture})"
    return {"chart": dg.MetadataValue.md(markdown)}


def _preview(frame: pl.DataFrame) -> dg.TableMetadataValue:
    """A table value, not Markdown, so that users' names stay text."""
    cells = frame.with_columns(pl.selectors.float().round_sig_figs(4)).cast(pl.String).fill_null("")
    return dg.MetadataValue.table(
        [dg.TableRecord(row) for row in cells.iter_rows(named=True)],
        dg.TableSchema([dg.TableColumn(name) for name in cells.columns]),
    )
