"""The whole study."""

from pathlib import Path
from types import ModuleType
from typing import Any, Self

from pydantic import Field, PrivateAttr, ValidationInfo, model_validator

from panelgrove.errors import InputError
from panelgrove.study.data import PanelSettings
from panelgrove.study.factors import FactorSettings
from panelgrove.study.files import Texts
from panelgrove.study.folds import FoldSettings, HoldoutSettings
from panelgrove.study.frontier import FrontierSettings
from panelgrove.study.fund import FundSettings
from panelgrove.study.label import LabelSettings
from panelgrove.study.liquidity import LiquiditySettings
from panelgrove.study.live import LiveSettings
from panelgrove.study.market import MarketSettings
from panelgrove.study.models import FitLabel, ModelSettings, check_models, model_names
from panelgrove.study.operations import ComputeSettings, ScheduleSettings
from panelgrove.study.portfolio import PortfolioSettings
from panelgrove.study.prices import PriceSettings, with_sections_from_prices
from panelgrove.study.regimes import INDICATOR_NEEDS, RegimeSettings
from panelgrove.study.section import Section
from panelgrove.study.stages import import_stages
from panelgrove.study.trees import TreeSettings, check_settings
from panelgrove.study.triage import ConstructedSettings, TriageSettings
from panelgrove.study.universe import UniverseSettings


class Study(Section):
    """Everything that a study file says, with its defaults filled in."""

    name: str = Field("study", description="The title of the report.")
    panel: PanelSettings
    label: LabelSettings
    market: MarketSettings | None = None
    prices: PriceSettings | None = None
    factors: FactorSettings | None = None
    universe: UniverseSettings = UniverseSettings()
    folds: FoldSettings
    holdout: HoldoutSettings
    families: dict[str, Texts] = Field(
        {}, description="Family name to globs. The first match wins; the rest are `other`."
    )
    constructed: ConstructedSettings = ConstructedSettings()
    candidates: Texts = Field(
        [], description="Names or globs of the features to test for whether they add anything."
    )
    controls: Texts | None = Field(
        None, description="What candidates are tested against; unset, each one's six closest."
    )
    models: list[ModelSettings] = Field(
        ["ridge", "tree", "frontier"],
        min_length=1,
        description="Any of `ridge`, `tree`, `frontier`, `forest`, `boost` and `blend`, models of "
        "your own as `{name, class, params}` or `{name, predictions}`, and other blends as "
        "`{name, blend}`. `ridge` is always fitted. With a fund, the default has `blend` too.",
    )
    baseline: str = Field("ridge", description="The model that the others are tested against.")
    fit_label: FitLabel = Field(
        "blend",
        description="What every model is fitted to, within each date: the returns' "
        "`normal_scores`, the `winsorized` returns at unit variance, their average (`blend`), or "
        "the `demeaned` returns. A two-class label is fitted as it is.",
    )
    triage: TriageSettings = TriageSettings()
    regimes: RegimeSettings = RegimeSettings()
    trees: TreeSettings = TreeSettings()
    frontier: FrontierSettings = FrontierSettings()
    portfolio: PortfolioSettings = PortfolioSettings()
    liquidity: LiquiditySettings = LiquiditySettings()
    fund: FundSettings | None = FundSettings()
    live: LiveSettings | None = None
    stages: Texts = Field(
        [],
        description="Modules with stages of your own, each a `.py` file or a dotted name. Every "
        "command imports them.",
    )
    schedule: ScheduleSettings = ScheduleSettings()
    compute: ComputeSettings = ComputeSettings()

    _folder: Path | None = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _implied_sections(cls, given: Any) -> Any:
        return with_sections_from_prices(given)

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        _check_data(self.panel, self.label, self.folds)
        if self.label.delay and (self.prices is None or self.label.path is not None):
            raise ValueError(
                "label.delay counts trading days, so the label must come from daily prices. Give "
                "them as `prices`, with no label.path. Or remove label.delay, and give returns "
                "that begin after the delay."
            )
        if self.has_fund and "models" not in self.model_fields_set:
            vars(self)["models"] = [*self.models, "blend"]
        if self.fund is not None:
            self.fund.check_columns(self.has_fund, self.panel.size is not None)
        check_models(self.models, self.baseline, self.panel.entity)
        if self.live is not None:
            self.live.check_study(model_names(self.models), self.has_fund and bool(self.prices))
        self.portfolio.check_columns(self.panel.size is not None, self.panel.entity is not None)
        check_settings(self.trees, self.label.variant)
        if self.trees.needs_returns and self.panel.entity is None:
            raise ValueError("vol_weighted_ridge reads each firm's past returns. Set panel.entity.")
        for indicator in (*self.regimes.indicators, *self.trees.indicators):
            for column in ("close", *INDICATOR_NEEDS[indicator]):
                if getattr(self.market, column, None) is None:
                    raise ValueError(f"the indicator {indicator} reads market.{column}. Set it.")
        return self

    @model_validator(mode="after")
    def _remember_folder(self, info: ValidationInfo) -> Self:
        if self.stages:
            self._folder = (info.context or {}).get("folder", self._folder)
        return self

    def stage_modules(self) -> dict[str, ModuleType]:
        """The modules of `stages`, imported."""
        return {name: import_stages(name, self._folder) for name in self.stages}

    @property
    def has_volume(self) -> bool:
        """Whether the money traded a day is named, or comes from daily prices."""
        supplied = self.prices is not None and self.prices.volume is not None
        return supplied or self.liquidity.volume is not None

    @property
    def has_fund(self) -> bool:
        """Whether a fund is run: where volume is known and firms are named, unless it is null."""
        return self.fund is not None and self.has_volume and self.panel.entity is not None

    @property
    def gap(self) -> int:
        """The periods left out between training and validation."""
        return self.label.horizon if self.folds.gap is None else self.folds.gap

    def fold_numbers(self, only: int | None = None) -> range:
        """Every fold's number, or just the one that the user asked for."""
        every = range(self.folds.count)
        if only is not None and only not in every:
            raise InputError(f"There is no fold {only}. This study has folds 0 to {every[-1]}.")
        return every if only is None else range(only, only + 1)


def _check_data(panel: PanelSettings, label: LabelSettings, folds: FoldSettings) -> None:
    """Raise ValueError where the sections contradict one another."""
    if folds.gap is not None and folds.gap < label.horizon - 1:
        raise ValueError(
            f"folds.gap is {folds.gap}, so training labels of {label.horizon} periods would "
            f"overlap validation labels. Use at least {label.horizon - 1}, or leave it unset."
        )
    if panel.known_at is not None and panel.frequency == "daily":
        raise ValueError("panel.known_at is for periods longer than a day. Remove it.")
    if panel.layout == "wide" and (label.path is None or panel.entity is None):
        raise ValueError(
            "panel.layout: wide holds one feature. Give label.path, and any name as panel.entity."
        )
    if panel.entity is None:
        needs = {
            f"label.timing: {label.timing} follows a firm to later rows": label.from_later_rows,
            "label.path is joined to the panel by firm": label.path is not None,
            "panel.sample_firms chooses firms": panel.sample_firms is not None,
        }
        for need, asked in needs.items():
            if asked:
                raise ValueError(f"{need}, which needs a firm identifier. Set panel.entity.")
