"""The commands and their options. Each imports what it needs, so that `--help` is instant."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from panelgrove.errors import GuardError, InputError

app = typer.Typer(
    help="Which firm characteristics predict returns, in which regimes and for which firms.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The results folder. Default: results/ beside the study."),
]


@contextmanager
def _command() -> Iterator[None]:
    """Show progress, and turn what a user can act on into a message and an exit status."""
    log, handler = logging.getLogger("panelgrove"), logging.StreamHandler(sys.stderr)
    handler.addFilter(lambda record: not record.name.startswith("panelgrove.trees"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    except (InputError, GuardError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
    finally:
        log.removeHandler(handler)


def _locate(study: Path, out: Path | None) -> tuple[Path, Path]:
    """A bad study is refused here, before Dagster is loaded or a folder is made."""
    from panelgrove.cache.sources import all_files
    from panelgrove.resources.results import results_folder
    from panelgrove.study import load_study

    all_files(load_study(study))
    return study.resolve(), results_folder(study.resolve(), out)


@app.command()
def demo(
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For the data and results. Default: panelgrove-demo."),
    ] = None,
) -> None:
    """Simulate a market with planted signals, and run a study on it."""
    with _command():
        from panelgrove.cli.launch import run_study
        from panelgrove.cli.terminal import show_next_steps, show_planted, show_results
        from panelgrove.simulation.demo import DEMO_FOLDER, write_demo

        out = out or DEMO_FOLDER
        study = write_demo(out)
        show_planted()
        study_file, folder = _locate(study, out)
        run_study(study_file, folder)
        show_results(folder)
        show_next_steps(study, out)


@app.command()
def init(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The panel's data file.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="STUDY", help="The file to write. Default: study.yaml beside FILE."),
    ] = None,
) -> None:
    """Write a commented study file from a data file's columns."""
    with _command():
        from panelgrove.inputs import propose_study

        out = out or file.parent / "study.yaml"
        out = out / "study.yaml" if out.is_dir() else out
        if out.exists():
            raise InputError(f"{out} exists already. Name another study file with --out.")
        text = propose_study(file.resolve(), out.resolve().parent)
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(text, encoding="utf-8")
        typer.echo(f"Wrote {out}. Check its guesses and set label.timing; then run it.")


@app.command()
def run(
    study: StudyFile,
    out: Out = None,
    select: Annotated[
        list[str] | None,
        typer.Option(metavar="ASSET", help="Build this asset and what it needs. Repeatable."),
    ] = None,
    fold: Annotated[
        int | None, typer.Option(metavar="K", help="Build one fold; 0 is the oldest.")
    ] = None,
) -> None:
    """Run a study through Dagster. Work whose inputs have not changed is skipped."""
    with _command():
        study_file, folder = _locate(study, out)
        from panelgrove.cli.launch import run_study
        from panelgrove.cli.terminal import show_results

        run_study(study_file, folder, select or [], fold)
        show_results(folder)


@app.command()
def ui(
    study: StudyFile,
    out: Out = None,
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65535, help="On 127.0.0.1.")] = 3000,
) -> None:
    """Serve Dagster's web UI, with the daemon that runs the schedule and the sensor."""
    with _command():
        study_file, folder = _locate(study, out)
        from panelgrove.cli.serve import serve

        serve(study_file, folder, port)


@app.command()
def audit(
    study: StudyFile,
    out: Out = None,
    fold: Annotated[
        int, typer.Option(metavar="K", help="The fold to cut; the oldest replaces the most data.")
    ] = 0,
) -> None:
    """Show that no result depends on data from after its time."""
    with _command():
        study_file, folder = _locate(study, out)
        from panelgrove.assets.audit import BLIND_SPOT, audit_study

        findings = audit_study(study_file, folder, fold)
    for finding in findings:
        typer.echo(finding)
    passed = all(finding.passed for finding in findings)
    typer.echo(f"The audit {'passed' if passed else 'FAILED'}. {BLIND_SPOT}")
    raise typer.Exit(0 if passed else 1)


@app.command()
def holdout(
    study: StudyFile,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It is recorded for good.")],
    out: Out = None,
) -> None:
    """Score the holdout, and record beside the study file that it was opened."""
    with _command():
        study_file, folder = _locate(study, out)
        from panelgrove.cli.launch import run_holdout
        from panelgrove.cli.terminal import show_results

        run_holdout(study_file, folder, reason)
        show_results(folder)
