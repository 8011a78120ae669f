"""A stage: a function of tables and settings, whose result is cached, exported and audited."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from panelgrove.cache.build import Build, Check
from panelgrove.cache.code import function_digest
from panelgrove.cache.settings import require_known
from panelgrove.errors import InputError
from panelgrove.study import Study

if TYPE_CHECKING:
    from panelgrove.cache.runner import Runner

PROVIDED = ("settings", "fold", "build", "pool")
"""The arguments that are not tables."""


@dataclass(frozen=True, eq=False)
class Stage:
    """What `stage` returns. Calling it calls the plain function, as a test of it would."""

    function: Callable[..., Any]
    name: str
    group: str
    description: str
    settings: tuple[str, ...]
    exports: tuple[str, ...] | None
    pages: tuple[str, ...]
    previews: tuple[str, ...]
    needs: tuple[str, ...]
    after: tuple[str, ...]
    checks: tuple[Check, ...]
    chart: str | None
    files: Callable[[Study], list[Path]]
    state: Callable[["Runner"], object] | None
    at_once: Callable[[Build], int] | None
    before: Callable[["Runner"], None] | None
    sealed: bool
    opens_holdout: str | None
    lasting: bool
    audited: bool
    point_in_time: tuple[str, ...]
    hindsight: tuple[str, ...]
    _own_changes: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.function(*arguments, **named)

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        scope = getattr(inspect.unwrap(self.function), "__globals__", {})
        return {
            name: parameter.replace(annotation=_resolved(parameter.annotation, scope))
            for name, parameter in inspect.signature(self.function).parameters.items()
        }

    @property
    def per_fold(self) -> bool:
        return "fold" in self.parameters

    def exported(self, tables: Iterable[str]) -> list[str]:
        """Those of a result's tables that go to `tables/`."""
        held = list(tables)
        return held if self.exports is None else [name for name in self.exports if name in held]

    def code_digest(self) -> str:
        digest = function_digest(self.function)
        return self._own_changes.get(digest, digest)

    def keep_digest(self, digest: str) -> None:
        """What a run did to the function's globals, such as filling a memo, is no new code."""
        self._own_changes[function_digest(self.function)] = digest


@overload
def stage(function: Callable[..., Any], /) -> Stage: ...
@overload
def stage(**options: Any) -> Callable[[Callable[..., Any]], Stage]: ...
def stage(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Make a function into an asset of a study. Its docstring is the asset's description.

    The function returns a frame, which takes the stage's name, or a dict of named frames. Each
    argument names a table or a stage of the study, and receives its current frame. One that is
    annotated `Entry` receives the stored result instead, to read as little of it as it likes, and
    one with a default is left out in a study that lacks it. Four names mean something else:

    - `settings`: the study, cut down to the keys in `settings=`. Reading another raises.
    - `fold`: the stage runs once per fold, and gets that fold's rows of the fold tables.
    - `build`: records checks and metadata, and writes a large table in blocks.
    - `pool`: spreads work over the study's threads or cluster.

    Options:
        name: The asset's name. Default: the function's.
        group: The asset's group in Dagster.
        settings: The study's keys that the function reads, such as `trees` or `label.horizon`.
        exports: The tables that go to `tables/`, and that other assets can name as inputs. Unset,
            every table goes there, and other assets name the stage.
        pages: The files of `build.draft.write_file` that go into the results folder.
        previews: The tables whose first rows the UI shows. Default: the first that is exported.
        needs: Stages that are read through `build.inputs`, and not as arguments.
        after: Stages that it does not need, but waits for in a run that holds both.
        checks: The checks that the function records with `build.check`. Each blocking one must
            pass.
        chart: The report's chart that the UI shows with the asset.
        files: Paths of files that the function reads, or a function of the study that gives them.
            A change of their content computes the stage again.
        state: A function of the runner that gives anything else that the result depends on. The
            value is in `build.state`.
        at_once: A function of a fold's build that says how many such folds fit in memory.
        before: A function of the runner that is called whenever the stage is brought up to date,
            even from the cache. It is for writing what is kept outside the store.
        sealed: The result holds sealed rows, so it is neither shown nor handed to an argument.
        opens_holdout: Why the stage reads sealed labels, if it does. An opening is then recorded
            first, once for each distinct set of settings.
        lasting: A run that lacks this stage leaves its published files, until the settings or the
            data change.
        audited: Whether the audit reruns it. Turn it off only for what describes the run itself.
        point_in_time: Tables whose rows, but for a `label` or `target`, could be known at their
            `decision_time`, or else at their `timestamp`. The audit holds any other dated row only
            to the time when its label was known.
        hindsight: Tables that look back over a validation window or the whole development period
            by design, such as scores. The audit compares them at the seal alone.
    """
    if function is None:
        return lambda function: _declare(function, **options)
    return _declare(function, **options)


def _declare(
    function: Callable[..., Any],
    *,
    name: str | None = None,
    group: str = "custom",
    settings: Iterable[str] = (),
    exports: Iterable[str] | None = None,
    pages: Iterable[str] = (),
    previews: Iterable[str] = (),
    needs: Iterable[str] = (),
    after: Iterable[str] = (),
    checks: Iterable[Check] = (),
    chart: str | None = None,
    files: Callable[[Study], list[Path]] | Iterable[str | Path] = (),
    state: Callable[["Runner"], object] | None = None,
    at_once: Callable[[Build], int] | None = None,
    before: Callable[["Runner"], None] | None = None,
    sealed: bool = False,
    opens_holdout: str | None = None,
    lasting: bool = False,
    audited: bool = True,
    point_in_time: Iterable[str] = (),
    hindsight: Iterable[str] = (),
) -> Stage:
    name, keys = name or function.__name__, _names(settings)
    tables = () if sealed else None if exports is None else _names(exports)
    for each in (name, *(tables or ())):
        require_name(each)
    require_known(keys, name)
    paths = [] if callable(files) else [Path(path).resolve() for path in _names(files)]
    return Stage(
        function=function,
        name=name,
        group=group,
        description=" ".join((inspect.getdoc(function) or "").split("\n\n")[0].split()),
        settings=keys,
        exports=tables,
        pages=_names(pages),
        previews=_names(previews),
        needs=_names(needs),
        after=_names(after),
        checks=tuple(checks),
        chart=chart,
        files=files if callable(files) else lambda study: paths,
        state=state,
        at_once=at_once,
        before=before,
        sealed=sealed,
        opens_holdout=opens_holdout,
        lasting=lasting,
        audited=audited,
        point_in_time=_names(point_in_time),
        hindsight=_names(hindsight),
    )


def _resolved(annotation: object, scope: dict[str, Any]) -> object:
    """A postponed annotation stays text if it names what only a type checker imports."""
    with suppress(NameError, AttributeError, SyntaxError, TypeError):
        return eval(annotation, scope) if isinstance(annotation, str) else annotation
    return annotation


def _names(given: Any) -> tuple[Any, ...]:
    return (given,) if isinstance(given, str | Path) else tuple(given)


def require_name(name: object) -> None:
    """A name becomes a file, an asset key and an argument."""
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()) or name in PROVIDED:
        raise InputError(
            f"{name!r} cannot name a stage or a table. Use letters, digits and underscores, and "
            f"none of {', '.join(PROVIDED)}."
        )
