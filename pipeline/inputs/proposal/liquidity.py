"""The `liquidity` section of a proposed study."""

from collections.abc import Collection

import polars as pl

from panelgrove.inputs.data_file import DataFile
from panelgrove.inputs.names import plain_name
from panelgrove.inputs.proposal.writing import yaml_text
from panelgrove.panel.liquidity import unit_problem

# Each role's usual names without case or punctuation, the likeliest first, and what it holds.
_ROLES = {
    "volume": (
        ("dollarvolume", "dolvol126d", "adv", "adtv", "adv20", "tradedvalue", "valuetraded"),
        "The money traded a day",
    ),
    "volatility": (
        ("vol12m", "rvol252d", "dailyvolatility", "dailyvol", "rvol21d", "retvol", "volatility"),
        "Daily volatility, as a decimal",
    ),
    "half_spread": (("halfspread",), "Half the bid-ask spread, as a share of the price"),
}
# Exchanges' suffixes on tickers, and a round rate of recent decades. London quotes in pence.
_CURRENCIES = {
    ("NS", "BO"): ("rupees", 70),
    ("SS", "SH", "SZ", "BJ"): ("yuan", 7),
    ("T",): ("yen", 110),
    ("HK",): ("Hong Kong dollars", 7.8),
    ("KS", "KQ"): ("won", 1200),
    ("TW", "TWO"): ("Taiwan dollars", 31),
    ("JK",): ("rupiah", 13_000),
    ("BK",): ("baht", 33),
    ("L",): ("pence", 70),
    ("DE", "PA", "AS", "MI", "MC", "BR", "HE"): ("euros", 0.85),
    ("ST", "OL"): ("kronor or kroner", 9),
    ("TO", "AX", "SI"): ("local dollars", 1.3),
    ("SA",): ("reais", 4),
    ("US",): ("US dollars", 1),
}


def _columns(data_file: DataFile, numeric: Collection[str]) -> dict[str, str]:
    """For each role, the first column that has both a usual name and the unit."""
    columns, found = {plain_name(column): column for column in numeric}, dict[str, str]()
    for role, (names, _) in _ROLES.items():
        for column in (columns[name] for name in names if name in columns):
            values = data_file.style().read(data_file.read([column])[0])[0]
            if not unit_problem(role, column, values):
                found.setdefault(role, column)
    return found


def panel_lines(
    data_file: DataFile, numeric: Collection[str], firms: pl.Series | None
) -> list[str]:
    """The section for a panel with these columns of numbers."""
    columns = _columns(data_file, numeric)
    if not columns.keys() & {"volume", "half_spread"}:
        return [
            "# Without the money traded a day, costs are flat and returns are paper ones.",
            "# liquidity: {volume: dollar_volume, per_dollar: 1}",
        ]
    named = [f"  {r}: {yaml_text(name)}  # {_ROLES[r][1]}." for r, name in columns.items()]
    return ["# Each firm's trading costs come from these.", "liquidity:", *named, _rate(firms)]


def price_lines(bars: pl.DataFrame) -> list[str]:
    """The section for daily prices, which supply the columns."""
    if "volume" not in bars.columns:
        return ["# Without prices.volume, costs are flat and returns are paper ones."]
    return [
        "# Each firm's trading costs come from its volume.",
        "liquidity:",
        _rate(bars["symbol"]),
    ]


def _rate(firms: pl.Series | None) -> str:
    firms = pl.Series(dtype=pl.String) if firms is None else firms
    suffixes = firms.unique().cast(pl.String).str.to_uppercase().str.extract(r"\.([A-Z]+)$")
    for exchanges, (currency, rate) in _CURRENCIES.items():
        if suffixes.is_in(exchanges).sum() > 0.9 * len(suffixes):
            return f"  per_dollar: {rate}  # The tickers suggest {currency}. A rough rate will do."
    return "  # per_dollar: 1  # Set it if prices are not in US dollars: their units to a dollar."
