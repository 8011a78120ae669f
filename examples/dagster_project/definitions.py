"""A Dagster project with two panelgrove studies among its own assets."""

from pathlib import Path

import dagster as dg
import polars as pl
import warehouse

from panelgrove.assets import stage, study_definitions
from panelgrove.study import Study

HERE = Path(__file__).parent
RESULTS = HERE / "results"
DATABASE = RESULTS / "warehouse.sqlite"


class ParquetFiles(dg.ConfigurableIOManager):
    """The project's own IO manager. The studies keep their tables without it."""

    folder: str

    def handle_output(self, context: dg.OutputContext, obj: pl.DataFrame) -> None:
        obj.write_parquet(self._path(context.asset_key), mkdir=True)

    def load_input(self, context: dg.InputContext) -> pl.DataFrame:
        return pl.read_parquet(self._path(context.asset_key))

    def _path(self, key: dg.AssetKey) -> Path:
        return Path(self.folder, *key.path).with_suffix(".parquet")


@dg.asset
def firms() -> pl.DataFrame:
    """The panel of both studies."""
    if not DATABASE.exists():
        warehouse.simulate(DATABASE)
    return warehouse.query(DATABASE, "SELECT * FROM firms")


@stage(group="models", settings="label.horizon")
def hit_rates(predictions: pl.DataFrame, settings: Study) -> pl.DataFrame:
    """How often each model puts a firm on the right side of its date's median."""

    def above(column: str) -> pl.Expr:
        return pl.col(column) > pl.col(column).median().over("model", "timestamp")

    hits = predictions.drop_nulls("label").with_columns(hit=above("prediction") == above("label"))
    rates = hits.group_by("model").agg(hit_rate=pl.col("hit").mean()).sort("model")
    return rates.with_columns(horizon=settings.label.horizon)


@dg.asset(
    ins={
        "one_month": dg.AssetIn(["one_month", "triage_ledger"]),
        "three_months": dg.AssetIn(["three_months", "triage_ledger"]),
    }
)
def shortlist(one_month: pl.DataFrame, three_months: pl.DataFrame) -> pl.DataFrame:
    """The features that proceed at both horizons."""
    near, far = (ledger.filter(decision="PROCEED") for ledger in (one_month, three_months))
    return near.join(far, on="feature", how="semi").select("feature", "ic_mean").sort("feature")


defs = dg.Definitions.merge(
    *(
        study_definitions(HERE / f"{name}.yaml", key_prefix=name, extra=[hit_rates], panel=firms)
        for name in ("one_month", "three_months")
    ),
    dg.Definitions(
        assets=[firms, shortlist],
        jobs=[dg.define_asset_job("everything")],
        resources={"io_manager": ParquetFiles(folder=str(RESULTS / "own"))},
        executor=dg.in_process_executor,
    ),
)
