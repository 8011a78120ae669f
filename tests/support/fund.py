"""A small market with known risk and a known signal, for the fund's tests."""

import numpy as np
import polars as pl
from support.evaluation import month_ends

import panelgrove as pg

NAMES = {"date": "timestamp", "entity": "symbol", "label": "ret", "size": "cap", "group": "sector"}


def fund_frame(months=72, firms=80, seed=0, ic=0.12):
    """`signal` predicts, `placebo` does not, and `tilt` is a factor. Firms come and go."""
    rng = np.random.default_rng(seed)
    month, firm = np.indices((months, firms))

    def lasting():
        values = rng.normal(size=(months, firms))
        for t in range(1, months):
            values[t] = 0.9 * values[t - 1] + 0.19**0.5 * values[t]
        return values

    signal, placebo, tilt = lasting(), lasting(), lasting()
    sigma, sector = rng.uniform(0.04, 0.12, firms), rng.integers(3, size=firms)
    common = (
        rng.normal(0, 0.04, (months, 1)) * (0.4 + 8 * sigma)
        + rng.normal(0, 0.02, (months, 3))[:, sector]
    )
    ret = (
        common
        + 0.015 * tilt * rng.normal(size=(months, 1))
        + sigma * (ic * signal + rng.normal(size=month.shape))
    )
    volume = rng.lognormal(17.5, 1, firms) * rng.lognormal(0, 0.2, month.shape)
    columns = {
        "signal": signal,
        "placebo": placebo,
        "tilt": tilt,
        "ret": np.where(rng.random(month.shape) < 0.01, np.nan, ret),
        "cap": 200 * volume,
        "dollar_volume": np.where(rng.random(month.shape) < 0.01, np.nan, volume),
        "vol_12m": np.where(month < firm % 80 - 60, np.nan, np.hypot(sigma, 0.05) / 21**0.5),
        "sector": sector[firm].astype(str),
    }
    keys = {
        "timestamp": month_ends(months).gather(month.ravel()),
        "symbol": firm.ravel().astype(str),
    }
    frame = pl.DataFrame(keys | {n: v.ravel() for n, v in columns.items()}, nan_to_null=True)
    return frame.filter(((month >= firm % 80 - 66) & (month < 40 + 4 * firm)).ravel())


def fund_panel(frame, **options):
    return pg.Panel(frame, features=["signal", "placebo", "tilt"], **NAMES | options)
