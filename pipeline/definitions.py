"""What `workspace.yaml` loads: the study in PANELGROVE_STUDY, or else the demo."""

import os
from pathlib import Path

import dagster as dg

from panelgrove.assets import study_definitions
from panelgrove.numerics.machine import collect_seldom
from panelgrove.simulation.demo import DEMO_FOLDER, write_demo

collect_seldom()
_study, _out = os.environ.get("PANELGROVE_STUDY"), os.environ.get("PANELGROVE_OUT") or None
if not _study:
    _out = _out or str(DEMO_FOLDER)
    _study = str(write_demo(Path(_out).resolve()))

# "Materialize all" takes the project's executor, and a process per step costs seconds.
defs = dg.Definitions.merge(
    study_definitions(_study, _out, workers=True), dg.Definitions(executor=dg.in_process_executor)
)
