"""Columns by name: matching what a user types, the panel's roles, and CRSP's signed prices."""

import re
from collections.abc import Iterable

import polars as pl

from panelgrove.study import Study, liquidity

KEY_ROLES = {"stated": "panel.date", "symbol": "panel.entity"}
LIQUIDITY_ROLES = {role: f"liquidity.{role}" for role in liquidity.COLUMNS}
"""A column with one of these roles is a feature just as it would be without."""
VALUE_ROLES = {"size": "panel.size", "group": "panel.group", "cost": "portfolio.cost_column"}
VALUE_ROLES |= LIQUIDITY_ROLES | {"benchmark": "fund.benchmark"}
ROLES = KEY_ROLES | VALUE_ROLES
"""Each role's stored column, and the setting that names it in the user's file."""
ROLE_SETTINGS = (
    "panel",
    "fund.benchmark",
    VALUE_ROLES["cost"],
    *LIQUIDITY_ROLES.values(),
    "liquidity.per_dollar",
)
"""What a stage that reads the panel's columns declares."""
FIRMS = (
    *("id", "permno", "lpermno", "symbol", "ticker", "gvkey", "isin", "sedol", "cusip", "permco"),
    *("lpermco", "stkcd", "firm", "firm_id", "stock", "stock_id", "asset", "entity"),
    *("secid", "cik"),
)
"""The usual names of a firm's identifier, the likeliest first."""
# CRSP marks a bid-ask midpoint with a minus sign, in a price and so in a market value.
SIZES = ("me", "market_cap", "marketcap", "mktcap", "market_equity", "mcap", "mthcap", "dlycap")
SIGNABLE = (*SIZES, "mve", "prc", "altprc", "price", "bidlo", "askhi", "mthprc", "dlyprc")


def find(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that is `name`, in any letter case if just one fits."""
    names = list(names)
    alike = [other for other in names if other.casefold() == name.strip().casefold()]
    return name if name in names else alike[0] if len(alike) == 1 else None


def plain_name(name: str) -> str:
    """The name without case or punctuation: `<CLOSE>` is close, and `Adj Close` is adjclose."""
    return re.sub(r"[\W_]+", "", name.casefold())


def named_roles(study: Study) -> dict[str, str]:
    """The user's column for each role that the study fills."""
    keys = {role: setting.split(".") for role, setting in ROLES.items()}
    names = {
        role: getattr(getattr(study, section), key, None) for role, (section, key) in keys.items()
    }
    return {role: name for role, name in names.items() if name is not None}


def looks_signed(values: pl.Series) -> bool:
    """Whether the signs are flags. Logs and scores are small, and a missing code is one number."""
    negative = values.filter(values < 0)
    if negative.n_unique() < 3 or len(negative) > 0.9 * values.count():
        return False
    size = pl.lit(values).abs()
    return bool(pl.select((size.median() > 2) & (size.max() > 25)).item())
