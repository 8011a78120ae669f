"""The examples in docstrings run, each after the lines in its package's own docstring."""

import doctest
from importlib import import_module

import matplotlib.pyplot as plt
import pytest

# What only a study calls, with a fold or a table of its own.
WITHOUT_EXAMPLE = {
    *("clean_bars", "compare_fold_designs", "design_differences"),
    *("fit_fold_regimes", "summarize_designs"),
    *("development_triage", "ledger_changes", "score_features"),
}


@pytest.mark.parametrize(
    "name", ["evaluation", "inputs", "regimes", "signals", "simulation", "trees"]
)
def test_every_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    package = import_module(f"panelgrove.{name}")
    public = {key: getattr(package, key) for key in package.__all__}
    parser, runner = doctest.DocTestParser(), doctest.DocTestRunner()

    def run(key, text, names):
        example = parser.get_doctest(text, names, key, None, 0)
        assert not runner.run(example, clear_globs=False).failed
        return example

    shared = run(name, package.__doc__, public).globs
    for key, item in public.items():
        if callable(item) and key not in WITHOUT_EXAMPLE:
            assert run(key, item.__doc__, shared).examples, key
    plt.close("all")
