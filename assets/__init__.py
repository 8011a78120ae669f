"""The study as Dagster assets. A stage reads its inputs, calls research code and publishes."""
