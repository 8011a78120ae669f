"""A small study on disk, and the ways that tests run and change it."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import dagster as dg
import polars as pl
import yaml
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

from panelgrove.assets.graph import study_graph
from panelgrove.cache.location import Location
from panelgrove.cache.pool import Pool
from panelgrove.cli import app
from panelgrove.resources.study import REASON, open_run
from panelgrove.simulation import simulate_market
from panelgrove.study import load_study

FOLDS = 3


@cache
def _market():
    return simulate_market(firms=200, months=112, noise=2)


@dataclass
class Project:
    study_file: Path
    folder: Path

    @classmethod
    def simulate(cls, root):
        return cls(_market().write(root, folds=FOLDS, train=60), root / "results")

    def copy(self, root):
        shutil.copytree(self.study_file.parent, root, dirs_exist_ok=True)
        return Project(root / self.study_file.name, root / self.folder.name)

    @property
    def study(self):
        return load_study(self.study_file)

    @property
    def panel_file(self):
        return self.study_file.with_name("panel.parquet")

    def configure(self, **sections):
        """Merge settings into the study file. None removes a section."""
        settings = yaml.safe_load(self.study_file.read_text())
        for key, value in sections.items():
            merge = isinstance(value, dict) and key != "holdout"
            settings[key] = settings.get(key, {}) | value if merge else value
        kept = {key: value for key, value in settings.items() if value is not None}
        self.study_file.write_text(yaml.safe_dump(kept, sort_keys=False))

    def edit_panel(self, change):
        change(pl.read_parquet(self.panel_file)).write_parquet(self.panel_file)

    def arguments(self, command, *options):
        return [command, str(self.study_file), "--out", str(self.folder), *options]

    def invoke(self, command, *options):
        return CliRunner().invoke(app, self.arguments(command, *options), catch_exceptions=False)

    def run(self, *options):
        result = self.invoke("run", *options)
        assert result.exit_code == 0, result.output
        return result

    def start(self, command, *options, **popen):
        arguments = [sys.executable, "-m", "panelgrove", *self.arguments(command, *options)]
        return subprocess.Popen(
            arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **popen
        )

    def dagster(self, *arguments):
        """Dagster's own command line, on this project's instance."""
        variables = {
            "PANELGROVE_STUDY": str(self.study_file),
            "PANELGROVE_OUT": str(self.folder),
            "DAGSTER_HOME": str(self.folder / "dagster"),
        }
        return subprocess.run(
            [sys.executable, "-m", "dagster", *arguments],
            env=os.environ | variables,
            cwd=self.study_file.parent,
            capture_output=True,
            text=True,
        )

    @property
    def location(self):
        return Location(self.study_file, self.folder)

    @contextmanager
    def opened(self, extra=(), reason="a test"):
        graph_of = partial(study_graph, extra=extra)
        with (
            closing(Pool(self.study.compute)) as pool,
            open_run(self.location, graph_of, pool) as run,
        ):
            run.tags = {REASON: reason}
            yield run

    @contextmanager
    def runner(self):
        with self.opened() as run:
            yield run.runner

    def build(self, *stages, extra=()):
        """Build and publish without Dagster, and return the stages that had to be computed."""
        with self.opened(extra) as run:
            computed = set()
            for name in run.runner.graph.upstream(*stages or run.runner.graph):
                result = run.runner.build(name)
                if result.error:
                    raise result.error
                computed |= {name for outcome in result.outcomes if outcome.computed}
            run.publish()
        return computed

    def table(self, name):
        return pl.read_parquet(self.folder / "tables" / f"{name}.parquet")

    def tables(self):
        return {p.stem: pl.read_parquet(p) for p in (self.folder / "tables").glob("*.parquet")}

    def published(self):
        paths = [*(self.folder / "tables").iterdir(), self.folder / "report.html"]
        return {path.name: path.read_bytes() for path in paths}

    def instance(self):
        return dg.DagsterInstance.from_config(str(self.folder / "dagster"))

    def events(self, kind, run_id=None):
        """The events of one run; by default, of the latest."""
        with self.instance() as instance:
            run_id = run_id or instance.get_runs(limit=1)[0].run_id
            return instance.all_logs(run_id, of_type=kind)

    def materializations(self, run_id=None):
        """Those of the stages, and not of the views of their tables."""
        events = self.events(dg.DagsterEventType.ASSET_MATERIALIZATION, run_id)
        found = (event.asset_materialization for event in events)
        found = [m for m in found if "computed" in m.metadata]
        return {(m.asset_key.to_user_string(), m.partition): m.metadata for m in found}

    def computed(self, run_id=None):
        found = self.materializations(run_id)
        return {asset for (asset, _), metadata in found.items() if metadata["computed"].value}

    def checks(self):
        events = self.events(dg.DagsterEventType.ASSET_CHECK_EVALUATION)
        found = (event.dagster_event.event_specific_data for event in events)
        return {(c.asset_key.to_user_string(), c.check_name, c.partition): c for c in found}


def computed_in(result):
    """The stages that a Dagster run in this process computed, and did not find in the store."""
    found = (event.materialization for event in result.get_asset_materialization_events())
    fresh = [m for m in found if "computed" in m.metadata and m.metadata["computed"].value]
    return {m.asset_key.to_user_string() for m in fresh}


def assert_same_tables(found, expected):
    assert found.keys() == expected.keys()
    for name, table in expected.items():
        assert_frame_equal(found[name], table, check_exact=True)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=120):
    """The pauses grow, since a look may cost more than the pause before it."""
    deadline, pause = time.monotonic() + seconds, 0.05
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause := min(1.1 * pause, 0.5))
    return result
