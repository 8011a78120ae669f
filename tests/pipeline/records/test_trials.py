import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from arch.bootstrap import StepM
from scipy.stats import false_discovery_control

from panelgrove.cache.location import Location
from panelgrove.errors import InputError
from panelgrove.evaluation import mean_test
from panelgrove.numerics.search import DRAWS, SEED, confidence_set, step_down
from panelgrove.records.events import Event
from panelgrove.records.search import by_calendar, search_tables
from panelgrove.records.trials import Series, Trial, TrialRecord
from panelgrove.report.findings import by_topic, findings
from panelgrove.report.findings.trials import about_trials
from panelgrove.report.table_source import TableSource

STORED = Path(__file__).parents[2] / "stored" / "trials_1"
MONTHS = pl.date_range(date(2000, 1, 1), date(2009, 12, 1), "1mo", eager=True).dt.month_end()
NOISE = np.random.default_rng(0).normal(0, 0.02, (120, 40))


def trial(number, returns=NOISE[:, 0], earned=MONTHS, run=(), **fields):
    p = mean_test(returns).p_value
    figures = {"annual_return": 12 * returns.mean(), "sharpe": returns.mean() / returns.std()}
    series = Series(
        model="ridge",
        source="paper",
        earned=list(earned),
        returns=returns.tolist(),
        **figures | {"p_value": p, "p_holm": p},
    )
    event = {
        "kind": "run",
        "time": datetime(2020, 1, 1, tzinfo=UTC) + timedelta(number),
        "seal": date(2010, 1, 1),
        "last": None,
        "frequency": "monthly",
        "label_file": "panel.parquet",
        **dict.fromkeys(("settings_digest", "data_digest", "label_mark"), "a"),
    }
    usual = {
        "settings": {"n": str(number), "triage.fdr_method": '"bh"', "triage.fdr_alpha": "0.05"},
        "settings_digest": str(number),
        "features": {"value": 0.5},
        "models": [series],
    }
    same = {"inputs": "", "label_digest": "", "span": 1, "whole": True, "candidates": {}}
    return Trial(run=Event(**event | dict(run)), **usual | same | fields)


def record(folder, name="study", out=None):
    return TrialRecord(Location.of(folder / f"{name}.yaml", out))


def test_the_step_down_rejects_what_stepm_does():
    returns = NOISE[:, :12] + np.linspace(0, 0.01, 12)
    adjusted = step_down(returns, 2)
    for level in (0.05, 0.2):
        oracle = StepM(np.zeros(120), -returns, level / 2, 2, DRAWS, seed=SEED)
        oracle.compute()
        assert 0 < len(oracle.superior_models) < 12
        assert np.flatnonzero(adjusted <= level).tolist() == oracle.superior_models


def test_the_luckiest_of_many_does_not_earn_but_copies_of_one_cost_nothing():
    lucky = NOISE[:, 0] - NOISE[:, 0].mean()
    lucky += 2.7 * mean_test(lucky).se
    p_search = {}
    for name, others in {"noise": NOISE[:, 1:], "copies": lucky[:, None] + NOISE / 100}.items():
        trials = [trial(0, lucky), *(trial(n, r) for n, r in enumerate(others.T, 1))]
        table = search_tables(trials, trials[0])["trials"]
        assert (table["p_search"] >= table["p_value"]).all()
        assert (table.filter(pl.col("annual_return") < 0)["p_search"] == 1).all()
        p_search[name] = table.filter("current")["p_search"].item()
    assert p_search["copies"] < 0.05 < 0.1 < p_search["noise"]


def test_only_a_clearly_lower_sharpe_ratio_is_told_from_the_best():
    good = NOISE[:, 0] + 0.02
    returns = np.column_stack([good, 3 * good, NOISE[:, 1] + 0.02, NOISE[:, 2], np.zeros(120)])
    assert (confidence_set(returns, 2) >= 0.05).tolist() == [True, True, True, False, False]


def test_other_frequencies_delays_and_spans_meet_by_calendar_period():
    monthly = NOISE[:, 0]
    quarters = monthly.reshape(-1, 3).sum(axis=1)
    trials = [
        trial(0),
        trial(1, earned=MONTHS + timedelta(3)),
        trial(2, quarters[4:], MONTHS[2::3][4:], run={"frequency": "quarterly"}),
    ]
    returns, overlap = by_calendar([(each, each.models[0]) for each in trials])
    expected = np.column_stack([quarters, quarters, [*[np.nan] * 4, *quarters[4:]]])
    np.testing.assert_allclose(returns, expected)
    assert overlap == 1


def test_series_too_short_to_resample_get_holms_bound():
    trials = [trial(n, NOISE[:8, n] + 0.05, MONTHS[:8]) for n in range(2)]
    best = search_tables(trials, None)["trials"].sort("p_value").row(0, named=True)
    assert (best["p_search"], best["p_best"]) == (2 * best["p_value"], None)


def test_features_and_candidates_of_earlier_trials_count():
    earlier = {f"idea_{n}": 0.3 + n / 100 for n in range(20)}
    trials = [
        trial(0, features=earlier, candidates=earlier, models=[]),
        trial(1, features={"idea_0": 0.3, "new": 0.01}, candidates={"new": 1e-4}),
    ]
    tables = search_tables(trials, trials[1])
    rows = tables["trial_features"].filter(test="ic")
    np.testing.assert_allclose(rows["p_search"], false_discovery_control([*earlier.values(), 0.01]))
    assert tables["trial_features"].filter("current")["p_search"][-1] == pytest.approx(21e-4)
    tables["triage_ledger"] = pl.DataFrame({"feature": ["new"], "confirmed": [True]})
    tables["candidate_verdicts"] = pl.DataFrame({"feature": ["new"], "adds": [True]})
    doubt, rest, *_ = about_trials(TableSource(tables)).sentences
    assert doubt == "Allowing for all 21 tests of features on these data, new could be chance."
    assert rest.startswith("None of 2 trials")


@pytest.mark.parametrize(("p_search", "earns"), [(0.01, True), (0.3, False)])
def test_the_headline_follows_the_search(finished, p_search, earns):
    own = finished.table("trials").with_columns(p_search=p_search)
    trials = pl.concat([own, own.with_columns(pl.col("trial") + 1, current=False)])
    tables = {"portfolio_scores": finished.table("portfolio_scores"), "trials": trials}
    headline = by_topic(TableSource(tables))[0].headline
    assert headline.endswith("(allowing for 2 trials)")
    assert headline.startswith("No model earns") != earns
    assert f"p = {p_search:.3f}, adjusted for 2 trials" in " ".join(findings(tables))


def test_runs_at_once_lose_nothing_and_repeat_nothing(tmp_path):
    trials = [trial(n % 4, run={"time": datetime.now(UTC)}) for n in range(8)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda each: record(tmp_path).add(each), trials))
    assert sorted(each.settings_digest for each in record(tmp_path).own()) == list("0123")
    assert len(list((tmp_path / "study.trials").iterdir())) == 4


def test_a_killed_write_leaves_the_record_whole_and_damage_is_refused(tmp_path):
    kept = record(tmp_path)
    kept.add(trial(0))
    (kept.folder / f".{trial(1).name}.json.draft").write_text('{"form')
    assert len(kept.own()) == 1
    kept.add(trial(1))
    assert len(kept.own()) == 2
    (kept.folder / f"{trial(1).name}.json").write_text('{"form')
    with pytest.raises(InputError, match="is damaged"):
        kept.own()


def test_the_results_folder_takes_the_trials_of_a_read_only_study(tmp_path):
    (home := tmp_path / "home").mkdir(mode=0o555)
    kept = record(home, out=tmp_path / "out")
    kept.add(trial(0))
    assert not list(home.iterdir())
    home.chmod(0o755)
    kept.add(trial(1))
    assert len(kept.search(trial(1))) == 2


def test_other_studies_count_only_on_the_same_data(tmp_path):
    other = {"data_digest": "b", "label_mark": "b"}
    record(tmp_path, "variant").add(trial(0))
    record(tmp_path, "horizon").add(trial(1, run=other, label_digest="longer"))
    record(tmp_path).add(trial(2, run=other))
    assert [each.settings_digest for each in record(tmp_path).search(trial(3))] == list("013")


@pytest.mark.parametrize(
    ("earlier", "trials"),
    [
        ({"models": [], "whole": False}, 1),
        ({"features": {}, "whole": False}, 1),
        ({"models": [], "whole": False, "features": {"value": 0.1}}, 2),
        ({"returns": NOISE[:, 1]}, 2),
        ({"returns": NOISE[:, 1], "run": {"seal": date(2009, 12, 1)}}, 1),
    ],
)
def test_the_same_settings_are_a_new_trial_only_if_something_new_was_tried(
    tmp_path, earlier, trials
):
    kept, present = record(tmp_path), trial(1, settings_digest="0")
    kept.add(trial(0, **earlier))
    unrecorded = kept.search(present)
    kept.add(present)
    for found in (unrecorded, kept.search(present)):
        assert (len(found), found[-1].name) == (trials, present.name)


def test_a_run_without_the_ledger_is_no_new_trial_when_the_seal_rolls(tmp_path):
    own = record(tmp_path)
    for month, whole in enumerate([False, True, False, True], 1):
        about = {"settings_digest": "same", "run": {"seal": date(2010, month, 1)}, "whole": whole}
        present = trial(month, NOISE[:, month], **about, **({} if whole else {"features": {}}))
        own.add(present)
        assert [each.name for each in own.search(present)] == [present.name]


def test_a_stored_record_opens(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "study.trials")
    trials = record(tmp_path).own()
    assert {f"{each.name}.json" for each in trials} == {path.name for path in folder.iterdir()}
    table = search_tables(trials, trials[0])["trials"]
    assert [json.loads(each) for each in table["settings"]] == [
        {"portfolio.cost_bps": cost} for cost in (5, 20)
    ]
    for each, p_value in zip(trials, table["p_value"], strict=True):
        assert mean_test(each.models[0].returns).p_value == pytest.approx(p_value)
