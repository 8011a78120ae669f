"""Reading data files as researchers have them."""

from panelgrove.inputs.files import input_files
from panelgrove.inputs.panel_source import PanelSource, open_panel
from panelgrove.inputs.proposal import propose_study
from panelgrove.inputs.scrambling import write_scrambled
from panelgrove.inputs.series import read_label, read_market

__all__ = [
    "PanelSource",
    "input_files",
    "open_panel",
    "propose_study",
    "read_label",
    "read_market",
    "write_scrambled",
]
