"""A SQLite database of simulated firms, which stands in for your own."""

import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl

from panelgrove.simulation import simulate_market


def query(database: Path, sql: str) -> pl.DataFrame:
    with closing(sqlite3.connect(database)) as connection:
        return pl.read_database(sql, connection, infer_schema_length=None)


def simulate(database: Path) -> None:
    """Make the database, with a table `firms` of one row per month and firm."""
    firms = simulate_market(firms=150, months=100, noise=2).panel
    earned = pl.col("next_return").shift().over("symbol", order_by="timestamp")
    firms = firms.with_columns(month_return=earned).drop("next_return")
    rows = firms.with_columns(pl.col("timestamp").cast(pl.String)).iter_rows()
    database.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(f"CREATE TABLE firms ({', '.join(firms.columns)})")
        connection.executemany(f"INSERT INTO firms VALUES ({', '.join('?' * firms.width)})", rows)
