"""A panel that is delivered and scored month by month."""

import polars as pl
from support.studies import Project

from panelgrove.records.holdout import HoldoutRecord


class Feed:
    """A study whose panel arrives a month at a time, without the newest month's labels."""

    def __init__(self, root, **sections):
        self.project = project = Project.simulate(root)
        project.configure(**{"live": {}, "folds": {"count": 1}} | sections)
        self.whole, self.label = pl.read_parquet(project.panel_file), project.study.label.column
        self.months = self.whole["timestamp"].unique().sort()

    def deliver(self, month, change=lambda panel: panel):
        earlier = pl.col("timestamp") < self.months[month]
        panel = self.whole.filter(pl.col("timestamp") <= self.months[month])
        panel = panel.with_columns(pl.when(earlier).then(self.label))
        change(panel).write_parquet(self.project.panel_file)

    def score(self, month, change=lambda panel: panel):
        self.deliver(month, change)
        self.project.build("live_report")
        return self.project.table("scores")

    def fresh(self, name):
        """The scores of the present data, in a results folder that has seen nothing."""
        other = Project(self.project.study_file, self.project.folder.with_name(name))
        other.build("scores")
        return other.table("scores")

    def warnings(self):
        failed = self.project.table("live_checks").filter(~pl.col("passed"))
        return set(failed["check"]) - {"recent_data"}

    def openings(self):
        record = HoldoutRecord(self.project.study_file, self.project.folder)
        return sum(event.is_opening for event in record.events())


def newest(expression):
    return lambda panel: panel.with_columns(
        pl.when(pl.col("timestamp") == pl.col("timestamp").max())
        .then(expression)
        .otherwise("momentum")
        .alias("momentum")
    )
