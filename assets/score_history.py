"""The history of live scores, and the checks of what they went on to earn."""

from pathlib import Path
from typing import Any

import polars as pl

from panelgrove.assets.scores import check_table, newest_period, stored_file, stored_rows
from panelgrove.cache.build import Build, Check
from panelgrove.cache.runner import Runner
from panelgrove.records import scores as kept
from panelgrove.records.history import read_kept
from panelgrove.records.scores import ScoreHistory, read_period
from panelgrove.records.validation import as_frame, validation_record
from panelgrove.study import Study
from panelgrove.study.live import live_settings

TURNOVER = Check("turnover", "No model trades far more than in validation.", blocking=False)
IC = Check("realised_ic", "The traded model's IC is within the validation range.", blocking=False)
NET = Check("net_return", "Its net return is within the validation range.", blocking=False)
AS_STORED = Check("as_stored", "The scores are those stored for this period.", blocking=False)
CHECKS = (IC, NET, TURNOVER, AS_STORED)


def history_state(runner: Runner) -> dict[str, Any]:
    """The stored files but those that this run stores, so that storing makes nothing stale."""
    history, identity = ScoreHistory.at(runner.location, runner.study), runner.identity()
    newest = newest_period(runner)

    def is_ours(path: Path) -> bool:
        return bool(read_period(path).select(*identity).row(0, named=True) == identity)

    files = [path for day, path in history.files().items() if day != newest or not is_ours(path)]
    files += [path for day, path in history.files("orders").items() if day != newest]
    files += [path for path in history.files("judged").values() if not is_ours(path)]
    source = kept.data_file(runner.location, runner.study)
    return {
        "folder": history.folder,
        "files": [*map(stored_file, files)],
        "identity": identity,
        "source": {"series": kept.series_of(runner.study), "data_file": source},
        "validation": validation_record(runner),
    }


def score_history(settings: Study, build: Build) -> dict[str, pl.DataFrame]:
    """Every period that was ever scored, and how those scores have done."""
    from panelgrove.live import judging, performance, window

    scored, ordered, stored = build.inputs["scores"], build.inputs["orders"], stored_rows(build)
    files, model = ScoreHistory(build.state["folder"]), ordered.read("live_book")["model"].item()
    period, day = _stamped(build, files, model), pl.col("timestamp")
    periods = {day: read_period(path) for day, path in files.files().items()}
    periods = {period["timestamp"][0]: period} | periods
    history = pl.concat((periods[day] for day in sorted(periods)), how="diagonal_relaxed")

    calendar = build.inputs["labeled_panel"].read("calendar")
    readable = window.readable(calendar, settings)["timestamp"]
    labels = judging.dispersions(stored.entry.read("labeled_panel", ["timestamp", "label"]))
    done, ready = files.files("judged"), judging.ready(labels, readable)
    books = pl.concat([ordered.read("orders")[:0], *map(read_kept, files.files("orders").values())])
    judged = judging.judge(history, books, ready.filter(~ready.is_in([*done])), stored, settings)
    record = pl.concat([*(read_period(p).select(*judging.RECORD) for p in done.values()), judged])
    record = record.filter(day <= readable[-1]).sort(judging.KEYS)

    validation = as_frame(build.state["validation"])
    reference = validation.join(labels, on="timestamp", how="left", maintain_order="left")
    ranges = performance.live_ranges(record, reference, settings)
    for check, measure in ((IC, "ic"), (NET, "net")):
        own = ranges.filter(model=model, measure=measure)
        build.check(check, performance.weak_models(own, measure), judged=len(own) > 0)
    # Trades that make up for a period that was never scored are larger than one period's.
    trades = scored.read("score_trades")
    consecutive = calendar["timestamp"][-2] in periods and bool((trades["last_weight"] != 0).any())
    heavy = performance.heavy_trading(trades, validation, settings) if consecutive else None
    build.check(TURNOVER, heavy, judged=consecutive and len(validation) > 0)
    again = period["timestamp"][0] in files.files()
    build.check(AS_STORED, performance.rescored(scored.read("scores"), history), judged=again)
    build.show({"periods": len(periods), "judged": record["timestamp"].n_unique()})
    stamps = {"format": kept.FORMAT, **build.state["identity"]}
    return {
        "score_history": history.drop(kept.UNPUBLISHED),
        "live_record": record,
        "live_ranges": ranges,
        "live_checks": pl.concat(
            [scored.read("checks"), ordered.read("checks"), check_table(build)]
        ),
        "validation": validation,
        "period": period,
        "judged": judged.with_columns(pl.lit(value).alias(name) for name, value in stamps.items()),
    }


def _stamped(build: Build, files: ScoreHistory, model: str) -> pl.DataFrame:
    """The newest scores, as they are stored."""
    newest, labelled = (
        build.inputs["live_panel"].read("newest").select("timestamp", "labelled").row(0)
    )
    stamps = {
        "format": kept.FORMAT,
        "stored_at": kept.now(),
        # Data that were cut back held this period's label when the later one was scored.
        "before_label": not labelled and all(day <= newest for day in files.files()),
        "fit_on": live_settings(build.settings).fit_on,
        **build.state["identity"],
        "traded_model": model,
        **build.state["source"],
    }
    scores = build.inputs["scores"].read("scores")
    return scores.with_columns(pl.lit(value).alias(name) for name, value in stamps.items())
