"""Our models beside LightGBM, on any study: `python benchmarks/compare_models.py STUDY...`."""

import argparse
from pathlib import Path

import polars as pl
from harness import heading, row
from yardstick import YARDSTICK, YARDSTICK_LABEL, scratch_runner


def scores(study_file: Path, **sections: object) -> pl.DataFrame:
    """Each model's validation IC, and its Sharpe ratios under the study's `portfolio`."""
    names = ("model_scores", "portfolio_scores")
    with scratch_runner(study_file, **sections) as runner:
        runner.build_all(*names)
        ics, portfolios = (runner.require(name).read(name) for name in names)
    both = ics.join(portfolios, on="model", how="left", maintain_order="left")
    return both.select("model", "ic_mean", "sharpe_gross", "sharpe_net")


def compare(study_file: Path, **sections: object) -> pl.DataFrame:
    """The yardstick has a run of its own, because it is fitted to another label."""
    theirs = {"models": [YARDSTICK], "baseline": "ridge", "fit_label": YARDSTICK_LABEL}
    peer = scores(study_file, **sections, **theirs).filter(pl.col("model") == YARDSTICK["name"])
    return pl.concat([scores(study_file, **sections), peer])


def show(title: str, table: pl.DataFrame) -> None:
    heading(title, "IC", "Sharpe, gross", "Sharpe, net")
    for model, ic, gross, net in table.fill_null(float("nan")).iter_rows():
        row(model, f"{ic:.4f}", f"{gross:.2f}", f"{net:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", type=Path, help="Study files.")
    parser.add_argument("--no-market", action="store_true", help="Give no model `p_volatile`.")
    arguments, tables = parser.parse_args(), []
    sections = {"market": None} if arguments.no_market else {}
    for study_file in arguments.studies:
        tables.append(compare(study_file, **sections))
        show(str(study_file), tables[-1])
    if len(tables) > 1:
        show("mean", pl.concat(tables).group_by("model", maintain_order=True).mean())


if __name__ == "__main__":
    main()
