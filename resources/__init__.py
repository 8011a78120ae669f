"""The Dagster resources of a study: the study itself, its IO manager and its compute pool."""
