"""The demo's data and study file."""

from pathlib import Path
from tempfile import TemporaryDirectory

from panelgrove.errors import InputError
from panelgrove.simulation.market import HEADER, simulate_market

DEMO_FOLDER = Path("panelgrove-demo")
FILES = ("study.yaml", "panel.parquet", "market.parquet")


def write_demo(folder: Path) -> Path:
    """Write the files that are missing, and return the study file. Nothing is overwritten."""
    study_file = folder / FILES[0]
    missing = [name for name in FILES if not (folder / name).exists()]
    is_demo = study_file.exists() and study_file.read_bytes().startswith(HEADER.strip().encode())
    if len(missing) < len(FILES) and not is_demo:
        found = ", ".join(name for name in FILES if name not in missing)
        raise InputError(
            f"{folder} already holds {found}. Give the demo another folder with --out."
        )
    if missing:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as drafts:
            simulate_market(firms=600, months=204).write(Path(drafts), train=120)
            for name in missing:
                Path(drafts, name).replace(folder / name)
    return study_file
