"""The declarations of the live stages, which depend on the study.

They describe the present, so the audit leaves them out of its cuts and gives them one of their own.
"""

from typing import Any

from panelgrove.assets import orders, score_history, scores
from panelgrove.cache.sources import RESULT_KEYS
from panelgrove.cache.stage import Stage, stage
from panelgrove.records import validation
from panelgrove.study import Study
from panelgrove.study.live import live_settings, without_live
from panelgrove.tables.live import ORDERS, SCORE_HISTORY, SCORES


def stages_for(study: Study) -> list[Stage]:
    return [] if study.live is None else live_stages(study)


def live_stages(study: Study) -> list[Stage]:
    """The live stages, which `panelgrove score` also adds to a study without the section."""
    from panelgrove.assets.graph import study_graph

    graph = study_graph(without_live(study))
    source, market = graph["labeled_panel"], ["market"] if study.market else []
    prices = ["prices"] if study.prices else []
    opens = live_settings(study).fit_on == "all"
    sources = ["labeled_panel", "live_panel", *prices]
    validating = [name for name in validation.STAGES if name in graph]
    shared: dict[str, Any] = {"group": "live", "audited": False, "keep_published": True}
    rows = stage(
        needs=["labeled_panel", *graph.needs["labeled_panel"], *prices],
        settings=[*source.settings, "live.fit_on"],
        files=source.files,
        sealed=True,
        opens_holdout="live.fit_on: all reads sealed labels." if opens else None,
        **shared,
    )
    scoring = stage(
        needs=[*sources, *market],
        after=validating,
        settings=RESULT_KEYS,
        before=scores.before_scores,
        state=scores.scores_state,
        checks=(
            *scores.CHECKS,
            *scores.MARKET_CHECKS * len(market),
            *scores.PRICE_CHECKS * len(prices),
        ),
        exports=SCORES,
        pages=("scores.csv", "trades.csv"),
        **shared,
    )
    ordering = stage(
        needs=["scores", *sources],
        after=[*validating, "triage_ledger"],  # So that the trial which it records is whole.
        settings=RESULT_KEYS,
        files=lambda study: live_settings(study).paths(),
        before=orders.before_orders,
        state=orders.orders_state,
        checks=orders.CHECKS,
        exports=ORDERS,
        pages="orders.csv",
        **shared,
    )
    watching = stage(
        needs=("scores", "orders", "labeled_panel", "live_panel"),
        settings=[*RESULT_KEYS, "name"],
        state=score_history.history_state,
        checks=score_history.CHECKS,
        exports=SCORE_HISTORY,
        **shared,
    )
    return [
        rows(scores.live_panel),
        scoring(scores.scores),
        ordering(orders.orders),
        watching(score_history.score_history),
    ]
