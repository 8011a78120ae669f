"""Settings of the frontier model, whose defaults are the estimator's too."""

from pydantic import Field

from panelgrove.study.section import Section


class FrontierSettings(Section):
    """The `frontier` model."""

    risk_aversion: float = Field(
        1.0, ge=0, le=1000, description="The penalty on the variance of the model's portfolio."
    )
    turnover_penalty: float = Field(
        1.0, ge=0, le=1000, description="The penalty on changes in a firm's prediction."
    )
    shrinkage: float = Field(0.2, ge=1e-6, le=1000, description="The ridge penalty on weights.")
    product_scale: float = Field(
        0.4, ge=0, le=10, description="The scale of a product of features beside a feature's."
    )
    max_product_features: int = Field(
        30, ge=0, le=100, description="How many of the leading features form products."
    )
