"""Serves Dagster's web UI and daemon on loopback, and leaves no process behind."""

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
from pathlib import Path

import psutil

from panelgrove.assets.automation import shape
from panelgrove.errors import InputError
from panelgrove.resources.instance import instance_home
from panelgrove.resources.results import locked
from panelgrove.study import load_study

HOST = "127.0.0.1"
GRACE_SECONDS = 10

log = logging.getLogger(__name__)


def serve(study_file: Path, folder: Path, port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(f"Port {port} is not free. Choose another with --port.") from error
    with locked(folder):
        home = instance_home(folder)
    study = {"PANELGROVE_STUDY": str(study_file), "PANELGROVE_OUT": str(folder)}
    command = [sys.executable, "-m", "dagster", "dev", "-m", "panelgrove.definitions"]
    with (home / "server.log").open("wb") as output:
        server = psutil.Popen(
            [*command, "--host", HOST, "--port", str(port)],
            cwd=home,
            env={**os.environ, **study, "DAGSTER_HOME": str(home)},
            stdin=subprocess.DEVNULL,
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
        _supervise(server, family, study_file, port)
        raise OSError(f"Dagster stopped by itself. See {output.name}.")
    except KeyboardInterrupt:
        log.info("Stopping Dagster.")
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_IGN)
        _end(server, family)


def _supervise(server: psutil.Popen, family: set[psutil.Process], file: Path, port: int) -> None:
    """While the server runs, note its descendants and reload it if the study's shape changes."""
    loaded, announced = shape(load_study(file)), False
    while server.poll() is None:
        _note_descendants(family)
        if not announced and (announced := _ask(port, "{ version }")):
            log.info("The UI is at http://%s:%d. Ctrl-C stops it.", HOST, port)
        with suppress(InputError):
            current = shape(load_study(file))
            if current != loaded and _ask(port, "mutation { reloadWorkspace { __typename } }"):
                loaded = current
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


def _note_descendants(family: set[psutil.Process]) -> None:
    """A process whose parent has died can no longer be found from it, so they are remembered."""
    family -= {process for process in family if not process.is_running()}
    for process in list(family):
        with suppress(psutil.NoSuchProcess):
            family.update(process.children(recursive=True))


def _end(server: psutil.Popen, family: set[psutil.Process]) -> None:
    _note_descendants(family)
    with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
        server.terminate()
        server.wait(GRACE_SECONDS)
    _note_descendants(family)
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(family, timeout=2)
