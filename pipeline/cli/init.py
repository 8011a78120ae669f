"""The work of `panelgrove init`."""

from collections.abc import Sequence
from pathlib import Path

from panelgrove.cli.terminal import say, show_next_step
from panelgrove.errors import InputError
from panelgrove.inputs.proposal.panel_study import propose_study
from panelgrove.inputs.proposal.price_study import propose_prices_study


def write_study(files: Sequence[Path], out: Path | None, encoding: str | None) -> None:
    """Write a study of these data files, and say what to check in it."""
    out = out or files[0].parent / "study.yaml"
    out = out / "study.yaml" if out.is_dir() else out
    if out.exists():
        raise InputError(f"{out} exists already. Name another study file with --out.")
    given = [file.resolve() for file in files], out.resolve().parent, encoding
    if text := propose_prices_study(*given):
        doubt = "that prices.close is adjusted for splits and dividends"
    else:
        text, doubt = propose_study(*given), "label.timing"
        if "frequency: daily" in text and "timing: price" in text:
            doubt += ". For signals from daily prices, use a prices section in place of the panel"
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(text, encoding="utf-8")
    say(f"Wrote {out}. Check its guesses, above all {doubt}.")
    show_next_step("run", out)
