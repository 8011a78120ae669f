"""Daily bars to a monthly panel, beside the same signals in pandas.

`python benchmarks/bench_prices.py [--bars N] [--study FILE]`. Each side runs in a process of its
own, on simulated bars or on those of a study with a `prices` section.
"""

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
from harness import heading, row, timed

KEYS = ["timestamp", "symbol"]
DAYS = 2_500


def simulate(bars: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    rng, firms = np.random.default_rng(0), max(1, bars // DAYS)
    days = np.busday_offset("2010-01-01", np.arange(DAYS))
    market = rng.normal(0, 0.01, DAYS)
    close = 50 * np.exp(np.cumsum(market + rng.normal(0, 0.02, (firms, DAYS)), axis=1)).ravel()
    names = pl.Series([f"T{firm:05d}" for firm in range(firms)])
    rows = {
        "timestamp": np.tile(days, firms),
        "symbol": names.gather(np.repeat(np.arange(firms), DAYS)),
        "open": close * rng.uniform(0.99, 1.01, len(close)),
        "high": close * rng.uniform(1.01, 1.03, len(close)),
        "low": close * rng.uniform(0.97, 0.99, len(close)),
        "close": close,
        "volume": rng.lognormal(12, 1, len(close)).astype(np.int64),
    }
    index = pl.DataFrame({"timestamp": days, "close": np.exp(np.cumsum(market))})
    return pl.DataFrame(rows).with_columns(pl.col(pl.Float64).round(4)), index


def study_bars(study_file: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    from panelgrove.inputs.files import price_files
    from panelgrove.inputs.prices import read_bars
    from panelgrove.signals.panel import prepare
    from panelgrove.study import load_study

    study = load_study(study_file)
    bars = read_bars(study.prices, price_files(study))
    return bars.cast({"symbol": pl.String}), prepare(bars, "monthly", None)[2]


def in_pandas(bars: pd.DataFrame, market: pd.DataFrame) -> pd.DataFrame:
    """Vectorised: one grouping on integer keys, then windows over month-by-firm tables."""
    firm, names = pd.factorize(bars["symbol"], sort=True)
    bars = bars.drop(columns="symbol").assign(firm=firm).sort_values(["firm", "timestamp"])
    close, shares = bars["close"], bars["volume"].astype(float)
    before = close.shift().where(bars["firm"] == bars["firm"].shift())
    r, v = close / before - 1, close * shares
    m = bars["timestamp"].map(market.set_index("timestamp")["close"].pct_change()).where(r.notna())
    s = shares.where(r.notna())
    opening, low = bars["open"].where(bars["open"] > 0), bars["low"].where(bars["low"] > 0)
    daily = pd.DataFrame(
        {
            "month": bars["timestamp"].to_numpy().astype("datetime64[M]").astype(np.int64),
            "firm": bars["firm"],
            "close": close,
            "r": r,
            "v": v,
            "s": s,
            "rs": r * s,
            "rr": r * r,
            "rm": r * m,
            "mm": m * m,
            "up": np.sign(r).clip(lower=0),
            "overnight": np.log(opening / before),
            "range": np.log(bars["high"] / low),
            "impact": r.abs() / v.where(v > 0),
        },
        copy=False,
    )
    grouped = daily.groupby(["month", "firm"], sort=False)
    late = daily.loc[grouped.cumcount(ascending=False) < 5, ["month", "firm", "r", "v"]]
    week = late.assign(r=np.log1p(late["r"])).groupby(["month", "firm"], sort=False)
    wanted = {
        "close": ["last", "mean", "max", "min", "count"],
        "r": ["last", "mean", "std", "skew", "max", "min", "count"],
        **{name: ["mean", "std"] for name in ("v", "s")},
        **{name: ["sum"] for name in ("rr", "rm", "mm", "overnight")},
        **{name: ["mean"] for name in ("rs", "up", "range", "impact")},
    }
    months = grouped.agg(wanted)
    months["r", "week"], months["v", "week"] = week["r"].sum(), week["v"].mean()
    wide = months.unstack("firm").sort_index()
    t = {f"{name}_{how}": wide[name][how] for name, how in months.columns}

    def year(table: pd.DataFrame) -> "pd.api.typing.Rolling":
        return table.rolling(12, min_periods=8)

    p, n = t["close_last"], t["r_count"]
    rr, rm, mm = (year(t[f"{name}_sum"]).sum() for name in ("rr", "rm", "mm"))
    vol_12m = np.sqrt(rr / year(n).sum())
    covariance = (t["rs_mean"] - t["r_mean"] * t["s_mean"]) * n / (n - 1)
    spans = ((3, 1), (6, 1), (12, 1), (12, 6))
    signals = {
        "st_rev": p / p.shift() - 1,
        **{f"mom_{a}_{b}": p.shift(b) / p.shift(a) - 1 for a, b in spans},
        "seasonality": p.shift(11) / p.shift(12) - 1,
        "day_ret": t["r_last"],
        "week_ret": t["r_week"],
        "ma_gap": p / t["close_mean"] - 1,
        "high_52w": p / year(t["close_max"]).max(),
        "low_52w": p / year(t["close_min"]).min(),
        "up_days_12m": year(t["up_mean"]).mean(),
        "vol_1m": t["r_std"],
        "max_ret_1m": t["r_max"],
        "min_ret_1m": t["r_min"],
        "skew_1m": t["r_skew"] * (n - 2) / np.sqrt(n * (n - 1)),
        "vol_12m": vol_12m,
        "vol_change": t["r_std"] / vol_12m,
        "beta_12m": rm / mm,
        "corr_12m": rm / np.sqrt(rr * mm),
        "ivol_1m": np.sqrt((t["rr_sum"] - t["rm_sum"] ** 2 / t["mm_sum"]).clip(lower=0) / n),
        "overnight_1m": t["overnight_sum"],
        "overnight_12m": year(t["overnight_sum"]).sum(),
        "range_1m": t["range_mean"],
        "dollar_volume": t["v_mean"],
        "log_dollar_volume": np.log(t["v_mean"]),
        "amihud": t["impact_mean"],
        "volume_cv": t["v_std"] / t["v_mean"],
        "week_volume": t["v_week"] / t["v_mean"],
        "abn_volume": t["v_mean"] / year(t["v_mean"].shift()).mean(),
        "return_volume_corr": covariance / (t["r_std"] * t["s_std"]),
    }
    days = t["close_count"]
    kept = days.ge(days.max(axis=1) * 3 // 4, axis=0).to_numpy()
    month, firm = np.nonzero(kept)
    ends = (p.index.to_numpy() + 1).astype("datetime64[M]").astype("datetime64[D]")
    ends -= np.timedelta64(1, "D")
    keys = {"timestamp": ends[month], "symbol": names[p.columns[firm]]}
    return pd.DataFrame(keys | {name: table.to_numpy()[kept] for name, table in signals.items()})


def measure(side: str, folder: Path) -> None:
    """Print the seconds of the work from a frame and from the file, and the peak memory."""
    path, market = folder / "bars.parquet", pl.read_parquet(folder / "market.parquet")
    if side == "ours":
        from panelgrove.inputs.prices import read_bars
        from panelgrove.signals import signals_from_prices
        from panelgrove.signals.panel import price_panel
        from panelgrove.study.prices import BAR_COLUMNS, PriceSettings

        columns = {name: name for name in BAR_COLUMNS}
        prices = PriceSettings(path=path, date="timestamp", entity="symbol", **columns)
        # Compiling is not timed.
        signals_from_prices(pl.read_parquet(path, n_rows=DAYS), market=market)
        from_file = timed(lambda: price_panel(read_bars(prices, [path]), "monthly", market))[:2]
        bars = pl.read_parquet(path).rechunk()
        *from_frame, result = timed(lambda: signals_from_prices(bars, market=market))
    else:
        dated = {"to_pandas_kwargs": {"date_as_object": False}}
        *reading, bars = timed(lambda: pd.read_parquet(path, **dated))
        *from_frame, frame = timed(lambda: in_pandas(bars, market.to_pandas()))
        from_file, result = np.add(reading, from_frame), pl.from_pandas(frame)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    result.cast({"timestamp": pl.Date}).write_parquet(folder / f"{side}.parquet", compression="lz4")
    print(json.dumps([*from_frame, *from_file, peak]))


def agreement(folder: Path) -> float:
    """The share of rows on which both sides agree, for the signal where it is least."""
    ours, peer = (pl.read_parquet(folder / f"{side}.parquet") for side in ("ours", "pandas"))
    assert set(ours.columns) == set(peer.columns)
    both = ours.join(peer, on=KEYS, suffix="_peer")
    return min(
        np.isclose(both[name], both[f"{name}_peer"], rtol=1e-6, atol=1e-12, equal_nan=True).mean()
        for name in ours.drop(KEYS).columns
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bars", type=int, default=10_000_000, help="How many to simulate.")
    parser.add_argument("--study", type=Path, help="A study whose prices have all five columns.")
    parser.add_argument("--step", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.step:
        step, folder = arguments.step[0], Path(arguments.step[1])
        if step != "data":
            measure(step, folder)
            return
        bars, market = study_bars(arguments.study) if arguments.study else simulate(arguments.bars)
        bars.write_parquet(folder / "bars.parquet", compression="snappy")
        market.write_parquet(folder / "market.parquet")
        return
    with TemporaryDirectory() as scratch:
        command = [sys.executable, *sys.argv, "--step"]
        steps = ("data", "pandas", "ours")
        _, *printed = (subprocess.check_output([*command, step, scratch]) for step in steps)
        print(f"The sides agree on {agreement(Path(scratch)):.2%} of each signal's rows or more.")
    rows = [
        f"from {source}, {clock} s"
        for source in ("a frame", "Parquet")
        for clock in ("wall", "CPU")
    ]
    heading("prices", "pandas", "ours", "ratio")
    for name, peer, ours in zip([*rows, "peak GB"], *map(json.loads, printed), strict=True):
        row(name, f"{peer:.2f}", f"{ours:.2f}", f"{peer / ours:.1f}x")


if __name__ == "__main__":
    main()
