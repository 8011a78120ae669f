"""Keeps Dagster's event log connected for the length of a command.

Dagster opens its SQLite file, compiles its statement and waits for the disk anew for each event,
and a study has hundreds. It has no setting for this, so a private method is replaced.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import dagster as dg
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS
from sqlalchemy import Connection, Engine, create_engine, event


@contextmanager
def kept_connections(instance: dg.DagsterInstance) -> Iterator[None]:
    storage = instance.event_log_storage
    with ExitStack() as engines:
        if type(storage) is SqliteEventLogStorage:
            _keep(storage, engines)
        yield


def _keep(storage: SqliteEventLogStorage, engines: ExitStack) -> None:
    connect_anew = storage._connect

    @cache
    def engine_of(shard: str) -> Engine:
        with connect_anew(shard):  # This creates the tables.
            url = storage.conn_string_for_shard(shard)
        engine = create_engine(url, connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECONDS})
        # A power cut may then lose the last events, but cannot damage the log.
        event.listen(engine, "connect", lambda made, _: made.execute("PRAGMA synchronous=NORMAL"))
        engines.callback(engine.dispose)
        return engine

    @contextmanager
    def connect(shard: str) -> Iterator[Connection]:
        engine = engine_of(shard)
        with storage._db_lock, engine.begin() as connection:
            yield connection

    vars(storage)["_connect"] = connect
    engines.callback(vars(storage).pop, "_connect")
