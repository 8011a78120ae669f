"""Reading data files as researchers have them.

The examples in this package start from a study:

>>> from pathlib import Path
>>> from panelgrove.simulation import simulate_market
>>> from panelgrove.study import load_study
>>> study = load_study(simulate_market(firms=20).write(Path("simulated")))
"""

from importlib import import_module
from typing import Any

from panelgrove.inputs.files import input_files
from panelgrove.inputs.label import read_label
from panelgrove.inputs.market import read_market
from panelgrove.inputs.panel_source import PanelSource, open_panel

__all__ = ["PanelSource", "input_files", "open_panel", "read_label", "read_market"]


def __getattr__(name: str) -> Any:
    """`write_scrambled` is built on the readers, so it cannot be imported before them."""
    if name != "write_scrambled":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("panelgrove.audit.scrambling").write_scrambled
