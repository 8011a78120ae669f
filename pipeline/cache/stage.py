"""A stage: a function of tables and settings, whose result is cached, exported and audited."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from panelgrove.cache.build import Build, Check
from panelgrove.cache.code import function_digest
from panelgrove.cache.settings import require_known
from panelgrove.errors import InputError
from panelgrove.study import Study
from panelgrove.tables import Table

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
    tables: tuple[Table, ...]
    exports_all: bool
    """Whether the tables that it has not declared are published too."""
    pages: tuple[str, ...]
    needs: tuple[str, ...]
    after: tuple[str, ...]
    checks: tuple[Check, ...]
    files: Callable[[Study], list[Path]]
    state: Callable[["Runner"], object] | None
    at_once: Callable[[Build], int] | None
    before: Callable[["Runner"], None] | None
    sealed: bool
    opens_holdout: str | None
    keep_published: bool
    audited: bool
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

    @property
    def built_in(self) -> bool:
        return (self.function.__module__ or "").startswith("panelgrove.")

    @property
    def exports(self) -> tuple[str, ...] | None:
        """The names of its published tables, or None if only its result can tell."""
        return None if self.exports_all else tuple(table.name for table in self.tables)

    @property
    def previews(self) -> list[str]:
        return [table.name for table in self.tables if table.preview]

    @property
    def charted(self) -> Table | None:
        """The table whose first chart the UI shows with the asset."""
        return next((table for table in self.tables if table.charts), None)

    def table(self, name: str) -> Table:
        """A table's declaration. The stage's own table may leave its words to the docstring."""
        table = next((table for table in self.tables if table.name == name), Table(name))
        undescribed = name == self.name and not table.description
        return replace(table, description=self.description) if undescribed else table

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
        exports: The tables that go to `tables/`, and that other assets can name as inputs, each as
            a `Table` or a bare name. Unset, every table goes there, and other assets name the
            stage.
        pages: The files of `build.draft.write_file` that go into the results folder.
        needs: Stages that are read through `build.inputs`, and not as arguments.
        after: Stages that it does not need, but waits for in a run that holds both.
        checks: The checks that the function records with `build.check`. Each blocking one must
            pass.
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
        keep_published: A run that lacks this stage leaves its published files, until the settings
            or the data change.
        audited: Whether the audit reruns it. Turn it off only for what describes the run itself.
        point_in_time: Names of tables to declare with `timing="point_in_time"`.
        hindsight: Names of tables to declare with `timing="summary"`.
        previews: Names of tables to declare with `preview=True`.
        chart: The `chart` of the first table.

    Example:
        >>> @stage(exports=Table("firm_counts", "The firms that each model scored.", holdout=True))
        ... def firm_counts(predictions):
        ...     return predictions.group_by("model", maintain_order=True).len()
        >>> firm_counts.exports
        ('firm_counts',)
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
    exports: Iterable[Table | str] | Table | None = None,
    pages: Iterable[str] = (),
    needs: Iterable[str] = (),
    after: Iterable[str] = (),
    checks: Iterable[Check] = (),
    files: Callable[[Study], list[Path]] | Iterable[str | Path] = (),
    state: Callable[["Runner"], object] | None = None,
    at_once: Callable[[Build], int] | None = None,
    before: Callable[["Runner"], None] | None = None,
    sealed: bool = False,
    opens_holdout: str | None = None,
    keep_published: bool = False,
    audited: bool = True,
    point_in_time: Iterable[str] = (),
    hindsight: Iterable[str] = (),
    previews: Iterable[str] = (),
    chart: str | Callable[[Any], Any] | None = None,
) -> Stage:
    name, keys = name or function.__name__, _names(settings)
    given = (each if isinstance(each, Table) else Table(each) for each in _names(exports or ()))
    tables = {table.name: table for table in given}
    shorthands: list[tuple[Iterable[str], dict[str, Any]]] = [
        (point_in_time, {"timing": "point_in_time"}),
        (hindsight, {"timing": "summary"}),
        (previews, {"preview": True}),
        ([*tables, name][:1] if chart else (), {"chart": chart}),
    ]
    for names, options in shorthands:
        for each in _names(names):
            if exports is not None and each not in tables:
                raise InputError(f"The stage {name} describes '{each}'. Add it to `exports`.")
            tables[each] = replace(tables.get(each, Table(each)), **options)
    held = (table.in_holdout().name for table in tables.values() if table.holdout)
    for each in (name, *tables, *held):
        require_name(each)
    require_known(keys, name)
    paths = [] if callable(files) else [Path(path).resolve() for path in _names(files)]
    return Stage(
        function=function,
        name=name,
        group=group,
        description=" ".join((inspect.getdoc(function) or "").split("\n\n")[0].split()),
        settings=keys,
        tables=() if sealed else tuple(tables.values()),
        exports_all=exports is None and not sealed,
        pages=_names(pages),
        needs=_names(needs),
        after=_names(after),
        checks=tuple(checks),
        files=files if callable(files) else lambda study: paths,
        state=state,
        at_once=at_once,
        before=before,
        sealed=sealed,
        opens_holdout=opens_holdout,
        keep_published=keep_published,
        audited=audited,
    )


def _resolved(annotation: object, scope: dict[str, Any]) -> object:
    """A postponed annotation stays text if it names what only a type checker imports."""
    with suppress(NameError, AttributeError, SyntaxError, TypeError):
        return eval(annotation, scope) if isinstance(annotation, str) else annotation
    return annotation


def _names(given: Any) -> tuple[Any, ...]:
    return (given,) if isinstance(given, str | Path | Table) else tuple(given)


def require_name(name: object) -> None:
    """A name becomes a file, an asset key and an argument."""
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()) or name in PROVIDED:
        raise InputError(
            f"{name!r} cannot name a stage or a table. Use letters, digits and underscores, and "
            f"none of {', '.join(PROVIDED)}."
        )
