"""The work of `panelgrove init`."""

from collections.abc import Sequence
from pathlib import Path

from panelgrove.errors import InputError
from panelgrove.inputs.proposal.panel_study import propose_study
from panelgrove.inputs.proposal.price_study import propose_prices_study


def write_study(files: Sequence[Path], out: Path | None, encoding: str | None) -> Path:
    """Write a study of these data files, and return where it is."""
    out = out or files[0].parent / "study.yaml"
    out = out / "study.yaml" if out.is_dir() else out
    if out.exists():
        raise InputError(f"{out} exists already. Name another study file with --out.")
    given = [file.resolve() for file in files], out.resolve().parent, encoding
    text = propose_prices_study(*given) or propose_study(*given)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(text, encoding="utf-8")
    return out
