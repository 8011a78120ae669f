"""The demo's folder: simulated daily prices, and a study of them."""

from pathlib import Path
from tempfile import TemporaryDirectory

from panelgrove.errors import InputError
from panelgrove.simulation import daily_market, market

DEMO_FOLDER = Path("panelgrove-demo")
STUDY_FILE, PRICES_FILE = "study.yaml", "prices.parquet"
HEADER = "# The daily prices of this study are simulated by panelgrove.\n"
STUDY = f"""{HEADER}name: Simulated daily prices
prices:
  path: {PRICES_FILE}
  date: date
  entity: symbol
  open: open
  high: high
  low: low
  close: close
  volume: volume
panel: {{frequency: monthly}}
folds: {{count: 4, train: expanding, validation: 33}}
holdout: {{start: {daily_market.LAST_DAY.year}-01-01}}
live:
  # These prices never grow. Leave this out for real ones, so that a stalled feed stops the orders.
  max_wait_days: 100000
"""


def write_demo(folder: Path) -> Path:
    """Write the files that are missing, and return the study file. Nothing is overwritten.

    A study of a simulated panel that is already there stays the folder's study.
    """
    study_file, prices_file = folder / STUDY_FILE, folder / PRICES_FILE
    if _starts_with(study_file, market.HEADER):
        return study_file
    # A panel whose study is gone may have left its results here.
    found = [n for n in (STUDY_FILE, PRICES_FILE, market.PANEL_FILE) if (folder / n).exists()]
    if found and not _starts_with(study_file, HEADER):
        raise InputError(
            f"{folder} already holds {', '.join(found)}. Give the demo another folder with --out."
        )
    # The study comes first, since its header is what marks the folder as the demo's.
    if not study_file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        study_file.write_text(STUDY, encoding="utf-8")
    if not prices_file.exists():
        with TemporaryDirectory(dir=folder) as drafts:
            draft = Path(drafts, PRICES_FILE)
            daily_market.with_faults(daily_market.simulate_bars()).write_parquet(draft)
            draft.replace(prices_file)
    return study_file


def introduction(study_file: Path) -> list[str]:
    """The lines that tell a user what the data of the demo's study are."""
    if not _starts_with(study_file, HEADER):
        return [
            f"{study_file} is a study of a simulated monthly panel, and runs as it stands.",
            "For the demo of daily prices, give it another folder with --out.",
        ]
    faults = ", ".join(f"a {fault.kind} in {fault.symbol}" for fault in daily_market.FAULTS)
    return [
        "These daily prices are simulated. What was planted:",
        *(f"  - {signal}: {effect}" for signal, effect in daily_market.PLANTED.items()),
        f"  - faults in the prices: {faults}",
        "Other signals overlap these, and volatile firms have lower median returns.",
    ]


def _starts_with(file: Path, header: str) -> bool:
    return file.exists() and file.read_bytes().startswith(header.strip().encode())
