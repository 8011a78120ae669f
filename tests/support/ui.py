"""`panelgrove ui`, with the real web server and daemon."""

import json
import os
import signal
from contextlib import contextmanager
from http.client import HTTPConnection

import dagster as dg
import psutil
from dagster._core.execution.backfill import BulkActionStatus, PartitionBackfill
from support.studies import free_port, wait_for

# The daemon looks at backfills every 30 seconds, and has no setting for that. This has it look as
# soon as the runs that it launched are over.
HURRY = """
import sys
if "dagster._daemon" in sys.orig_argv:
    from dagster._daemon import backfill, controller

    def when_idle(context, *arguments, look=backfill.execute_backfill_iteration, **named):
        if all(run.is_finished for run in context.instance.get_runs()):
            yield from look(context, *arguments, **named)

    controller.DEFAULT_DAEMON_INTERVAL_SECONDS, backfill.execute_backfill_iteration = 0.5, when_idle
"""


class Server:
    def __init__(self, process, port):
        self.process, self.port = process, port
        self.address = f"http://127.0.0.1:{port}"

    def ask(self, query, **variables):
        connection = HTTPConnection("127.0.0.1", self.port)
        body = json.dumps({"query": query, "variables": variables})
        connection.request("POST", "/graphql", body, {"Content-Type": "application/json"})
        (answer,) = json.load(connection.getresponse())["data"].values()
        connection.close()
        return answer

    def wait_for_line(self, words):
        assert any(words in line for line in self.process.stdout)

    def backfill(self, folds):
        """What "Materialize all" sends for these folds."""
        assets = [node["assetKey"] for node in self.ask("{ assetNodes { assetKey { path } } }")]
        launched = self.ask(
            "mutation($p: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $p) "
            "{ __typename } }",
            p={"assetSelection": assets, "partitionNames": [str(fold) for fold in folds]},
        )
        assert launched == {"__typename": "LaunchBackfillSuccess"}

    def backfill_outcome(self):
        query = "{ partitionBackfillsOrError { ... on PartitionBackfills { results { status } } } }"
        return wait_for(
            lambda: {b["status"] for b in self.ask(query)["results"][:1]} - {"REQUESTED"}, 300
        ).pop()

    def stale(self):
        """The assets that show as out of date, in any fold."""
        nodes = self.ask("{ assetNodes { assetKey { path } isPartitioned staleStatus } }")
        by_fold = "query($k: [AssetKeyInput!]) { assetNodes(assetKeys: $k) { %s } }"
        keys = [node["assetKey"] for node in nodes if node["isPartitioned"]]
        nodes += self.ask(by_fold % "assetKey { path } staleStatus: staleStatusByPartition", k=keys)
        return {node["assetKey"]["path"][-1] for node in nodes if "STALE" in node["staleStatus"]}


def add_backfill(instance, assets):
    """Note an unfinished backfill of these assets, and return the tags of its runs."""
    backfill = PartitionBackfill(
        "asked",
        BulkActionStatus.REQUESTED,
        from_failure=False,
        tags={},
        backfill_timestamp=0.0,
        asset_selection=[dg.AssetKey(name) for name in assets],
        serialized_asset_backfill_data="{}",
    )
    instance.add_backfill(backfill)
    return {"dagster/backfill": backfill.backfill_id}


def alive(family):
    return [p for p in family if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


@contextmanager
def served(project, stop=signal.SIGINT):
    port, site = free_port(), project.study_file.with_name("site")
    site.mkdir(exist_ok=True)
    (site / "sitecustomize.py").write_text(HURRY)
    ui = project.start("ui", "--port", str(port), env=os.environ | {"PYTHONPATH": str(site)})
    try:
        server = Server(ui, port)
        server.wait_for_line("The UI is at")
        yield server
    finally:
        family = psutil.Process(ui.pid).children(recursive=True)
        ui.send_signal(stop)
        ui.communicate(timeout=60)
    assert len(family) >= 3
    wait_for(lambda: not alive(family), seconds=30 if stop == signal.SIGKILL else 0)
