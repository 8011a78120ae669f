"""Settings of the long-short portfolios."""

from pydantic import Field

from panelgrove.study.section import Section


class PortfolioSettings(Section):
    """How a model's predictions become positions, and what trading them costs."""

    cost_column: str | None = Field(
        None, description="The panel's column of one-way costs, in basis points."
    )
