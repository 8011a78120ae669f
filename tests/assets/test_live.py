import json
import shutil
from datetime import timedelta

import dagster as dg
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import spearmanr
from support.live import Feed, newest

from panelgrove.assets import automation, study_definitions
from panelgrove.errors import InputError
from panelgrove.live import score_frame
from panelgrove.records import scores as stored

KEYS = ["timestamp", "symbol", "model"]


class Sensor:
    """The study's real sensor, under a clock that the test winds."""

    def __init__(self, project, monkeypatch):
        self.definitions = study_definitions(project.study_file, project.folder)
        self.now, self.cursor = 0, None
        monkeypatch.setattr(automation, "time", self)

    def time(self):
        return self.now

    def requests(self):
        found = []
        for _ in range(3):
            self.now += 60
            context = dg.build_sensor_context(cursor=self.cursor)
            found.append(self.definitions.sensors[0](context))
            self.cursor = context.cursor
        return sum(isinstance(answer, dg.RunRequest) for answer in found)

    def run(self):
        assert self.requests() == 1
        return self.definitions.resolve_job_def("study").execute_in_process(
            tags={"dagster/sensor_name": "changed_inputs"}, raise_on_error=False
        )


def test_the_sensor_scores_each_month_as_a_fresh_run_would(tmp_path, monkeypatch):
    feed = Feed(tmp_path, holdout={"last": 2})
    project, first = feed.project, feed.score(-2)
    sensor = Sensor(project, monkeypatch)
    feed.deliver(-1, lambda panel: panel.with_columns(pl.col("momentum").reverse()))
    result = sensor.run()
    assert result.success
    second = project.table("scores")
    assert_frame_equal(second.drop("trade"), feed.fresh("fresh").drop("trade"))
    history = project.table("score_history").select(first.columns)
    assert_frame_equal(history, pl.concat([first, second]), check_exact=True)

    both = second.join(first, on=["symbol", "model"], how="full", coalesce=True).fill_null(0)
    moved = both.select("symbol", "model", trade=pl.col("weight") - pl.col("weight_right"))
    trades = project.table("score_trades").select(moved.columns)
    assert_frame_equal(trades, moved.filter(pl.col("trade") != 0), check_row_order=False)
    checks = {check.check_name: check for check in result.get_asset_check_evaluations()}
    assert checks["recent_data"].severity == dg.AssetCheckSeverity.WARN
    assert "not for today's market" in checks["recent_data"].description
    idle = project.table("live_checks").filter(pl.col("passed").is_null())["check"]
    assert {"fresh_inputs", "realised_ic", "net_return"} <= set(idle) and not checks.keys() & idle
    assert checks["universe_size"].severity == dg.AssetCheckSeverity.ERROR
    firm = second.filter(rank=1, model=project.table("live_book")["model"].item())["symbol"][0]
    assert firm in (project.folder / "live.html").read_text()
    assert firm not in (project.folder / "report.html").read_text()

    assert sensor.requests() == 0
    later = stored.now() + timedelta(days=46)
    monkeypatch.setattr(stored, "now", lambda: later)
    failed = [c.check_name for c in sensor.run().get_asset_check_evaluations() if not c.passed]
    assert failed == ["fresh_inputs"]
    assert sensor.requests() == 0


def test_sealed_labels_reach_nothing_that_is_published(tmp_path):
    found = []
    for sign in (1, -1):
        feed = Feed(tmp_path / str(sign), portfolio={"speed": 0.5})
        sealed = pl.col("timestamp").dt.offset_by("1mo") >= feed.project.study.holdout.start
        label = pl.col(feed.label)
        feed.whole = feed.whole.with_columns(pl.when(sealed).then(label * sign).otherwise(label))
        feed.score(-2), feed.score(-1)
        assert feed.openings() == 0
        found.append(feed.project)
    for name in ("scores.csv", "trades.csv", "live.html", "tables/score_contributions.parquet"):
        assert (found[0].folder / name).read_bytes() == (found[1].folder / name).read_bytes()
    assert found[0].table("live_record").is_empty()


def test_nothing_after_the_decision_moves_a_score_fitted_on_all(tmp_path):
    feed = Feed(tmp_path, live={"fit_on": "all"})
    before, market = feed.score(-3), feed.project.study.market.path
    assert feed.project.table("live_models")["train_end"][0] == feed.months[-4]
    feed.whole.filter(pl.col("timestamp") <= feed.months[-3]).write_parquet(feed.project.panel_file)
    pl.read_parquet(market).filter(pl.col("timestamp") <= feed.months[-3]).write_parquet(market)
    assert_frame_equal(feed.fresh("fresh"), before, check_exact=True)


def test_fitting_on_all_opens_the_holdout_once_and_never_unattended(tmp_path):
    feed = Feed(tmp_path, live={"fit_on": "all"}, market=None, models=["ridge"])
    project = feed.project

    def unattended():
        with project.opened() as run:
            run.tags = {"dagster/schedule_name": "study_schedule"}
            run.runner.build_all("score_history")
            run.publish()

    feed.deliver(-3)
    with pytest.raises(InputError, match="no schedule or sensor"):
        unattended()
    refused = project.invoke("score")
    assert (refused.exit_code, "--reason TEXT" in refused.output) == (2, True)
    assert feed.openings() == 0
    assert not (project.folder / "store" / "live_panel").exists()
    assert "This opens the holdout" in project.run("--reason", "going live").output
    assert project.table("holdout_status")["openings"].item() == 1
    assert (project.folder / "report.html").exists()
    feed.deliver(-2)
    unattended()
    assert feed.openings() == 1
    project.configure(fit_label="demeaned")
    with pytest.raises(InputError, match="no schedule or sensor"):
        unattended()
    feed.score(-2)
    assert feed.openings() == 2
    assert "as_stored" in feed.warnings()


def test_a_reversed_signal_warns_and_a_period_stored_with_its_label_is_not_judged(tmp_path):
    folds = {"count": 1, "validation": 36}
    feed = Feed(tmp_path, live={"fit_on": "all"}, market=None, models=["ridge"], folds=folds)
    project, label = feed.project, pl.col(feed.label)
    project.configure(triage={"leak_ic": 1})
    strong = label + 0.15 * pl.col("momentum").rank().over("timestamp").fill_null(100) / 100
    sign = pl.when(pl.col("timestamp") >= feed.months[-4]).then(-1).otherwise(1)
    feed.whole = feed.whole.with_columns(strong * sign)
    feed.whole.filter(pl.col("timestamp") <= feed.months[-5]).write_parquet(project.panel_file)
    project.build("model_scores", "portfolio_scores", "score_history")
    for month in (-4, -3, -2):
        feed.score(month)
        assert feed.warnings() == set()
    feed.score(-1)
    assert feed.warnings() == {"realised_ic", "net_return"}
    assert project.build("score_history") == set()
    record = project.table("live_record")
    assert record["timestamp"].to_list() == feed.months[-4:-1].to_list()
    rows = project.table("score_history").filter(timestamp=feed.months[-2])
    rows = rows.join(feed.whole, on=["timestamp", "symbol"]).drop_nulls(feed.label)
    assert record["ic"][-1] == pytest.approx(spearmanr(rows["score"], rows[feed.label])[0])

    history = project.table("score_history")
    shutil.rmtree(project.folder / "store")
    feed.score(-1, lambda panel: panel.with_columns(-pl.col("momentum")))
    assert_frame_equal(project.table("score_history"), history, check_exact=True)


def _last(panel):
    return panel.filter(pl.col("timestamp") == pl.col("timestamp").max())


def _repeated(panel):
    earlier = panel.filter(pl.col("timestamp") < pl.col("timestamp").max())
    return pl.concat([earlier, _last(earlier).with_columns(timestamp=panel["timestamp"].max())])


def _early(panel):
    return panel.with_columns(
        pl.col("timestamp").replace(day := panel["timestamp"].max(), day.replace(day=9))
    )


def _three_quarters(panel):
    return panel.join(_last(panel).gather_every(4), on=["timestamp", "symbol"], how="anti")


@pytest.mark.parametrize(
    ("change", "check"),
    [
        (newest(None), "feature_coverage"),
        (newest(0), "feature_coverage"),
        (_three_quarters, "universe_size"),
        (_repeated, "new_values"),
        (_early, "complete_period"),
    ],
)
def test_bad_input_blocks_and_stores_nothing(tmp_path, change, check):
    feed = Feed(tmp_path, market=None)
    feed.deliver(-1, change)
    assert _blocked_by(feed.project) == [check]


def test_a_market_file_that_stops_blocks(tmp_path):
    feed = Feed(tmp_path)
    market = feed.project.study.market.path
    pl.read_parquet(market).filter(pl.col("timestamp") <= feed.months[-3]).write_parquet(market)
    assert _blocked_by(feed.project) == ["fresh_inputs"]


def test_labels_that_stop_block_only_if_they_may_be_read(tmp_path):
    feed = Feed(tmp_path, market=None, models=["ridge"])
    arrived = pl.when(pl.col("timestamp") < feed.months[-5]).then(feed.label)
    feed.deliver(-1, lambda panel: panel.with_columns(arrived))
    feed.project.build("scores")
    feed.project.configure(live={"fit_on": "all"})
    assert _blocked_by(feed.project) == ["fresh_inputs"]


def _blocked_by(project):
    with project.runner() as runner:
        runner.build_all("live_panel", *runner.graph.keys() & {"market"})
        result = runner.build("scores")
    assert isinstance(result.error, InputError)
    assert not stored.ScoreHistory.at(project.location).files()
    failed = [name for name, problem in result.outcomes[0].checks.items() if problem]
    return [name for name in failed if name != "recent_data"]


def test_every_model_explains_itself_and_scores_a_raw_frame(tmp_path):
    own = {"name": "mine", "class": "sklearn.linear_model.Ridge"}
    small = {"n_estimators": 2}
    feed = Feed(
        tmp_path,
        models=["tree", "frontier", "forest", "boost", own],
        trees={"forest": small, "boost": small},
        constructed={"composites": {"both": ["momentum", "quality"]}},
    )
    project = feed.project
    start = feed.months[-20].replace(day=1)
    project.configure(holdout={"start": start, "end": feed.months[-10]})
    scores = feed.score(-1, newest(pl.col("momentum") * 1000))
    assert feed.warnings() == {"feature_drift"}
    assert scores["timestamp"].unique().item() == feed.months[-1]
    parts = project.table("score_contributions")
    assert {"both", "p_volatile"} <= set(parts["feature"])
    sums = scores.join(parts.group_by(KEYS).agg(pl.col("contribution").sum()), on=KEYS)
    assert set(sums["model"]) == {"ridge", "tree", "frontier", "forest", "boost"}
    np.testing.assert_allclose(sums["contribution"], sums["score"], atol=1e-12)
    fits = project.table("live_models")
    assert "no contributions" in fits.filter(model="mine")["note"].item()

    raw = feed.whole.filter(timestamp=feed.months[-1]).drop(feed.label).reverse()
    market = pl.read_parquet(project.study.market.path)
    market = market.rename({project.study.market.volatility_index: "volatility_index"})
    for model, definition in fits.select("model", "definition").drop_nulls().iter_rows():
        found = score_frame(definition, raw, market).reverse()
        assert_frame_equal(found, scores.filter(model=model).select(found.columns), abs_tol=1e-9)
        if "p_volatile" in json.loads(definition)["inputs"]["date_level"]:
            with pytest.raises(InputError, match="Give `market`"):
                score_frame(definition, raw)
    with pytest.raises(InputError, match="1 of the 30 firms"):
        score_frame(definition, raw.head(1), market)


def test_a_folds_model_scores_a_raw_frame_as_it_did_in_validation(finished):
    study, fold = finished.study, {"fold": 2, "model": "frontier"}
    published = finished.table("predictions").filter(**fold)
    raw = pl.read_parquet(finished.panel_file).join(published, ["timestamp", "symbol"])
    market = pl.read_parquet(study.market.path)
    found = score_frame(
        finished.table("fitted_models").filter(**fold)["definition"].item(),
        raw,
        market.rename({study.market.volatility_index: "volatility_index"}),
        study=study,
        regime_model=finished.table("regime_models").filter(fold=2)["definition"].item(),
    )
    np.testing.assert_allclose(found["score"], raw["prediction"], atol=1e-9)


def test_score_needs_no_section_and_a_run_leaves_its_files_until_they_are_stale(project):
    result = project.invoke("score")
    assert result.exit_code == 0, result.output
    assert project.computed() == {"live_panel", "scores", "orders", "score_history", "live_report"}
    assert "shares need a price" in result.output
    assert project.table("live_checks").filter(check="as_stored")["passed"].item() is None
    assert (project.folder / "report.html").exists()
    project.build("folds")
    assert pl.read_csv(project.folder / "scores.csv").height == project.table("scores").height
    project.configure(fit_label="demeaned")
    project.build("folds")
    assert not (project.folder / "scores.csv").exists()
    assert len(stored.ScoreHistory.at(project.location).files()) == 1
