"""Further feature files and a universe, which change the rows before they are ranked."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from panelgrove.assets import development, inputs
from panelgrove.cache.build import Build, Check
from panelgrove.cache.stage import Stage, stage
from panelgrove.inputs.capacity import require_capacity, require_room_for_keys
from panelgrove.inputs.files import expand, panel_files
from panelgrove.inputs.joined import joined_files
from panelgrove.panel.keys import KEYS, feature_names
from panelgrove.study import Study
from panelgrove.study.data import PanelSettings
from panelgrove.tables.data import JOIN_ACCOUNTING

if TYPE_CHECKING:
    from panelgrove.panel.periods import Periods

OWN_SETTINGS = tuple(f"panel.{key}" for key in PanelSettings.model_fields if key != "join")
"""The `panel` section without its further files."""

NEW_NAMES = Check("new_names", "No joined feature has the name of another, or of the label.")


@stage(
    group="inputs",
    needs=("panel", "label"),
    settings=("panel", "label", "holdout", "market.path", "universe.where"),
    files=joined_files,
    checks=(inputs.UNIQUE_KEYS, inputs.FINITE, NEW_NAMES),
    sealed=True,
)
def joined_features(settings: Study, build: Build) -> None:
    """The figures of `panel.join` that each panel row could know at its decision time."""
    from panelgrove.inputs.joined import name_clash, read_joined, repeated_figures
    from panelgrove.panel import checks
    from panelgrove.panel.as_of import match_rows

    panel = build.inputs["panel"]
    decisions, periods = _decisions(settings, build)
    keys = decisions.select(KEYS)
    features = feature_names(panel.tables["panel"].columns)
    counts: list[tuple[int, str, str, int]] = []
    columns: dict[str, tuple[pl.Series, pl.Series]] = {}
    for number, join in enumerate(settings.panel.join, 1):
        require_room_for_keys(expand(join.path, "panel.join"))
        file = read_joined(join, settings)
        inputs.show_notes(build, file.notes)
        build.check(inputs.UNIQUE_KEYS, repeated_figures(file, settings))
        build.check(inputs.FINITE, checks.finite_values(file.rows, join.path))
        build.check(NEW_NAMES, name_clash(file, features, settings))
        features += feature_names(file.rows.columns)
        match = match_rows(decisions, file.rows.select(KEYS), join, periods)
        columns = {c.name: (c, match.figure) for c in file.rows.drop(KEYS)} | columns
        reasons = {"file_row_repeated": file.repeats, **match.counts}
        names = ", ".join(file.names.values())
        counts += [(number, names, *count) for count in reasons.items()]
    build.refuse_early(lambda study: require_capacity(keys, len(features), study))
    blocks, start = [], 0
    for number, part in enumerate(panel.tables["panel"].parts):
        rows = slice(start, start := start + part.rows)
        values = [column.gather(figure[rows]) for column, figure in columns.values()]
        block = keys[rows].hstack(values)
        blocks.append(build.draft.write_block(number, {"joined": block}))
    build.draft.add_blocks(blocks)
    schema = ["file", "columns", "reason", "rows"]
    build.draft.write(accounting=pl.DataFrame(counts, schema, orient="row"))


def _member_files(study: Study) -> list[Path]:
    members = study.universe.members
    return [] if members is None else expand(members.path, "universe.members")


def _universe_files(study: Study) -> list[Path]:
    conditioned = study.universe.where and study.prices is None
    return [*(panel_files(study) if conditioned else []), *_member_files(study)]


def _decisions(settings: Study, build: Build) -> tuple[pl.DataFrame, "Periods"]:
    from panelgrove.panel.timeline import decision_times

    keys = build.inputs["panel"].read("panel", [*KEYS, "stated"])
    dates = build.inputs["label"].read("label", ["timestamp"])["timestamp"]
    return decision_times(keys, dates, settings)


@stage(
    group="inputs",
    needs=("panel", "label"),
    settings=(*OWN_SETTINGS, "label", "prices", "universe", "holdout", "market.path"),
    files=_universe_files,
    sealed=True,
)
def universe(settings: Study, build: Build) -> None:
    """Which of the panel's rows are left out before ranking, and why."""
    from panelgrove.inputs.members import are_members, read_members
    from panelgrove.inputs.universe import further_columns, left_out, locate, on_keys, panel_file

    panel, joins = build.inputs["panel"], build.inputs.get("joined_features")
    stored = panel.tables["panel"].columns
    joined = joins.tables["joined"].columns if joins else {}
    columns, in_file = locate(stored, joined, settings)
    wanted = {*KEYS, "size", *columns.values()}
    rows = panel.read("panel", [name for name in stored if name in wanted])
    if in_file and (data_file := panel_file(settings)):
        rows = on_keys(rows, further_columns(data_file, in_file, settings))
    if joins and (further := sorted(set(columns.values()) - set(rows.columns))):
        rows = on_keys(rows, joins.read("joined", [*KEYS, *further]))
    if settings.universe.members is not None:
        require_room_for_keys(_member_files(settings))
        member = are_members(_decisions(settings, build)[0], read_members(settings))
        rows = rows.with_columns(member=member)
    build.draft.write(universe=rows.select(*KEYS, left_out=left_out(rows, columns, settings)))


def stages_for(study: Study) -> list[Stage]:
    # A panel that holds its own label keeps its empty rows only if a further file may fill them.
    apart = study.prices is None and study.label.path is not None
    return [*_stages(bool(study.panel.join), study.universe.narrows, apart)]


@cache
def _stages(joins: bool, narrows: bool, apart: bool) -> tuple[Stage, ...]:
    sources = [joined_features] if joins else []
    if narrows:
        sources.append(replace(universe, needs=(*universe.needs, *(s.name for s in sources))))
    stages = [_blind_to_joins(each) for each in (inputs.panel, inputs.label) if apart]
    if sources:
        plain = development.labeled_panel
        needs = (*plain.needs, *(source.name for source in sources))
        tables = (*plain.tables, *(JOIN_ACCOUNTING if joins else ()))
        stages += [*sources, replace(plain, needs=needs, tables=tables)]
    return tuple(stages)


def _blind_to_joins(reader: Stage) -> Stage:
    """The stage without `panel.join` among its settings, so a further file leaves it current."""
    keys = [OWN_SETTINGS if key == "panel" else (key,) for key in reader.settings]
    return replace(reader, settings=tuple(key for each in keys for key in each))
