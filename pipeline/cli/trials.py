"""What `panelgrove trials` prints, and the values of `panelgrove sweep`."""

from contextlib import suppress
from typing import Any

import yaml
from filelock import Timeout

from panelgrove.cache.export import export_beside
from panelgrove.cache.location import Location
from panelgrove.cache.manifest import table_file
from panelgrove.cache.sources import Sources, study_identity
from panelgrove.cli.terminal import say, show_table
from panelgrove.errors import InputError
from panelgrove.records.search import search_tables
from panelgrove.records.trials import TrialRecord
from panelgrove.report.findings.trials import about_trials, listing
from panelgrove.report.table_source import TableSource

COLUMNS = {
    "trial": ("trial", "d"),
    "settings": ("settings", ""),
    "model": ("model", ""),
    "ic_mean": ("IC", "+.3f"),
    "sharpe": ("Sharpe", "+.2f"),
    "p_value": ("p", "p"),
    "p_search": ("search p", "p"),
    "like_best": ("like best", ""),
}


def varied_values(options: list[str]) -> dict[str, list[Any]]:
    """The values of each `KEY=A,B`, which are read as the items of a YAML list.

    Example:
        >>> varied_values(["portfolio.cost_bps=5,null", "models=[ridge],[ridge, tree]"])
        {'portfolio.cost_bps': [5, None], 'models': [['ridge'], ['ridge', 'tree']]}
    """
    found: dict[str, list[Any]] = {}
    for option in options:
        key, _, text = (part.strip() for part in option.partition("="))
        if not key or not text:
            raise InputError(f"Write --vary {option} as KEY=A,B, such as trees.max_depth=1,2.")
        if key in found:
            raise InputError(f"--vary names {key} twice. Give all its values in one, with commas.")
        try:
            found[key] = list(yaml.safe_load(f"[{text}]"))
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            raise InputError(
                f"The values of --vary {option} are not valid YAML. Part them with commas, and put "
                "quotes round a text that has a comma, a bracket or a star."
            ) from error
    return found


def show_trials(location: Location) -> None:
    """List the trials, and bring their tables up to date in the results folder."""
    record = TrialRecord(location)
    if not (own := record.own()):
        say("This study has no trials yet. `panelgrove run` and `panelgrove sweep` record them.")
        return
    identity = study_identity(location.load(), Sources())
    same = [trial for trial in own if trial.run.data_digest == identity["data_digest"]]
    now = [trial for trial in same if trial.run.settings_digest == identity["settings_digest"]]
    current = max(reversed(now), key=lambda trial: trial.whole, default=None)
    tables = search_tables(record.search(current or (same or own)[-1]), current)
    source = TableSource(tables)
    show_table("Trials on these data, over validation periods", listing(source), COLUMNS)
    finding = about_trials(source)
    say("", *(finding.sentences if finding else ["This is the only trial so far."]))
    # The list stands even if the folder is read-only, or busy with a run that will publish it.
    with suppress(Timeout, OSError, InputError), location.lock("run").acquire(blocking=False):
        if export_beside(location, "trials", tables, identity):
            say("", f"Table:   {location.folder / table_file('trials')}")
            if finding and (location.folder / "report.html").exists():
                say("The report counts new trials from the study's next run.")
