"""What `workspace.yaml` loads: the study in PANELGROVE_STUDY, or else the demo."""

import os
from pathlib import Path

from panelgrove.assets.jobs import study_definitions
from panelgrove.resources.results import results_folder
from panelgrove.simulation.demo import DEMO_FOLDER, write_demo

_study, _out = os.environ.get("PANELGROVE_STUDY"), os.environ.get("PANELGROVE_OUT")
if _study:
    _file = Path(_study).resolve()
    _folder = results_folder(_file, Path(_out) if _out else None)
else:
    _folder = Path(_out or DEMO_FOLDER).resolve()
    _file = write_demo(_folder)

defs = study_definitions(_file, _folder)
