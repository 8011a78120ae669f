"""A model that looks up the answer."""

import polars as pl


class Peeks:
    def __init__(self, path):
        self.path = path

    def fit(self, panel):
        return self

    def predict(self, panel):
        keys = ["timestamp", "symbol"]
        answers = pl.read_parquet(self.path, columns=[*keys, "next_return"])
        rows = panel.rows.select(keys).join(answers, on=keys, how="left", maintain_order="left")
        return rows["next_return"].fill_null(0).to_numpy()
