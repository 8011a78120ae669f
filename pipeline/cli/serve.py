"""Serves Dagster's web UI and daemon on loopback, and leaves no process or open run behind."""

import json
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from http.client import HTTPConnection

import psutil
from filelock import Timeout

from panelgrove.cache.location import Location
from panelgrove.cli import keeper
from panelgrove.cli.instance import end_unfinished_runs, instance_home, open_instance
from panelgrove.cli.launch import checked_definitions
from panelgrove.errors import InputError

HOST = "127.0.0.1"

log = logging.getLogger(__name__)


def serve(location: Location, port: int) -> None:
    checked_definitions(location)
    lock, address = location.lock("ui"), location.store / ".ui-address"
    try:
        lock.acquire(blocking=False)
    except Timeout:
        where = address.read_text() if address.exists() else "another port"
        raise InputError(
            f"A UI already serves {location.folder}, at {where}. Use that one, or stop it first: "
            "two would each run the schedule."
        ) from None
    try:
        try:
            socket.create_server((HOST, port)).close()
        except OSError as error:
            raise InputError(f"Port {port} is not free. Choose another with --port.") from error
        address.write_text(f"http://{HOST}:{port}")
        _end_orphaned_runs(location)
        _serve(location, port)
    finally:
        lock.release()


def _end_orphaned_runs(location: Location) -> None:
    """With the folder held and no UI serving it, none of its runs still has a process."""
    with open_instance(location) as instance:
        end_unfinished_runs(instance, location)


def _serve(location: Location, port: int) -> None:
    home = instance_home(location)
    variables = {
        "PANELGROVE_STUDY": str(location.study_file),
        "PANELGROVE_OUT": str(location.folder),
        "DAGSTER_HOME": str(home),
        "DAGSTER_DISABLE_TELEMETRY": "1",
    }
    dagster = [sys.executable, "-m", "dagster", "dev", "-m", "panelgrove.definitions"]
    with (home / "server.log").open("wb") as output:
        server = psutil.Popen(
            [sys.executable, "-m", keeper.__name__, *dagster, "--host", HOST, "--port", str(port)],
            cwd=home,
            env=os.environ | variables,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    stops = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
    family = {server}
    try:
        for stop in stops:
            signal.signal(stop, signal.default_int_handler)
        log.info("Starting Dagster. Its log is %s.", output.name)
        _supervise(server, family, location, port)
        raise OSError(f"Dagster stopped by itself. See {output.name}.")
    except KeyboardInterrupt:
        log.info("Stopping Dagster.")
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_IGN)
        server.stdin.close()
        with suppress(psutil.TimeoutExpired):
            server.wait(keeper.GRACE_SECONDS + 5)
        keeper.kill_family(family)
        # A run of the command line may hold the folder. The next start then does this.
        with suppress(Timeout), location.lock("run").acquire(blocking=False):
            _end_orphaned_runs(location)


def _supervise(
    server: psutil.Popen, family: set[psutil.Process], location: Location, port: int
) -> None:
    """While the server runs, reload it after each edit of the study, so that it shows as stale."""
    loaded, announced, problem = location.load(), False, ""
    while server.poll() is None:
        keeper.note_descendants(family)
        if not announced and (announced := _ask(port, "{ version }")):
            log.info("The UI is at http://%s:%d. Ctrl-C stops it.", HOST, port)
        try:
            if (current := location.load()) != loaded:
                checked_definitions(location)
                if _ask(port, "mutation { reloadWorkspace { __typename } }"):
                    log.info("The study changed, and the UI has reloaded it.")
                    loaded = current
            problem = ""
        except InputError as error:
            if str(error) != problem:
                log.warning("The UI keeps the study as it was. %s", problem := str(error))
        time.sleep(1)


def _ask(port: int, query: str) -> bool:
    """Send the server a GraphQL query, and say whether it was answered."""
    connection = HTTPConnection(HOST, port, timeout=60)
    try:
        body = json.dumps({"query": query})
        connection.request("POST", "/graphql", body, {"Content-Type": "application/json"})
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
