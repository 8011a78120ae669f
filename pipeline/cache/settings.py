"""The part of a study that a stage declared: all that it can read, and all that is hashed."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar, get_args

from panelgrove.cache.digest import value_digest
from panelgrove.errors import InputError, suggestion
from panelgrove.study import Study
from panelgrove.study.portfolio import FLAT_COST_BPS
from panelgrove.study.prices import OWN_INDEX_STALE_DAYS
from panelgrove.study.regimes import RegimeSettings
from panelgrove.study.section import Section

Settings = TypeVar("Settings", bound=Section)

_LATER_KEYS = (
    "fund",
    "portfolio.policy",
    "liquidity",
    "label.delay",
    "label.missing_delisting",
    "prices.keep",
    "prices.repeats",
    "prices.previous_close",
    "prices.change",
    "universe.members",
    "factors.excess_label",
    "live.model",
    "live.holdings",
    "live.lot",
)
"""Settings and sections that some released studies lack. They count only when they differ from
their defaults, so that a stored digest still matches its study."""


def study_keys(model: type[Section] = Study, prefix: str = "") -> list[str]:
    """Every section and setting, such as `trees`, `trees.forest` and `trees.forest.block_size`."""
    keys = []
    for name, field in model.model_fields.items():
        keys.append(prefix + name)
        kinds = [kind for kind in get_args(field.annotation) if kind is not type(None)]
        kind = kinds[0] if type(None) in get_args(field.annotation) else field.annotation
        if isinstance(kind, type) and issubclass(kind, Section):
            keys += study_keys(kind, f"{prefix}{name}.")
    return keys


def require_known(keys: Iterable[str], stage: str) -> None:
    known = study_keys()
    for key in keys:
        if key not in known:
            hint = suggestion(key, known, "Use keys of the study file, such as label.horizon.")
            raise InputError(f"The stage {stage} declares an unknown setting, '{key}'. {hint}")


def restrict(section: Settings, keys: Iterable[str], prefix: str = "") -> Settings:
    """A copy that holds only these keys. Reading any other raises."""
    keys, view = list(keys), section.model_copy()
    view._key = prefix
    for name in type(section).model_fields:
        inner = [key.partition(".")[2] for key in keys if key.partition(".")[0] == name]
        if not inner:
            del view.__dict__[name]
        elif "" not in inner and getattr(section, name) is not None:
            view.__dict__[name] = restrict(getattr(section, name), inner, f"{prefix}{name}.")
    return view


def settings_in_force(study: Study, **options: Any) -> dict[str, Any]:
    """The study's `model_dump`, with the default flat cost written out where it applies."""
    dump, by_firm = study.model_dump(**options), study.has_volume or study.liquidity.half_spread
    if study.portfolio.cost_bps is None and not by_firm:
        dump["portfolio"]["cost_bps"] = FLAT_COST_BPS
    return dump


def settings_values(study: Study, keys: Iterable[str]) -> list[Any]:
    """The value of each key, in lists and dicts."""
    dump, keys = settings_in_force(study, by_alias=True), list(keys)
    own_index = study.prices is not None and study.prices.builds(study.market)
    if own_index and study.regimes.max_stale_days == OWN_INDEX_STALE_DAYS:
        # It only lifts a refusal, and released studies of prices count the section's default.
        dump["regimes"]["max_stale_days"] = RegimeSettings().max_stale_days
    # A later key keeps its name, since its place in the list depends on which others are set.
    values = {key: _find(dump, key) for key in keys}
    values |= {key: {key: values[key]} for key in _LATER_KEYS if key in values}
    for key in _LATER_KEYS:
        path, _, name = key.rpartition(".")
        section: Any = study
        for part in key.split(".")[:-1]:
            section = getattr(section, part, None)
        if section is not None and _is_default(section, name):
            del (_find(dump, path) if path else dump)[name]
            values.pop(key, None)
    return [values[key] for key in keys if key in values]


def _is_default(section: Section, name: str) -> bool:
    pair = getattr(section, name), type(section).model_fields[name].default
    value, default = (each.model_dump() if isinstance(each, Section) else each for each in pair)
    return bool(value == default)


def settings_digest(study: Study, keys: Iterable[str]) -> str:
    """Paths count only as set or unset, since files have digests of their own."""
    return value_digest(_canonical(settings_values(study, keys)))


def _find(settings: Any, key: str) -> Any:
    for depth, name in enumerate(key.split(".")):
        if settings is None:
            return f"no section at depth {depth}"
        settings = settings[name]
    return settings


def _canonical(value: object) -> object:
    if isinstance(value, dict):
        return [(key, _canonical(item)) for key, item in value.items()]
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return "a file" if isinstance(value, Path) else value
