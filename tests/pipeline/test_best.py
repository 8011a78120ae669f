import pytest

from panelgrove.best import best_model


def fund(model, ratio, p=0.5, basis="net", net=None):
    annual = {"annual_net": net or ratio or 0, "annual_active": ratio or 0, "sharpe_net": net}
    return {"model": model, "basis": basis, "information_ratio": ratio, "p_holm": p} | annual


def paper(model, sharpe, p=0.01):
    return {"model": model, "basis": "net", "annual_net": sharpe, "sharpe_net": sharpe, "p_holm": p}


@pytest.mark.parametrize(
    ("funds", "portfolios"),
    [
        ([fund("a", 0.2), fund("b", 0.4)], [paper("a", 3), paper("b", 1)]),
        ([fund("a", 0.9), fund("b", 0.8, p=0.01)], []),
        ([fund("a", 0.1, basis="active", net=2), fund("b", 0.3, basis="active", net=1)], []),
        ([fund("a", -0.2), fund("b", None, None)], [paper("a", 3)]),
        ([fund("a", None, None), fund("b", None, None)], [paper("a", 1), paper("b", 2)]),
        ([], [paper("a", 3, p=0.2), paper("b", 1), paper("c", 9, p=None)]),
    ],
)
def test_the_fund_decides_and_paper_portfolios_only_where_it_cannot(funds, portfolios):
    assert best_model(funds, portfolios)["model"] == "b"


def test_there_is_no_best_model_where_nothing_was_tested():
    assert best_model([], [paper("a", None, None)]) is None
