"""Reading data files as researchers have them."""

from panelgrove.inputs.files import input_files
from panelgrove.inputs.panel_source import PanelSource, open_panel
from panelgrove.inputs.series import read_label, read_market

__all__ = ["PanelSource", "input_files", "open_panel", "read_label", "read_market"]
