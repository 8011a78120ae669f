"""The commands and their options. Each imports what it needs, so that `--help` is instant."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ParamSpec

import typer

from panelgrove.cache.workers import WORKERS, workers_help
from panelgrove.cli.progress import Status, interruptible, on_interrupt
from panelgrove.errors import GuardError, InputError, refusing_exit

if TYPE_CHECKING:
    from panelgrove.cache.location import Location

Options = ParamSpec("Options")

app = typer.Typer(
    help="Which firm characteristics predict returns, in which regimes and for which firms.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
owns_process = threading.Event()
"""Set by `main`, and not by a program that calls `app` among other things."""

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The results folder. Default: results/ beside the study."),
]
Reason = Annotated[
    str | None,
    typer.Option(metavar="TEXT", help="Why a setting opens the holdout. Such a run needs it."),
]


@contextmanager
def _reporting() -> Iterator[Status]:
    """Show progress, and turn what a user can act on into a message and an exit status."""
    log, status = logging.getLogger("panelgrove"), Status()
    log.addHandler(status)
    log.setLevel(logging.INFO)
    try:
        yield status
    except (InputError, GuardError, OSError) as error:
        log.error("Error: %s", error)
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
    finally:
        log.removeHandler(status)


def _command(work: Callable[Options, None]) -> Callable[Options, None]:
    """A command that works until it is done, or until one Ctrl-C."""

    @app.command()
    @wraps(work)
    def command(*arguments: Options.args, **options: Options.kwargs) -> None:
        with _reporting() as status:
            guarded = refusing_exit()(work)
            interruptible(lambda: guarded(*arguments, **options), status.tick, status.stop)

    return command


def _with_workers(work: Callable[Options, None]) -> Callable[Options, None]:
    """Start the workers first, if this process exists only to run the command."""

    @wraps(work)
    def command(*arguments: Options.args, **options: Options.kwargs) -> None:
        if owns_process.is_set() and workers_help():
            WORKERS.start()
        with on_interrupt(WORKERS.stop):
            work(*arguments, **options)

    return command


def _locate(study: Path, out: Path | None) -> "Location":
    """The study's place. A bad study is refused here, before Dagster loads or a folder is made."""
    from panelgrove.cache.location import Location
    from panelgrove.cache.sources import all_files
    from panelgrove.study import load_study

    all_files(load_study(study))
    return Location.of(study, out)


def _show_run(location: "Location", whole: bool = True) -> None:
    """Orders are named only if this run covered them, and not if an earlier `score` did."""
    from panelgrove.cli.terminal import show_orders, show_results

    show_results(location.folder)
    if whole and location.load().live is not None:
        show_orders(location.folder)


@_command
@_with_workers
def demo(
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For the data and results. Default: panelgrove-demo."),
    ] = None,
) -> None:
    """Simulate daily prices with planted signals, and study them through to orders."""
    from panelgrove.cli.launch import run_study
    from panelgrove.cli.terminal import say, show_demo_steps, show_planted_verdicts
    from panelgrove.simulation.daily_market import PLANTED
    from panelgrove.simulation.demo import DEMO_FOLDER, introduction, write_demo

    out = out or DEMO_FOLDER
    study = write_demo(out)
    say(*introduction(study), "")
    location = _locate(study, out)
    run_study(location)
    _show_run(location)
    show_planted_verdicts(location.folder, PLANTED)
    show_demo_steps(study, out)


@_command
def init(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="Daily prices or a panel, and any files of returns or of an index.",
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="STUDY", help="The file to write. Default: study.yaml beside FILE."),
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of text files that are not UTF-8.")
    ] = None,
) -> None:
    """Write a commented study file from data files' columns."""
    from panelgrove.cli.init import write_study

    write_study(files, out, encoding)


@_command
@_with_workers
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
    reason: Reason = None,
) -> None:
    """Run a study through Dagster. Work whose inputs have not changed is skipped."""
    location = _locate(study, out)
    from panelgrove.cli.launch import run_study

    run_study(location, select or [], fold, reason)
    _show_run(location, whole=not select and fold is None)


@_command
def sweep(
    study: StudyFile,
    vary: Annotated[
        list[str],
        typer.Option(metavar="KEY=A,B", help="A setting and its values, in YAML. Repeatable."),
    ],
    out: Out = None,
) -> None:
    """Run every combination of some settings, and record each as a trial."""
    location = _locate(study, out)
    from panelgrove.assets import sweep as sweeping
    from panelgrove.cache.store import Store
    from panelgrove.cli.trials import show_trials, varied_values

    studies = sweeping.variants(location, varied_values(vary))
    with on_interrupt(Store(location.store).clear_drafts):
        refused = sweeping.sweep(location, studies)
    show_trials(location)
    if refused:
        raise InputError(f"These variants were refused, as said above: {'; '.join(refused)}.")


@_command
def trials(study: StudyFile, out: Out = None) -> None:
    """List every trial on the study's data, and what the whole search allows one to conclude."""
    location = _locate(study, out)
    from panelgrove.cli.trials import show_trials

    show_trials(location)


@_command
@_with_workers
def score(study: StudyFile, out: Out = None, reason: Reason = None) -> None:
    """Refit on the latest training window, and score the newest period's firms."""
    location = _locate(study, out)
    from panelgrove.cli.launch import run_scores
    from panelgrove.cli.terminal import show_scores

    run_scores(location, reason)
    show_scores(location.folder)


@app.command()
def ui(
    study: Annotated[
        Path | None, typer.Argument(metavar="STUDY", help="The study file. Default: the demo's.")
    ] = None,
    out: Out = None,
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65535, help="On 127.0.0.1.")] = 3000,
) -> None:
    """Serve Dagster's web UI, with the daemon that runs the schedule and the sensor."""
    with _reporting():
        if study is None:
            from panelgrove.simulation.demo import DEMO_FOLDER, write_demo

            out = out or DEMO_FOLDER
            study = write_demo(out)
        location = _locate(study, out)
        from panelgrove.cli.serve import serve

        serve(location, port)


@_command
def audit(
    study: StudyFile,
    out: Out = None,
    fold: Annotated[
        int | None,
        typer.Option(metavar="K", help="The fold to cut. Default: every fold."),
    ] = None,
) -> None:
    """Show that no result depends on data from after its time."""
    location = _locate(study, out)
    from panelgrove.assets.audit import audit_study, blind_spot
    from panelgrove.cache.store import Store

    with location.locked(), on_interrupt(Store(location.store).clear_drafts):
        findings = audit_study(location.study_file, location.folder, fold)
    for finding in findings:
        typer.echo(finding)
    passed = all(finding.passed for finding in findings)
    typer.echo(f"The audit {'passed' if passed else 'FAILED'}. {blind_spot(location.load())}")
    raise typer.Exit(0 if passed else 1)


@_command
def compare(
    first: Annotated[Path, typer.Argument(metavar="DIR", help="One study's results folder.")],
    second: Annotated[Path, typer.Argument(metavar="DIR", help="The other's.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The page. Default: comparison.html in the second."),
    ] = None,
) -> None:
    """Set two finished studies side by side, with paired tests on their common dates."""
    from panelgrove.cli.compare import show_comparison

    show_comparison(first, second, out)


@_command
def holdout(
    study: StudyFile,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It is recorded for good.")],
    out: Out = None,
) -> None:
    """Score the holdout, and record beside the study file that it was opened."""
    location = _locate(study, out)
    from panelgrove.cli.launch import run_holdout
    from panelgrove.cli.terminal import show_results

    run_holdout(location, reason)
    show_results(location.folder)
