import dagster as dg
import pytest
from dagster._core.code_pointer import ModuleCodePointer
from dagster._core.origin import JobPythonOrigin, RepositoryPythonOrigin
from sqlalchemy import Engine, event

from panelgrove.cache.location import Location
from panelgrove.cli.instance import end_unfinished_runs, instance_home, open_instance, owner_tag
from panelgrove.cli.launch import FROM_COMMAND_LINE


def report(instance, count):
    for _ in range(count):
        instance.report_runless_asset_event(dg.AssetMaterialization("noted"))


def noted(instance):
    return len(instance.fetch_materializations(dg.AssetKey("noted"), limit=99).records)


def test_events_share_a_connection_and_others_see_them_at_once(unrun):
    opened = []

    def count(*_):
        opened.append(1)

    with open_instance(unrun.location) as instance:
        report(instance, 1)
        event.listen(Engine, "connect", count)
        report(instance, 20)
        event.remove(Engine, "connect", count)
        with unrun.instance() as other:
            assert noted(other) == 21
    assert opened == []
    # SQLite removes this file when the last connection closes.
    assert not list(instance_home(unrun.location).rglob("*-wal"))


def launched_from(location):
    pointer = ModuleCodePointer("panelgrove.definitions", "defs", str(instance_home(location)))
    return JobPythonOrigin("study", RepositoryPythonOrigin("python", pointer))


@pytest.mark.parametrize("shared", [True, False])
def test_only_a_folders_own_unfinished_runs_are_ended(unrun, tmp_path, shared):
    ours, theirs = unrun.location, Location(unrun.study_file, tmp_path / "theirs")
    if shared:
        instance_home(ours).mkdir(parents=True)
        settings = f"storage: {{sqlite: {{base_dir: '{tmp_path / 'log'}'}}}}"
        (instance_home(ours) / "dagster.yaml").write_text(settings)
    runs = {
        "our command": {"tags": FROM_COMMAND_LINE | owner_tag(ours)},
        "their command": {"tags": FROM_COMMAND_LINE | owner_tag(theirs)},
        "our ui": {"job_code_origin": launched_from(ours)},
        "their ui": {"job_code_origin": launched_from(theirs)},
        "unrelated": {"job_name": "nightly_load"},
        "unmarked": {},
    }
    with open_instance(ours) as instance:
        for name, run in runs.items():
            started = {"job_name": "study", "run_id": name, "status": dg.DagsterRunStatus.STARTED}
            instance.add_run(dg.DagsterRun(**started | run))

        def ended():
            return {run.run_id for run in instance.get_runs() if run.is_finished}

        end_unfinished_runs(instance, ours, FROM_COMMAND_LINE)
        assert ended() == {"our command"}
        end_unfinished_runs(instance, ours)
        assert ended() == {"our command", "our ui", *([] if shared else ["unmarked"])}
