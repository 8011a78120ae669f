"""Settings of the frontier model, whose defaults are the estimator's too."""

from pydantic import Field

from panelgrove.study.section import Section


class FrontierSettings(Section):
    """The `frontier` model."""

    risk_aversion: float = Field(
        4.0,
        ge=0,
        le=1000,
        description="How strongly the model avoids bets whose returns swing from date to date. "
        "At 0 it is a pooled regression.",
    )
    turnover_penalty: float = Field(
        0.5,
        ge=0,
        le=1000,
        description="How strongly the model avoids bets that change quickly within a firm. It "
        "needs `panel.entity`.",
    )
    shrinkage: float = Field(
        0.04,
        ge=0.0001,
        le=1000,
        description="The ridge penalty on a feature's weight at 1,000 firms a date. It grows as "
        "the firms get fewer.",
    )
    product_scale: float = Field(
        0.25,
        ge=0,
        le=10,
        description="How large a weight a product or a cube is expected to have, beside a "
        "feature's own. At 0 the model is linear.",
    )
    max_product_features: int = Field(
        30, ge=0, le=100, description="How many of the leading features form products and cubes."
    )
    cv_blocks: int = Field(
        5,
        ge=2,
        le=50,
        description="The training dates are cut into this many blocks, and each is left out in "
        "turn to decide how far two plainer fits replace the full one.",
    )
