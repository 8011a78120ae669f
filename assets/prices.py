"""The panel, the label and the market, built from daily prices."""

from dataclasses import replace
from math import inf

import polars as pl

from panelgrove.assets import inputs
from panelgrove.cache.build import Build
from panelgrove.cache.entry import Entry
from panelgrove.cache.stage import Stage, stage
from panelgrove.inputs.capacity import BLOCK_CELLS
from panelgrove.inputs.files import price_files
from panelgrove.inputs.names import ROLE_SETTINGS
from panelgrove.notes import NOT_DOLLARS
from panelgrove.panel.keys import KEYS
from panelgrove.study import Study
from panelgrove.study.label import LabelSettings
from panelgrove.tables.data import SIGNALS


@stage(
    group="inputs",
    settings=("prices", "panel.frequency", "label.delay"),
    files=price_files,
    sealed=True,
)
def prices(settings: Study, build: Build) -> None:
    """The daily bars, reduced to each period's signals and last closes, and to an index."""
    from panelgrove.inputs.prices.reading import quoted_bars
    from panelgrove.signals.execution import execution_tables
    from panelgrove.signals.panel import price_panel
    from panelgrove.signals.spreads import quarterly_spreads

    section, notes = settings.prices, list[str]()
    assert section is not None
    bars, quotes = quoted_bars(section, build.files, notes)
    given = build.inputs["market"].read("market") if "market" in build.inputs else None
    made = price_panel(bars, settings.panel.frequency, given, section.signals)
    inputs.show_notes(build, [f"{section.path.name}: {note}" for note in (*notes, *made.notes)])
    build.show({"bars": len(bars)})
    build.draft.write(spreads=quarterly_spreads(bars))
    build.draft.write(signals=made.signals, closes=made.closes, index=made.market)
    build.draft.write(faults=made.mended.faults, daily_returns=made.mended.daily_returns())
    bars = made.mended.for_labels()
    build.draft.write(quotes=quotes.drop("row").with_columns(level=bars["close"][quotes["row"]]))
    build.draft.write(**execution_tables(bars, settings.panel.frequency, settings.label.delay))


@stage(
    group="inputs",
    needs="prices",
    settings=(*ROLE_SETTINGS, "folds.count", "folds.validation", "holdout", "label.horizon"),
    checks=inputs.PANEL_CHECKS,
    sealed=True,
)
def panel(settings: Study, build: Build) -> None:
    """The firms' signals as features, keyed by period and firm, in blocks of whole dates."""
    from panelgrove.inputs.blocks import assign_blocks
    from panelgrove.panel.keys import feature_names
    from panelgrove.signals.panel import panel_columns
    from panelgrove.signals.spreads import before_validation, currency_doubt

    made, keys = build.inputs["prices"].read("signals"), [*KEYS, "stated"]
    rows = made.select(*keys, *panel_columns(made.drop(keys).columns, settings))
    if settings.liquidity.per_dollar is None and settings.liquidity.volume is None:
        spreads = build.inputs["prices"].read("spreads")
        if doubt := currency_doubt(before_validation(spreads, rows["timestamp"], settings)):
            inputs.show_notes(build, [f"{settings.panel.path.name}: {doubt} {NOT_DOLLARS}"])
            rows = rows.drop("volume")
    features = len(feature_names(rows.columns))
    numbers = assign_blocks(rows["timestamp"], BLOCK_CELLS // features)
    blocks = rows.with_columns(block=numbers).partition_by("block", include_key=False)
    inputs.store_panel(rows.select(keys), features, blocks, settings, build)


@stage(
    group="inputs",
    needs="prices",
    settings=("panel", "label"),
    checks=inputs.LABEL_CHECKS,
    sealed=True,
)
def label(settings: Study, build: Build) -> None:
    """Each firm's last close in each period, and its close on the day of execution."""
    made = build.inputs["prices"]
    # Each jump in these closes has been judged, so only a bound that the user chose refuses one.
    if settings.label.max_return == LabelSettings.model_fields["max_return"].default:
        unbounded = settings.label.model_copy(update={"max_return": inf})
        settings = settings.model_copy(update={"label": unbounded})
    inputs.store_label(made.read("closes"), settings.panel.path, settings, build)
    build.draft.write(executions=made.read("executions"), trading_days=made.read("trading_days"))


@stage(group="inputs", needs="prices", settings="market.path", checks=(inputs.FINITE,), sealed=True)
def market(settings: Study, build: Build) -> None:
    """An equal-weighted daily index of the firms that traded the day before."""
    from panelgrove.panel import checks

    assert settings.market is not None
    days = build.inputs["prices"].read("index")
    build.check(inputs.FINITE, checks.finite_values(days, settings.market.path))
    build.draft.write(market=days)


@stage(group="development", needs="prices", exports=SIGNALS)
def signals(labeled_panel: Entry, build: Build) -> dict[str, pl.DataFrame]:
    """The signals from daily prices, as values and not as ranks, for the development rows, and the
    faults in the prices before the seal."""
    from panelgrove.signals.faults import faults_before, in_words

    rows = labeled_panel.read("labeled_panel", [*KEYS, "decision_time"])
    made = build.inputs["prices"].read("signals").drop("stated")
    faults = faults_before(build.inputs["prices"].read("faults"), labeled_panel.read("seal").item())
    if len(faults):
        inputs.show_notes(build, [f"price_faults lists {in_words(faults)}."])
    return {"signals": rows.join(made, on=KEYS, maintain_order="left"), "price_faults": faults}


def stages_for(study: Study) -> list[Stage]:
    if study.prices is None:
        return []
    built = study.prices.builds(study.market)
    return [
        prices if built or study.market is None else replace(prices, needs=("market",)),
        panel,
        *([label] if study.label.path is None else []),
        *([market] if built else []),
        signals,
    ]
