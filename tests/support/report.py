"""A report's inputs, and ways to read what it drew."""

from functools import cache
from xml.etree import ElementTree

import numpy as np
from support.evaluation import grid

import panelgrove as pg
from panelgrove.report import Provenance

PROVENANCE = Provenance("a" * 32, "b" * 32, "c" * 32, [("panel", "unique_keys", "No repeats.", 3)])


@cache
def fund_tables(*models, style="market_neutral", horizon=1):
    """Small funds on the scores `good` and `wrong`, which is its opposite."""
    rng = np.random.default_rng(0)
    good, other, noise = rng.normal(size=(3, 48, 60))
    label = 0.02 * good + 0.08 * noise + rng.normal(0.01, 0.04, (48, 1))
    size = np.exp(rng.normal(size=60) / 4)
    frame = grid(48, 60, good=good, wrong=-good, other=other, label=label, size=size, volume=2e7)
    names = {"date": "timestamp", "entity": "symbol", "size": "size", "volume": "volume"}
    panel = pg.Panel(frame, label="label", horizon=horizon, **names)
    fund = pg.Fund(style=style, capacity=[0.1, 10])
    result = pg.backtest(panel, score=list(models), policy=fund)
    return {f"fund_{name}": table for name, table in vars(result).items()}


def elements(chart, name):
    """The chart's SVG elements of one kind. Parsing fails unless it is well-formed XML."""
    root = ElementTree.fromstring(chart.svg(titled=False))
    return list(root.iter(f"{{http://www.w3.org/2000/svg}}{name}"))


def words(chart):
    return [text.text for text in elements(chart, "text")]


def tipped(chart, name):
    """The elements that have a tooltip, by its text."""
    return {mark[0].text: mark for mark in elements(chart, name) if len(mark)}
