"""The stages of one study, with each argument traced to the stage that makes it."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from panelgrove.cache.stage import PROVIDED, Stage
from panelgrove.errors import InputError, suggestion

SEALED = (
    "That input holds sealed rows, so only the stages that apply the seal read it. Take the "
    "development rows that they give."
)


@dataclass(frozen=True)
class Argument:
    """How an argument is filled: with a table of a stage, or with its stored result."""

    name: str
    stage: str
    annotation: object


class Graph(Mapping[str, Stage]):
    """Stages by name, in an order in which they can be built.

    `fold_source` names the stage whose table of the same name lists the folds.
    """

    def __init__(self, stages: Iterable[Stage], fold_source: str) -> None:
        given = list(map(require_stage, stages))
        self.fold_source = fold_source
        self.makers: dict[str, str] = {}
        for stage in given:
            for name in dict.fromkeys((stage.name, *(stage.exports or ()))):
                if name in self.makers:
                    raise InputError(
                        f"The stage {stage.name} uses the name '{name}', which "
                        f"{self.makers[name]} has already. Choose another."
                    )
                self.makers[name] = stage.name
        self._stages = {stage.name: stage for stage in given}
        self.arguments = {stage.name: list(self._arguments(stage)) for stage in given}
        self.needs = {stage.name: self._needs(stage) for stage in given}
        try:
            order = list(TopologicalSorter(self.needs).static_order())
        except CycleError as error:
            raise InputError(f"These stages need one another: {error.args[1]}.") from error
        self._stages = {name: self._stages[name] for name in order}

    def __getitem__(self, name: str) -> Stage:
        return self._stages[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._stages)

    def __len__(self) -> int:
        return len(self._stages)

    def replacing(self, *stages: Stage) -> "Graph":
        return Graph(({**self} | {s.name: s for s in stages}).values(), self.fold_source)

    def upstream(self, *names: str) -> list[str]:
        """The named stages and all that they need."""
        needed = set(names)
        for name in reversed(self._stages):
            if name in needed:
                needed.update(self.needs[name])
        return [name for name in self if name in needed]

    def downstream(self, *names: str) -> list[str]:
        """The named stages and all that need them."""
        reached = set(names)
        for name in self:
            if reached.intersection(self.needs[name]):
                reached.add(name)
        return [name for name in self if name in reached]

    def _arguments(self, stage: Stage) -> Iterator[Argument]:
        for name, parameter in stage.parameters.items():
            optional = parameter.default is not inspect.Parameter.empty
            if name in PROVIDED or (optional and name not in self.makers):
                continue
            maker = self._maker(name, stage)
            if self._stages[maker].sealed:
                raise InputError(f"The stage {stage.name} takes '{name}'. {SEALED}")
            yield Argument(name, maker, parameter.annotation)

    def _needs(self, stage: Stage) -> tuple[str, ...]:
        named = [self._maker(name, stage) for name in stage.needs]
        named += [argument.stage for argument in self.arguments[stage.name]]
        return tuple(dict.fromkeys([*named, self.fold_source] if stage.per_fold else named))

    def _maker(self, name: str, stage: Stage) -> str:
        if name not in self.makers:
            hint = suggestion(name, [*self.makers, *PROVIDED], "Name a table or an asset of it.")
            raise InputError(
                f"The stage {stage.name} takes '{name}', which this study does not have. {hint}"
            )
        return self.makers[name]


def require_stage(given: object) -> Stage:
    if not isinstance(given, Stage):
        raise InputError(f"{given!r} is not a stage. Decorate the function with @stage.")
    return given
