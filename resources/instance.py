"""The Dagster instance inside a results folder, which the command line and the UI share."""

import shutil
from pathlib import Path

import dagster as dg
import yaml

SETTINGS = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
}


def instance_home(results: Path) -> Path:
    """Create the instance if need be. It appears by one rename, so a kill cannot half make it."""
    home, draft = results / "dagster", results / ".dagster-draft"
    if not (home / "dagster.yaml").exists():
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        (draft / "dagster.yaml").write_text(yaml.safe_dump(SETTINGS))
        with _open(draft) as instance:
            # Each database is created on first use.
            instance.get_runs_count(), instance.all_asset_keys(), instance.all_instigator_state()
        draft.rename(home)
    return home


def open_instance(results: Path) -> dg.DagsterInstance:
    """The instance, for a run in this process."""
    return _open(instance_home(results))


def _open(home: Path) -> dg.DagsterInstance:
    event_log = {
        "module": "panelgrove.resources.event_log",
        "class": "OpenEventLog",
        "config": {"base_dir": str(home / "history" / "runs")},
    }
    return dg.DagsterInstance.local_temp(str(home), overrides={"event_log_storage": event_log})
