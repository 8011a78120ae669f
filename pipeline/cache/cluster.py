"""A `dask.distributed` cluster whose workers run this very code."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any
from uuid import uuid4

from panelgrove.cache.code import package_digest
from panelgrove.cache.progress import PROGRESS
from panelgrove.errors import InputError
from panelgrove.numerics.parallel import call_as_worker

CONNECT_SECONDS = 3
WORKER_SECONDS = 10
"""How long a run waits while the cluster has no worker."""

_OTHER_VERSIONS = (
    "does not run this version of panelgrove and its numerical libraries. Install the same "
    "versions there, and restart it."
)


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError(
                "compute.scheduler needs the cluster extra. Install it with: "
                "pip install '.[cluster]'"
            ) from error
        self.address = address
        try:
            self._client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address} ({error}). Start one with `dask "
                "scheduler`, or remove compute.scheduler from the study to use this machine."
            ) from error
        try:
            self._require_workers()
        except InputError:
            self.close()
            raise

    def close(self) -> None:
        self._client.close()

    def submit(self, function: Callable[[Any], Any], item: Any) -> Any:
        """A worker may join at any time, so each checks its own version before it unpacks work."""
        import cloudpickle

        work, expected = cloudpickle.dumps((call_as_worker, function, item)), package_digest()
        # Dask's dashboard and logs group tasks by the start of their keys.
        stage = next((task.description for task in reversed(PROGRESS.tasks)), "panelgrove")
        return self._client.submit(_checked(expected), work, key=f"{stage}-{uuid4().hex}")

    def result(self, future: Any) -> Any:
        from distributed import KilledWorker

        ended, staffed = threading.Event(), time.monotonic()
        future.add_done_callback(lambda _: ended.set())
        try:
            while time.monotonic() - staffed < WORKER_SECONDS:
                if ended.wait(0.5):
                    stranger, value = future.result()
                    if stranger:
                        raise InputError(f"The Dask worker at {stranger} {_OTHER_VERSIONS}")
                    return value
                staffed = time.monotonic() if self._client.nthreads() else staffed
            cause = "has lost all its workers"
        except KilledWorker:
            cause = "lost each worker that took one task, which may need more memory"
        except CancelledError:
            cause = "can no longer be reached"
        raise OSError(
            f"The Dask scheduler at {self.address} {cause}. Restart the cluster and run again; "
            "finished stages are kept."
        )

    def _require_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The Dask scheduler at {self.address} has no workers. "
                f"Start one with `dask worker {self.address}`."
            ) from error
        for worker, digest in self._client.run(package_digest, on_error="return").items():
            if digest != package_digest():
                raise InputError(f"The Dask worker at {worker} {_OTHER_VERSIONS}")


def _checked(expected: str) -> Callable[[bytes], tuple[str | None, Any]]:
    """The function travels whole, so it also runs on a worker that lacks this module."""

    def run(work: bytes) -> tuple[str | None, Any]:
        import pickle

        from distributed import get_worker

        try:
            from panelgrove.cache.code import package_digest as digest_there
        except ImportError:
            return get_worker().address, None
        if digest_there() != expected:
            return get_worker().address, None
        call, function, item = pickle.loads(work)
        return None, call(function, item)

    return run
