"""Which models a study fits, and to what."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    field_validator,
    model_validator,
)

from panelgrove.errors import suggestion
from panelgrove.study.classes import OwnClass
from panelgrove.study.files import FileSettings
from panelgrove.study.section import DataPath, Section

FitLabel = Literal["blend", "normal_scores", "winsorized", "demeaned"]
BuiltInName = Literal["ridge", "tree", "frontier", "forest", "boost", "blend"]
BUILT_IN: tuple[str, ...] = get_args(BuiltInName)

_OWN_FORMS = (
    "A model of your own is {name: NAME, class: MODULE.CLASS}, {name: NAME, predictions: FILE} or "
    "{name: NAME, blend: [MODEL, MODEL]}."
)


def _own_name(name: str) -> str:
    # A released study may call a model of its own `blend`.
    if name in BUILT_IN and name != "blend":
        raise ValueError(f"'{name}' is a built-in model. Give yours another name.")
    if not (name.strip() and name.isprintable()):
        raise ValueError(f"{name!r} cannot be shown as a model's name. Use visible characters.")
    return name


def _built_in(name: Any) -> Any:
    if name not in BUILT_IN:
        hint = suggestion(str(name), BUILT_IN, f"Use one of {', '.join(BUILT_IN)}.")
        raise ValueError(f"unknown model {name!r:.60}. {hint} {_OWN_FORMS}")
    return name


OwnName = Annotated[
    str,
    Field(max_length=60, description="What the tables and the report call the model."),
    AfterValidator(_own_name),
]


class ClassModel(OwnClass):
    """A model of the user's own, fitted in each fold. Loading the study imports it."""

    name: OwnName

    @model_validator(mode="after")
    def _is_a_model(self) -> Self:
        model = self.build()
        if not all(callable(getattr(model, method, None)) for method in ("fit", "predict")):
            raise ValueError(
                f"{self.import_path} is no regressor. Name a class with fit(X, y) and predict(X), "
                "or with fit(panel) and predict(panel)."
            )
        return self


class FileModel(FileSettings):
    """Predictions that were made elsewhere."""

    name: OwnName
    predictions: DataPath = Field(
        description="A long table with a row for each date and firm, dated as the panel's rows are."
    )
    date: str | None = Field(
        None, description="That file's date column; unset, `panel.date` or else `timestamp`."
    )
    entity: str | None = Field(
        None, description="That file's firm column; unset, `panel.entity` or else `symbol`."
    )
    column: str | None = Field(
        None, description="The column of predictions; unset, `prediction` or the only other one."
    )


class BlendModel(Section):
    """The weighted mean of other models' scores, each standardised within its date."""

    name: OwnName
    blend: dict[str, Annotated[float, Field(gt=0)]] = Field(
        min_length=2,
        description="The study's models to blend: a list, or a mapping from each to its weight.",
    )

    @field_validator("blend", mode="before")
    @classmethod
    def _listed_members_weigh_alike(cls, given: object) -> object:
        return dict.fromkeys(map(str, given), 1) if isinstance(given, list) else given


def _kind(item: Any) -> str:
    """The tag of a model's kind. Brackets keep it out of the key that an error names."""
    keys = vars(item) if isinstance(item, Section) else item if isinstance(item, dict) else ()
    kinds = ("class", "predictions", "blend")
    return next((f"[{key}]" for key in kinds if key in keys), "[built in]")


ModelSettings = Annotated[
    Annotated[BuiltInName, BeforeValidator(_built_in), Tag("[built in]")]
    | Annotated[ClassModel, Tag("[class]")]
    | Annotated[FileModel, Tag("[predictions]")]
    | Annotated[BlendModel, Tag("[blend]")],
    Discriminator(_kind),
]


def model_names(models: list[ModelSettings]) -> list[str]:
    """Every model of a study, in the order of its tables. `ridge` is always among them."""
    built_in = [name for name in BUILT_IN if name == "ridge" or name in models]
    own = [model for model in models if not isinstance(model, str)]
    own.sort(key=lambda model: isinstance(model, BlendModel))
    return [*built_in, *(model.name for model in own)]


def check_models(models: list[ModelSettings], baseline: str, entity: str | None) -> None:
    """Refuse a repeated name, an unknown baseline or member, and a file that cannot be joined."""
    names = model_names(models)
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two models are called '{repeated[0]}'. Rename one.")
    for blend in (model for model in models if isinstance(model, BlendModel)):
        earlier = names[: names.index(blend.name)]
        if unknown := [member for member in blend.blend if member not in earlier]:
            raise ValueError(
                f"the blend '{blend.name}' holds '{unknown[0]}', which is not among the models. "
                f"Add it to `models`, or choose from {', '.join(earlier)}."
            )
    if baseline not in names:
        raise ValueError(
            f"the baseline '{baseline}' is not among the models. Add it to `models`, or choose one "
            f"of {', '.join(names)}."
        )
    if entity is None and any(isinstance(model, FileModel) for model in models):
        raise ValueError("a file of predictions is joined on the firm. Set panel.entity.")
