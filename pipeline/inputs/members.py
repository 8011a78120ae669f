"""The members of an index, from spells or from lists by date."""

import re
from datetime import date

import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.data_file import FINE_ENOUGH, DataFile, read_wide
from panelgrove.inputs.formats.cells import identifiers
from panelgrove.inputs.names import FIRMS, plain_name
from panelgrove.panel.as_of import usable_from
from panelgrove.panel.histories import spelled_like
from panelgrove.panel.keys import counted
from panelgrove.panel.periods import Periods, period_end
from panelgrove.study import Study

SECTION = "universe.members"
EVER, FOREVER = date(1700, 1, 1), date(2299, 12, 31)
USUAL_NAMES = {
    "entity": (*FIRMS, "tickers", "symbols", "members", "constituents", "con_code", "code"),
    "start": (
        *("start", "start_date", "from", "from_date", "date_from", "mbrstartdt", "begin", "begdt"),
        *("added", "date_added", "in_date", "entry", "entry_date", "joined", "valid_from"),
    ),
    "end": (
        *("end", "end_date", "ending", "thru", "to", "thru_date", "to_date", "date_to", "mbrenddt"),
        *("enddt", "removed", "date_removed", "out_date", "exit", "exit_date", "left", "valid_to"),
    ),
    "date": ("date", "timestamp", "eom", "yyyymm", "month", "trade_date", "as_of", "as_of_date"),
    "flag": ("member", "is_member", "in_index", "included", "flag", "weight"),
}
_CHANGES = r"(?i)^(remov(ed?|al)|delet(ed?|ion)|drop(ped)?|exclu(ded?|sion))$"


def member_columns(file: DataFile, own: dict[str, str | None]) -> dict[str, str]:
    """The column of each role that has a usual name, or the name in `own`."""
    plain = {plain_name(column): column for column in file.columns}
    found = {}
    for role, names in USUAL_NAMES.items():
        spellings = map(plain_name, filter(None, [own.get(role), *names]))
        if column := next(filter(None, map(plain.get, spellings)), None):
            found[role] = column
    return found


def read_members(study: Study) -> pl.DataFrame:
    """symbol, start and end: the first and the last decision time of each spell in the index."""
    settings, panel = study.universe.members, study.panel
    assert settings is not None
    if panel.entity is None:
        raise InputError(f"{SECTION} matches rows by firm. Set panel.entity.")
    named = settings.model_dump(include=set(USUAL_NAMES), exclude_none=True)
    wanted = [*named.values(), panel.date, panel.entity, *sum(USUAL_NAMES.values(), ())]
    file = DataFile(settings.path, settings, SECTION, wanted)
    roles = member_columns(file, {"date": panel.date, "entity": panel.entity})
    roles |= {role: file.column(name, f"{SECTION}.{role}") for role, name in named.items()}
    periods = Periods(panel.frequency)
    if "end" in roles and "date" in roles and not re.match(_CHANGES, roles["end"]):
        roles.setdefault("start", roles["date"])
    if "start" in roles and ("start" in named or "end" in roles or "date" not in roles):
        return _spells(file, roles, periods)
    listed = _listed(file, roles)
    if listed["stated"].has_nulls():
        raise InputError(f"{file.path} has members without a date. Fill it in, or remove them.")
    # A list holds until the next one, even if that is empty.
    days = listed["stated"].unique().sort()
    starts = usable_from(days, None, periods)
    ends = starts.cum_min(reverse=True).shift(-1).dt.offset_by("-1d").fill_null(FOREVER)
    lists = pl.DataFrame({"stated": days, "start": starts, "end": ends})
    lists = lists.filter(pl.col("start") <= pl.col("end"))
    return (
        listed.drop_nulls()
        .filter("member")
        .join(lists, on="stated")
        .select("symbol", "start", "end")
    )


def _spells(file: DataFile, roles: dict[str, str], periods: Periods) -> pl.DataFrame:
    for role in {"entity", "end"} - roles.keys():
        raise InputError(
            f"{file.path} has spells that start in '{roles['start']}', but no column is known as "
            f"their {role}. Set {SECTION}.{role}. The file must hold the firms that left too, or "
            "the study would see only survivors."
        )

    def days(role: str) -> pl.Series:
        dates, precision = file.any_dates(roles[role], file.read([roles[role]])[0])
        ends = period_end(dates.clip(EVER, FOREVER), FINE_ENOUGH[precision][0])
        return ends if role == "end" or precision == "day" else usable_from(ends, None, periods)

    firms = file.firms(roles["entity"], file.read([roles["entity"]])[0])
    spells = pl.DataFrame({"symbol": firms, "timestamp": days("start"), "end": days("end")})
    if len(backwards := spells.filter(pl.col("end") < pl.col("timestamp"))):
        raise InputError(
            f"{file.path} has {counted(backwards, 'spell')} with the end before the start. Give "
            "a firm that came back a row for each spell."
        )
    start, end = pl.col("timestamp").fill_null(EVER), pl.col("end").fill_null(FOREVER)
    return spells.select("symbol", start=start, end=end).drop_nulls()


def _listed(file: DataFile, roles: dict[str, str]) -> pl.DataFrame:
    """stated, symbol and member, from a row for each date and firm or a column for each firm."""
    if "date" not in roles and file.row_index is None:
        raise InputError(
            f"{file.path} does not say when its firms were members, and today's members are "
            f"survivors. Set {SECTION}.date for lists, or {SECTION}.start and end for spells."
        )
    dated = roles.get("date") or file.date_column("date")
    others = [column for column in file.columns if column != dated]
    if "entity" not in roles and len(others) > 1:
        try:
            rows = read_wide(file, dated, "annual", file.style())
        except InputError as error:
            raise InputError(f"{error} If it has a firm column, set {SECTION}.entity.") from error
        return rows.select("stated", "symbol", member=pl.col("value").fill_null(0) > 0)
    firm = roles.get("entity") or file.column(next(iter(others), "firm"), f"{SECTION}.entity")
    cells = dict(zip([dated, *others], file.read([dated, *others]), strict=True))
    for column in others:
        words = cells[column].dtype == pl.String and cells[column].str.contains(_CHANGES).any()
        if column != firm and (words or re.match(_CHANGES, column)):
            raise InputError(
                f"{file.path} lists changes to an index, in '{column}'. Give each date's whole "
                "list, or a row for each spell with its start and end."
            )
    member = pl.lit(True)
    if (flag := roles.get("flag", firm)) != firm:
        member = pl.lit(file.numbers(flag, cells[flag], file.style()).fill_null(0) > 0)
    rows = file.dates(dated, cells[dated], "annual", finer=True).with_columns(
        symbol=file.firms(firm, cells[firm]), member=member
    )
    if rows["symbol"].str.contains("[,;]").any():
        # A cell holds the whole of a date's list.
        rows = rows.with_columns(pl.col("symbol").str.extract_all(r"[^,;'\"\[\]]+"))
        rows = rows.explode("symbol")
        rows = rows.with_columns(symbol=identifiers(rows["symbol"]))
    return rows


def are_members(decisions: pl.DataFrame, spells: pl.DataFrame) -> pl.Series:
    """Which of the rows, which are in order of `decision_time`, lie in a spell of their firm."""
    spells = spells.with_columns(symbol=spelled_like(spells["symbol"], decisions["symbol"]))
    # Spells may overlap, so each stands for the latest end so far.
    spells = spells.sort("start", "end").with_columns(pl.col("end").cum_max().over("symbol"))
    met = decisions.join_asof(
        spells, left_on="decision_time", right_on="start", by="symbol", check_sortedness=False
    )
    inside = (met["decision_time"] <= met["end"]).fill_null(False)
    if not inside.any():
        raise InputError(
            f"{SECTION} holds none of the panel's rows. It has "
            f"{counted(spells.rename({'start': 'timestamp'}), 'spell')}, and the panel has "
            f"{counted(decisions)}. Check that both files use the same identifiers."
        )
    return inside
