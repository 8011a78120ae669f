"""Writes reference/api/ from the public names' docstrings. Run it after a change."""

import inspect
import re
from functools import cached_property
from importlib import import_module
from pathlib import Path

import docstring_parser as docstrings

FOLDER = Path(__file__).parent / "reference" / "api"
PAGES = {
    "core": ("The core", {"": None}),
    "evaluation": (
        "Evaluation",
        {"evaluation": "Triage rank_ic ic_test mean_test MeanTest false_discovery"
                       " bootstrap_interval"},
    ),
    "regimes": (
        "Regimes",
        {"regimes": "market_features compare_designs DesignComparison as_of ic_by_regime"
                    " realized_volatility garch_forecast rolling_entropy hurst_exponent choppiness"
                    " market_regime volatility_regime_shares regime_conditional"},
    ),
    "models": (
        "Models",
        {
            "models": "ForestModel BoostModel RankBoostModel Contributions transformed_label"
                      " load_fitted_model",
            "live": None,
        },
    ),
    "trees": ("Trees", {"trees": None}),
    "portfolio": ("Portfolios", {"portfolio": "Backtest Snapshot Rates rebalance simulate"}),
    "inputs": (
        "Data and signals",
        {
            "signals": None,
            "simulation": "simulate_prices SimulatedMarket",
            "study": "load_study",
            "inputs": "open_panel read_label read_market write_scrambled",
            "panel": "build_timeline make_folds",
        },
    ),
    "report": (
        "Charts and findings",
        {
            "report": "Lines Bars",
            "report.findings": "findings",
            "report.exports": "to_csv to_latex",
        },
    ),
    "assets": (
        "Studies and Dagster",
        {
            "cli.notebook": "run_study StudyResults",
            "records.comparison": "compare_studies",
            "assets": None,
        },
    ),
}  # fmt: skip
"""Each page's title and modules, with their names. None stands for a module's `__all__`."""
METHODS = """
    fit transform fit_transform predict predict_proba score filter explain split plot summary
    to_dict from_dict to_json from_json to_hmmlearn to_frame png svg interval best_model
    bets inputs column matrix starts between select weights rates risk skill exposure
    read read_dates Build.check predict_leaves predict_node_path evaluate prune tune_ccp_alpha
    cost_complexity_pruning_path get_node_report get_all_nodes get_leaves get_leaf_samples
    get_samples regime_membership coassociation_matrix split_counts leaf_summary print_tree
    to_graphviz plot_tree build_mosaic plot_mosaic SimulatedMarket.write
"""
"""The methods and properties that are for users. To list one is to promise that it stays."""
WIDTH = 88


def pages():
    """Each page's text. A name that two modules offer is described on the earlier page."""
    written, described = {}, set()
    for stem, (title, modules) in PAGES.items():
        methods = set()
        lines = [f"# {title}", ""]
        for suffix, listed in modules.items():
            module = import_module(f"panelgrove.{suffix}".rstrip("."))
            lines += [f"## Module `{module.__name__}`", ""]
            for name in listed.split() if listed else module.__all__:
                item = getattr(module, name)
                if callable(item) and item not in described:
                    described.add(item)
                    lines += entry(name, item, methods)
        written[FOLDER / f"{stem}.md"] = "\n".join(lines)
    return written


def entry(name, item, described):
    # `stage` lists under "Options" what it takes as keywords.
    parsed = docstrings.parse(inspect.getdoc(item).replace("\nOptions:\n", "\nArgs:\n"))
    lines = [f"### `{name}`", "", *signature(name, item), parsed.description.strip(), ""]
    for heading, is_attribute in (("argument", False), ("attribute", True)):
        listed = [p for p in parsed.params if (p.args[0] == "attribute") == is_attribute]
        lines += table(heading, [(p.arg_name, p.description) for p in listed])
    lines += [f"{each.description}\n" for each in parsed.many_returns if each.description]
    if inspect.isclass(item):
        lines += members(item, described)
    example = inspect.getdoc(item).partition(">>> ")[2]
    if example:
        indent = re.search(r"( *)>>> ", inspect.getdoc(item))[1]
        lines += ["```pycon", ">>> " + example.replace(f"\n{indent}", "\n"), "```", ""]
    return lines


def arguments(function):
    """The parameters without annotations, whose text differs between versions of Python."""
    parameters = inspect.signature(function).parameters.values()
    public = (p for p in parameters if p.name not in ("self", "cls") and p.name[0] != "_")
    plain = [p.replace(annotation=p.empty) for p in public]
    text = re.sub(r"<class '[\w.]*?(\w+)'>", r"\1", str(inspect.Signature(plain)))
    # The text of a function holds its address.
    return re.sub(r"<factory>|<function .*?>", "...", text)


def signature(name, item):
    if inspect.isclass(item) and not hasattr(item, "_fields"):
        is_protocol = getattr(item, "_is_protocol", False)
        if is_protocol or not inspect.isfunction(item.__init__):
            return []
    lines = [name]
    for piece in re.split(r"(?<=, )", arguments(item)):
        if len(lines[-1] + piece) > WIDTH:
            lines.append("    ")
        lines[-1] += piece
    return ["```text", *(line.rstrip() for line in lines), "```", ""]


def members(kind, described):
    """A class's table of methods. One that is described above, or nowhere, is only named."""
    rows, others = [], []
    for listed_name in METHODS.split():
        name = listed_name.removeprefix(f"{kind.__name__}.")
        member = inspect.getattr_static(kind, name, None)
        is_property = isinstance(member, property | cached_property)
        for inner in ("fget", "func", "__func__"):
            member = getattr(member, inner, member)
        member = inspect.unwrap(member)
        if not (inspect.isfunction(member) and member.__module__.startswith("panelgrove")):
            continue
        call = name if is_property else name + arguments(member)
        if member in described or not member.__doc__:
            others.append(f"`{name if member in described else call}`")
            described.add(member)
            continue
        described.add(member)
        text = docstrings.parse(inspect.cleandoc(member.__doc__))
        listed = "".join(f" `{p.arg_name}`: {p.description}" for p in text.params)
        rows.append((call, text.description + listed))
    also = [f"It also has {', '.join(others)}.", ""] if others else []
    return table("method", rows) + also


def table(heading, rows):
    cells = (
        f"| `{name}` | {' '.join(words.split()).replace('|', '&#124;')} |" for name, words in rows
    )
    return [f"| {heading} | meaning |", "|---|---|", *cells, ""] if rows else []


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
